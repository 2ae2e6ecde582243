"""Labels that do not fit their video. They are counted and named, and never dropped."""

import numpy as np

from cdcl_bench.arrays import owners
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import some

DESCRIPTIONS = {
    "starts_before_video": "a moment that starts before its video",
    "ends_after_video": "a moment that ends after its video",
    "no_length": "a moment with no length inside its video",
}


def find_faults(queries: Queries) -> dict[str, list[str]]:
    """The ids of the queries that have each kind of fault."""
    query = owners(queries.window_offsets)
    start, end = queries.windows.T
    duration = np.where(queries.duration > 0, queries.duration, np.inf)[query]
    found = (start < 0, end > duration, np.minimum(end, duration) <= np.maximum(start, 0))
    return {
        kind: [queries.ids[row] for row in dict.fromkeys(query[mask].tolist())]
        for kind, mask in zip(DESCRIPTIONS, found, strict=True)
        if mask.any()
    }


def describe_faults(faults: dict[str, list[str]]) -> list[str]:
    return [
        f"{len(ids):,} {'query has' if len(ids) == 1 else 'queries have'} {DESCRIPTIONS[kind]}: {some(ids)}."
        for kind, ids in faults.items()
    ]
