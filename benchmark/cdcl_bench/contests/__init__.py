"""Contests: splits whose test labels only the organiser has."""
