"""Answer queries with a model: for a file of predictions, for validation, or for one typed sentence."""
