"""Paths and URIs, atomic writes, cache keys and locks."""
