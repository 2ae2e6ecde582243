from cdcl_bench.features.writing import Item as Item
from cdcl_bench.features.writing import stamp_of as stamp_of
from cdcl_bench.features.writing import write_store as write_store
