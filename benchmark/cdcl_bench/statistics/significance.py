"""Paired differences between methods, allowing for the sample of videos and for the seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from cdcl_bench.arrays import Floats
from cdcl_bench.statistics.resampling import deviations

LEVEL = 0.05


class Evidence(NamedTuple):
    """One method on one metric."""

    sums: list[float]  # for each video in order of id, averaged over seeds, in the metric's unit
    counts: list[int]  # of the queries behind each sum
    seeds: list[float]  # each seed's figure


class Differences(NamedTuple):
    value: Floats
    low: Floats
    high: Floats
    p: Floats


def differences(methods: Sequence[Evidence], pairs: Sequence[tuple[int, int]], seed: int = 0) -> Differences:
    """First minus second of each pair. The variance is that over resampled videos plus that of each mean of seeds.

    Degrees of freedom follow Welch and Satterthwaite, so a few noisy seeds give a wide interval.
    """
    first, second = np.array(pairs, int).reshape(-1, 2).T
    sums, counts = np.array([method.sums for method in methods]).T, np.array(methods[0].counts, float)[:, None]
    resampled = deviations(sums, counts, seed)
    covariance, means = resampled.T @ resampled, sums.sum(axis=0) / counts.sum()
    videos = np.maximum(covariance[first, first] + covariance[second, second] - 2 * covariance[first, second], 0)
    runs = np.array([len(method.seeds) for method in methods])
    seeds = np.array([np.var(method.seeds, ddof=1) if len(method.seeds) > 1 else 0 for method in methods]) / runs
    parts = np.stack([videos, seeds[first], seeds[second]])
    freedom = np.maximum(np.stack([np.full(len(first), len(counts)), runs[first], runs[second]]) - 1, 1)
    variance, value = parts.sum(axis=0) + 1e-24, means[first] - means[second]
    degrees = np.maximum(variance**2 / ((parts**2 / freedom).sum(axis=0) + 1e-60), 1)
    half = stdtrit(degrees, 1 - LEVEL / 2) * np.sqrt(variance)
    p = np.where((np.abs(value) > 1e-9) & (len(counts) > 1), 2 * stdtr(degrees, -np.abs(value) / np.sqrt(variance)), 1)
    return Differences(value, value - half, value + half, p)


def holm(p: Floats) -> Floats:
    """p-values corrected so that the chance of any false finding among them is at most the level."""
    order = np.argsort(p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected
