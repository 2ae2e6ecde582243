"""The public name of the function that opens features."""

from cdcl_bench.features.packing import open_features

__all__ = ["open_features"]
