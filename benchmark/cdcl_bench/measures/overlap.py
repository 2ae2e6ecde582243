"""Temporal IoU of guesses with the true windows of their queries."""

from typing import Any

import numpy as np

from cdcl_bench.arrays import Floats, Ints, owners
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.spans import temporal_iou

BLOCK = 1 << 15  # guesses at a time, to stay in the processor's cache


def deciding_iou(queries: Queries, query: Ints, start: Floats, end: Floats) -> tuple[Floats, Ints]:
    """The IoU that decides whether each guess is a hit, and the row in `queries.windows` that it overlaps most.

    Of several true windows the best decides. Under TVR's protocol they are annotators, two of whom must agree,
    so the second best decides.
    """
    precision: type[np.floating[Any]] = np.float32 if queries.protocol == "tvr" else np.float64
    windows = queries.windows
    if queries.relative:  # the same IoU but for rounding, which decides those that are exactly on a threshold
        windows = windows / queries.duration[owners(queries.window_offsets), None]
        start, end = start / queries.duration[query], end / queries.duration[query]
    with np.errstate(over="ignore"):
        true_start, true_end = windows.T.astype(precision, order="C")
        overlap, window = np.empty(len(query), precision), np.empty(len(query), np.int32)
        for rows in (slice(first, first + BLOCK) for first in range(0, len(query), BLOCK)):
            guessed = start[rows].astype(precision), end[rows].astype(precision)
            overlap[rows], window[rows] = _decide(queries, query[rows], *guessed, true_start, true_end)
    return overlap, window


def _decide(
    queries: Queries, query: Ints, start: Floats, end: Floats, true_start: Floats, true_end: Floats
) -> tuple[Floats, Ints]:
    first = queries.window_offsets[query]
    best = temporal_iou(start, end, true_start[first], true_end[first])
    if len(queries.windows) == len(queries):
        return best, first
    count = queries.window_offsets[query + 1] - first
    second, window, rows = np.zeros_like(best), first.copy(), np.arange(len(query))
    for slot in range(1, count.max(initial=0)):
        rows = rows[count[rows] > slot]
        other = first[rows] + slot
        value = temporal_iou(start[rows], end[rows], true_start[other], true_end[other])
        window[rows] = np.where(value > best[rows], other, window[rows])
        second[rows] = np.maximum(second[rows], np.minimum(value, best[rows]))
        best[rows] = np.maximum(value, best[rows])
    return np.where(count > 1, second, best) if queries.protocol == "tvr" else best, window
