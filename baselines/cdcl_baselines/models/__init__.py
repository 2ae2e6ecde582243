"""One file a model. `protocol.py` says what a model is, and `registry.py` gives each its name."""
