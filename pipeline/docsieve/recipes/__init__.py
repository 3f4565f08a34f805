"""Stages chained into whole commands."""
