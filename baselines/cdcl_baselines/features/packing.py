from cdcl_bench.features.packing import open_features as open_features
