"""What a training run stores, and how it is opened again."""
