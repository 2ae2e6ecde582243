"""The gap from test-IID to test-OOD: as it is, and with the two reweighted to the same moment lengths.

Queries are put into cells of like length. The matched gap is the mean of the gaps within cells, each weighted by
n_iid n_ood / (n_iid + n_ood), so lengths that one side lacks do not count. The raw gap is that of a single cell.
"""

from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.recall import Columns
from cdcl_bench.statistics.intervals import ByMetric, scale_of
from cdcl_bench.statistics.resampling import Estimate, deviations, t_quantile, video_sums

LENGTH_BINS, DURATION_BINS, QUERIES_PER_CELL = 40, 3, 20


class Gap(NamedTuple):
    """Test-IID minus test-OOD. Lengths cannot be matched without times and durations, or if none are shared."""

    raw: Estimate | None
    length_matched: Estimate | None


def quantile_bins(values: Floats, count: int) -> Ints:
    """Bins of about equal size. Equal values share a bin, and a value that fills one has it to itself."""
    edges, filled = np.unique(np.quantile(values, np.arange(1, count) / count, method="lower"), return_counts=True)
    return np.searchsorted(edges, values) + np.searchsorted(edges[filled > 1], values, "right")


def length_cells(queries: Queries) -> Ints | None:
    """Bins of relative length within bins of video duration, which match the length in seconds too."""
    if not queries.timed:
        return None
    durations = DURATION_BINS if len(queries) >= 10 * DURATION_BINS * QUERIES_PER_CELL else 1
    lengths = int(np.clip(len(queries) // (durations * QUERIES_PER_CELL), 2, LENGTH_BINS))
    relative = np.diff(queries.main_moments).ravel().round(9)
    return quantile_bins(queries.duration, durations) * 2 * lengths + quantile_bins(relative, lengths)


def gaps(values: dict[str, Columns], queries: Queries, iid: Bools, seed: int) -> ByMetric[Gap]:
    names = [(task, metric) for task in values for metric in values[task] if metric != "MdR"]
    table = np.stack([scale_of(metric) * values[task][metric] for task, metric in names], axis=1)
    raw, cells = _within(np.zeros(len(queries), int), table, queries.video_rank, iid, seed), length_cells(queries)
    matched = [None] * len(names) if cells is None else _within(cells, table, queries.video_rank, iid, seed)
    found: ByMetric[Gap] = {task: {} for task in values}
    for (task, metric), *pair in zip(names, raw, matched, strict=True):
        found[task][metric] = Gap(*pair)
    return found


def _within(cells: Ints, table: Floats, video: Ints, iid: Bools, seed: int) -> list[Estimate | None]:
    """The slope of each column on the IID mark, with both centred within cells, is that weighted mean of gaps."""
    cells, known = np.unique(cells, return_inverse=True)[1], ~np.isnan(table)
    sizes = video_sums(cells, known)

    def centred(columns: Floats) -> Floats:
        means = video_sums(cells, np.where(known, columns, 0)) / np.maximum(sizes, 1)
        return np.where(known, columns - means[cells], 0)

    side = centred(iid[:, None].astype(float))
    sums, weights = video_sums(video, side * centred(table)), video_sums(video, side**2)
    count = sizes.sum(axis=0)
    errors = np.linalg.norm(deviations(sums, weights, seed), axis=0)
    errors *= np.sqrt(count / np.maximum(count - np.count_nonzero(sizes, axis=0), 1))  # for the cell means spent
    t = t_quantile(min(len(np.unique(video[iid])), len(np.unique(video[~iid]))) - 1)
    return [
        Estimate(total / weight, total / weight - t * error, total / weight + t * error) if weight > 1e-9 else None
        for total, weight, error in zip(sums.sum(0).tolist(), weights.sum(0).tolist(), errors.tolist(), strict=True)
    ]
