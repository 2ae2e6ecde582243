"""Measures, and the views of a model's answers from which they compute one value a query."""
