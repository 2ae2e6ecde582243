"""Annotation files become one table of queries; one module per layout."""
