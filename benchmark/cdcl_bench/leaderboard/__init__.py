"""Entries, their recomputed results, and the static site."""
