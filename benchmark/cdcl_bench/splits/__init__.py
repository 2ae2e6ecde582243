"""Frequency scores, the assignment of videos to subsets, and the versioned store."""
