"""Bytes, JSON and CSV in and out, with errors that name the place."""
