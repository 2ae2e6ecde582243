"""Prediction files become ranked tables; one module per layout."""
