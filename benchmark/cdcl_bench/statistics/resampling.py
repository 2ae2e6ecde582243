"""Standard errors and 95% intervals from resampling videos, since the queries of one video are not independent.

Every figure but a median is a ratio of two sums over videos, so all resamples are one matrix product.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints

RESAMPLES = 1000
BLOCK_DRAWS = 1 << 18


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def t_quantile(degrees: float) -> float:
    """Student's 97.5% point."""
    from scipy.special import stdtrit  # figures without intervals need no SciPy

    return float(stdtrit(max(degrees, 1), 0.975))


def video_sums(video: Ints, columns: Floats | Bools) -> Floats:
    """(videos, columns) sums of (queries, columns) values, where `video` counts from 0 and leaves none out."""
    order = np.argsort(video, kind="stable")
    return np.add.reduceat(columns[order].astype(float), np.flatnonzero(np.diff(video[order], prepend=-1)))


def _resamples(videos: int, seed: int) -> Iterator[Floats]:
    """Blocks of (resamples, videos) counts, from a stream that NumPy keeps fixed."""
    stream, step = np.random.PCG64(seed), max(1, BLOCK_DRAWS // videos)
    for done in range(0, RESAMPLES, step):
        count = min(step, RESAMPLES - done)
        drawn = (stream.random_raw((count, videos)) >> np.uint64(32)).view(np.int64) * videos >> 32
        drawn += np.arange(count)[:, None] * videos
        yield np.bincount(drawn.ravel(), minlength=count * videos).reshape(count, videos).astype(float)


def deviations(sums: Floats, weights: Floats, seed: int) -> Floats:
    """Resampled ratios of (videos, columns) sums, centred and scaled so that a column's length is its error."""
    totals = np.concatenate([counts @ np.hstack([sums, weights]) for counts in _resamples(len(sums), seed)])
    above, below = totals[:, : sums.shape[1]], totals[:, sums.shape[1] :]
    with np.errstate(all="ignore"):
        ratios = np.where(below > 0, above / below, sums.sum(axis=0) / weights.sum(axis=0))
    scaled: Floats = (ratios - ratios.mean(axis=0)) * np.sqrt(len(sums) / max(1, len(sums) - 1) / (RESAMPLES - 1))
    return scaled


def fraction_interval(fraction: float, error: float, videos: int, queries: int) -> tuple[float, float]:
    """Wilson's interval at the sample size that the error implies. It stays in 0..1 and has width at either end."""
    variance = fraction * (1 - fraction)
    if variance <= 0:
        size = float(videos)
    elif error < 1e-12:
        size = float(queries)
    else:
        size = variance / error**2
    t = t_quantile(videos - 1)
    centre, half_width = fraction + t**2 / (2 * size), t * math.sqrt(variance / size + t**2 / (4 * size**2))
    shrinkage = 1 + t**2 / size
    return max(0.0, (centre - half_width) / shrinkage), min(1.0, (centre + half_width) / shrinkage)


def median_interval(values: Floats, video: Ints, seed: int) -> tuple[float, float]:
    """Percentiles of the resampled median. Values far from the middle share a bin, as no resample reaches them."""
    distinct, code = np.unique(
        np.clip(values, *np.quantile(values, [0.05, 0.95], method="nearest")), return_inverse=True
    )
    videos = int(video.max()) + 1
    histogram = np.bincount(video * len(distinct) + code, minlength=videos * len(distinct)).reshape(videos, -1)
    below = np.concatenate([counts @ histogram.astype(float) for counts in _resamples(videos, seed)]).cumsum(axis=1)
    half = below[:, -1:] / 2
    lower, upper = distinct[(below >= half).argmax(axis=1)], distinct[(below > half).argmax(axis=1)]
    return float(np.quantile(lower, 0.025, method="lower")), float(np.quantile(upper, 0.975, method="higher"))
