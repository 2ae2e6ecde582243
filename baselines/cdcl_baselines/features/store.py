from cdcl_bench.features.origin import Origin as Origin
from cdcl_bench.features.store import Entry as Entry
from cdcl_bench.features.store import Store as Store
