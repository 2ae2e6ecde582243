"""Figures and their intervals, from per-query values."""

from typing import TypeVar

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.measures.recall import Columns
from cdcl_bench.statistics.resampling import (
    Estimate,
    deviations,
    median_interval,
    share_interval,
    t_quantile,
    video_sums,
)

T = TypeVar("T")
ByMetric = dict[str, dict[str, T]]  # task, then metric
RANKS = ("MdR", "MnR")  # the metrics that are no shares, and are better when lower


def scale_of(metric: str) -> float:
    return 1.0 if metric in RANKS else 100.0


def summary(metric: str, values: Floats) -> float:
    """A metric's figure from its per-query values."""
    return float(np.median(values)) if metric == "MdR" else scale_of(metric) * float(values.mean())


def estimates(values: dict[str, Columns], video: Ints, rows: Bools, seed: int) -> ByMetric[Estimate]:
    """Every figure of these rows with its interval. With one video, the interval is all that is possible."""
    video = np.unique(video[rows], return_inverse=True)[1]
    columns = {(task, metric): column[rows] for task in values for metric, column in values[task].items()}
    table = np.stack(list(columns.values()), axis=1)
    known = ~np.isnan(table)
    sums, weights = (
        video_sums(video, np.where(known, table, 0)),
        video_sums(video, known[:, :1] if known.all() else known),
    )
    errors = np.linalg.norm(deviations(sums, weights, seed), axis=0)
    videos = np.broadcast_to(np.count_nonzero(weights, axis=0), errors.shape).tolist()
    found: ByMetric[Estimate] = {task: {} for task in values}
    for ((task, metric), column), own, error, count in zip(columns.items(), known.T, errors, videos, strict=True):
        if count:
            value = summary(metric, column[own])
            if metric == "MdR":
                low, high = median_interval(column[own], video[own], seed)
            elif metric == "MnR":
                low, high = max(1.0, value - t_quantile(count - 1) * error), value + t_quantile(count - 1) * error
            else:
                low, high = (100 * end for end in share_interval(value / 100, error, count, int(own.sum())))
            found[task][metric] = Estimate(value, float(low), float(high))
    return found
