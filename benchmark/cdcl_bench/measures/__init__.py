"""Queries and predictions become one value per query."""
