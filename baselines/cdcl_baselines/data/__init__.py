"""From feature stores and labels to the batches that models are given."""
