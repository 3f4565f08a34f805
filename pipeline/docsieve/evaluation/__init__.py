"""Metrics, comparisons and the inspection of labelled data."""
