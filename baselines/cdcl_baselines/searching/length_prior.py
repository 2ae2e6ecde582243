"""How common each length of moment is in train."""

from collections.abc import Sequence

import numpy as np

from cdcl_bench.arrays import Floats

BANDWIDTH = 0.25  # in the logarithm of the length, so a moment also counts for lengths a quarter shorter or longer
FLOOR = 1e-4  # of the commonest length's frequency
REACH = 2  # spans of up to this many times the longest training moment stay possible


def log_length_prior(moment_lengths: Sequence[int]) -> Floats:
    """From the number of moments of one clip, two clips and so on, to smoothed log frequencies whose largest is 0."""
    counts = np.asarray(moment_lengths, float)
    lengths, seen = np.arange(1, REACH * len(counts) + 1), np.flatnonzero(counts)
    distance = np.log(lengths / (seen[:, None] + 1)) / BANDWIDTH
    kernels = np.exp(-0.5 * distance**2) / lengths  # log-normal
    frequency = counts[seen] @ (kernels / kernels.sum(axis=1, keepdims=True))
    prior: Floats = np.log(np.maximum(frequency / frequency.max(), FLOOR))
    return prior
