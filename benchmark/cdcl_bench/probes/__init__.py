"""Probes: edits of a video's timeline that show whether a model follows content or position."""
