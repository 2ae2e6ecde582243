"""Paired differences between methods, allowing for the sample of videos and for the seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.statistics.resampling import deviations

LEVEL = 0.05
Pairs = Sequence[tuple[int, int]]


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


def differences(methods: Sequence[Evidence], pairs: Pairs, seed: int = 0) -> Differences:
    """First minus second of each pair of methods, paired by video."""
    return _test([_over_videos(methods, pairs, seed)], [method.seeds for method in methods], pairs)


def gap_differences(iid: Sequence[Evidence], ood: Sequence[Evidence], pairs: Pairs, seed: int = 0) -> Differences:
    """The first method's gap minus the second's. Test-IID and test-OOD are independent samples of videos."""
    on_iid, on_ood = _over_videos(iid, pairs, seed), _over_videos(ood, pairs, seed)
    gaps_by_seed = [np.subtract(a.seeds, b.seeds).tolist() for a, b in zip(iid, ood, strict=True)]
    return _test([on_iid, on_ood._replace(difference=-on_ood.difference)], gaps_by_seed, pairs)


class _Sample(NamedTuple):
    difference: Floats  # of each pair
    variance: Floats
    videos: int
    differing_videos: Ints  # on which the two methods of each pair score differently


def _over_videos(methods: Sequence[Evidence], pairs: Pairs, seed: int) -> _Sample:
    first, second = np.array(pairs, int).reshape(-1, 2).T
    sums, counts = np.array([method.sums for method in methods]).T, np.array(methods[0].counts, float)[:, None]
    resampled = deviations(sums, counts, seed)
    covariance, means = resampled.T @ resampled, sums.sum(axis=0) / counts.sum()
    variance = np.maximum(covariance[first, first] + covariance[second, second] - 2 * covariance[first, second], 0)
    differing_videos = np.count_nonzero(np.abs(sums[:, first] - sums[:, second]) > 1e-9, axis=0)
    return _Sample(means[first] - means[second], variance, len(counts), differing_videos)


def _test(samples: list[_Sample], figures_by_seed: list[list[float]], pairs: Pairs) -> Differences:
    """A t test of the samples' summed differences. The variance is theirs plus that of each method's mean of seeds.

    Degrees of freedom follow Welch and Satterthwaite, so a few noisy seeds give a wide interval.
    """
    first, second = np.array(pairs, int).reshape(-1, 2).T
    seeds = np.array([len(figures) for figures in figures_by_seed])
    of_mean = np.array([np.var(figures, ddof=1) if len(figures) > 1 else 0 for figures in figures_by_seed]) / seeds
    parts = np.stack([*(sample.variance for sample in samples), of_mean[first], of_mean[second]])
    sizes = np.stack([*(np.full(len(first), sample.videos) for sample in samples), seeds[first], seeds[second]])

    difference = np.sum([sample.difference for sample in samples], axis=0)
    variance = parts.sum(axis=0) + 1e-24  # the tiny terms keep equal methods from dividing zero by zero
    degrees = np.maximum(variance**2 / ((parts**2 / np.maximum(sizes - 1, 1)).sum(axis=0) + 1e-60), 1)
    half_width = stdtrit(degrees, 1 - LEVEL / 2) * np.sqrt(variance)
    p = 2 * stdtr(degrees, -np.abs(difference) / np.sqrt(variance))

    # A few videos can agree by chance, and then show no variance. Equal methods would all differ the same way with
    # this probability, so no p is smaller.
    least_p = np.minimum(2 * 0.5 ** sum(sample.differing_videos for sample in samples), 1)
    p = np.maximum(p, least_p)
    half_width = np.where(least_p > LEVEL, np.maximum(half_width, np.abs(difference)), half_width)
    is_testable = (np.abs(difference) > 1e-9) & (min(sample.videos for sample in samples) > 1)
    return Differences(difference, difference - half_width, difference + half_width, np.where(is_testable, p, 1))


def holm(p: Floats) -> Floats:
    """p-values corrected so that the chance of any false finding among them is at most the level."""
    order = np.argsort(p, kind="stable")
    corrected = np.empty(len(p))
    corrected[order] = np.minimum(np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)), 1)
    return corrected
