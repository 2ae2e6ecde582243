"""Scoring, and the statistics that derive from per-query values."""
