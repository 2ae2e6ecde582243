"""The gap from test-IID to test-OOD: as it is, and with the two reweighted to the same moment lengths.

Queries are put into cells of like length. The matched gap is the mean of the gaps within cells, each weighted by
n_iid n_ood / (n_iid + n_ood), so lengths that one side lacks do not count. The raw gap is that of a single cell.
"""

from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.measure import Measure
from cdcl_bench.statistics.intervals import ByMetric
from cdcl_bench.statistics.resampling import Estimate, deviations, fraction_interval, t_quantile, video_sums

LENGTH_BINS, DURATION_BINS, QUERIES_PER_CELL = 40, 3, 20
FEWEST_MATCHED_VIDEOS = 5  # on each side


class Gap(NamedTuple):
    """Test-IID minus test-OOD. Lengths cannot be matched without times and durations, or if too few are shared."""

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


def in_shared_cells(cells: Ints, iid: Bools) -> Bools:
    """The queries on which a matched gap rests: those whose length occurs on both sides."""
    return np.isin(cells, cells[iid]) & np.isin(cells, cells[~iid])


def gaps(
    values: ByMetric[Floats], measures: ByMetric[Measure], queries: Queries, iid: Bools, seed: int
) -> ByMetric[Gap]:
    names = [(task, name) for task in values for name in values[task] if measures[task][name].is_mean]
    chosen = [measures[task][name] for task, name in names]
    table = np.stack([measures[task][name].scale * values[task][name] for task, name in names], axis=1)
    raw = _within_cells(np.zeros(len(queries), int), table, chosen, queries.video_rank, iid, seed, fewest_videos=1)
    matched: list[Estimate | None] = [None] * len(names)
    if (cells := length_cells(queries)) is not None:
        matched = _within_cells(cells, table, chosen, queries.video_rank, iid, seed, FEWEST_MATCHED_VIDEOS)
    found: ByMetric[Gap] = {task: {} for task in values}
    for (task, name), *pair in zip(names, raw, matched, strict=True):
        found[task][name] = Gap(*pair)
    return found


def _within_cells(
    cells: Ints, table: Floats, measures: list[Measure], video: Ints, iid: Bools, seed: int, fewest_videos: int
) -> list[Estimate | None]:
    """The slope of each column on the IID mark, with both centred within cells, is that weighted mean of gaps."""
    is_shared = in_shared_cells(cells, iid)
    sides = [is_shared & iid, is_shared & ~iid]
    videos = [len(np.unique(video[side])) for side in sides]
    if min(videos) < fewest_videos:
        return [None] * len(measures)

    known = ~np.isnan(table)
    mark = _centred(np.where(known, iid[:, None], np.nan), cells)
    sums, weights = video_sums(video, mark * _centred(table, cells)), video_sums(video, mark**2)
    errors = np.linalg.norm(deviations(sums, weights, seed), axis=0)
    counts, cells_used = known.sum(axis=0), np.count_nonzero(video_sums(_numbered(cells), known), axis=0)
    errors *= np.sqrt(counts / np.maximum(counts - cells_used, 1))  # for the cell means that were estimated
    half_widths = t_quantile(min(videos) - 1) * errors

    # Resampling sees no error in a side whose values never vary, such as one with no hit. Yet a few videos without
    # a hit do not prove that there is none, so add Wilson's bound for that many videos.
    is_percentage = np.array([measure.aggregate == "percentage" for measure in measures])
    for side, count in zip(sides, videos, strict=True):
        never_varies = np.abs(_centred(table[side], cells[side])).max(axis=0) < 1e-9
        bound = 100 * fraction_interval(0, 0, count, count)[1]
        half_widths = np.hypot(half_widths, np.where(is_percentage & never_varies, bound, 0))

    found: list[Estimate | None] = []
    for total, weight, half, limited in zip(sums.sum(0), weights.sum(0), half_widths, is_percentage, strict=True):
        gap, limit = float(total / max(weight, 1e-9)), 100.0 if limited else np.inf
        found.append(
            Estimate(gap, max(gap - float(half), -limit), min(gap + float(half), limit)) if weight > 1e-9 else None
        )
    return found


def _numbered(cells: Ints) -> Ints:
    return np.unique(cells, return_inverse=True)[1]


def _centred(columns: Floats, cells: Ints) -> Floats:
    """Each value less the mean of its cell; 0 for NaN."""
    cells, known = _numbered(cells), ~np.isnan(columns)
    means = video_sums(cells, np.where(known, columns, 0)) / video_sums(cells, known).clip(min=1)
    return np.where(known, columns - means[cells], 0)
