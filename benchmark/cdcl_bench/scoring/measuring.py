"""Apply a task's measures to its view of the answers."""

from collections.abc import Mapping

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError
from cdcl_bench.measures.measure import Measure
from cdcl_bench.scoring.views import View


def per_query_values(view: View, measures: Mapping[str, Measure], queries: int) -> dict[str, Floats]:
    """Each measure that applies, with one value a query; NaN where a query does not count."""
    columns: dict[str, Floats] = {}
    for name, measure in measures.items():
        given = measure.per_query(view.answers)
        if given is None:
            continue
        values = np.asarray(given, float)
        if values.shape != view.rows.shape:
            raise InputError(f"the measure {name} gave values of shape {values.shape}, not {view.rows.shape}.")
        if measure.aggregate == "percentage" and ((values < 0) | (values > 1 + 1e-9)).any():
            raise InputError(
                f'the measure {name} is a percentage, so its values must lie in 0..1. Use aggregate="mean".'
            )
        columns[name] = np.full(queries, np.nan)
        columns[name][view.rows] = values
    return columns
