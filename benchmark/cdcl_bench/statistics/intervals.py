"""Figures and their intervals, from per-query values."""

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.measures.measure import Measure
from cdcl_bench.statistics.resampling import (
    Estimate,
    deviations,
    fraction_interval,
    median_interval,
    t_quantile,
    video_sums,
)

type ByMetric[T] = dict[str, dict[str, T]]  # task, then metric


def estimates(
    values: ByMetric[Floats], measures: ByMetric[Measure], video: Ints, rows: Bools, seed: int
) -> ByMetric[Estimate]:
    """Every figure of these rows with its interval. With one video, the interval is all that is possible."""
    video = np.unique(video[rows], return_inverse=True)[1]
    columns = {(task, name): column[rows] for task in values for name, column in values[task].items()}
    table = np.stack(list(columns.values()), axis=1)
    known = ~np.isnan(table)
    sums = video_sums(video, np.where(known, table, 0))
    weights = video_sums(video, known[:, :1] if known.all() else known)  # one column serves all, where it can
    errors = np.linalg.norm(deviations(sums, weights, seed), axis=0)
    video_counts = np.broadcast_to(np.count_nonzero(weights, axis=0), errors.shape)

    found: ByMetric[Estimate] = {task: {} for task in values}
    for ((task, name), column), error, videos in zip(
        columns.items(), errors.tolist(), video_counts.tolist(), strict=True
    ):
        if videos:
            counts = ~np.isnan(column)
            found[task][name] = _estimate(measures[task][name], column[counts], video[counts], error, videos, seed)
    return found


def _estimate(measure: Measure, values: Floats, video: Ints, error: float, videos: int, seed: int) -> Estimate:
    figure = measure.figure(values)
    if measure.aggregate == "median":
        return Estimate(figure, *median_interval(values, video, seed))
    if measure.aggregate == "percentage":
        low, high = fraction_interval(figure / 100, error, videos, len(values))
        return Estimate(figure, 100 * low, 100 * high)
    half_width = t_quantile(videos - 1) * error
    return Estimate(figure, max(figure - half_width, measure.lowest), figure + half_width)
