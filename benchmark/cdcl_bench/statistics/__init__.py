"""Intervals, gaps and paired tests, all from per-query values."""
