"""One training loop for both families of models."""
