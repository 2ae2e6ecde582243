"""Which true window decides whether a prediction is a hit, under each dataset's protocol."""

from typing import Any

import numpy as np

from cdcl_bench.arrays import Floats, Ints, owners
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.spans import temporal_iou

BLOCK = 1 << 15  # predictions at a time, to stay in the processor's cache


def deciding_iou(queries: Queries, query: Ints, start: Floats, end: Floats) -> tuple[Floats, Ints]:
    """The IoU that decides whether each prediction is a hit, and the row of `queries.windows` that it overlaps most.

    Of several true windows the best decides. Under TVR's protocol they are annotators, two of whom must agree,
    so the second best decides. That protocol also computes in float32, as its evaluator does.
    """
    precision: type[np.floating[Any]] = np.float32 if queries.protocol == "tvr" else np.float64
    windows = queries.windows
    if queries.relative:  # the same IoU but for rounding, which decides those that are exactly on a threshold
        windows = windows / queries.duration[owners(queries.window_offsets), None]
        start, end = start / queries.duration[query], end / queries.duration[query]
    iou, window = np.empty(len(query), precision), np.empty(len(query), np.int32)
    with np.errstate(over="ignore"):
        truth = windows.T.astype(precision, order="C")
        for first in range(0, len(query), BLOCK):
            rows = slice(first, first + BLOCK)
            predicted = start[rows].astype(precision), end[rows].astype(precision)
            iou[rows], window[rows] = _decide(queries, query[rows], *predicted, truth)
    return iou, window


def _decide(queries: Queries, query: Ints, start: Floats, end: Floats, truth: Floats) -> tuple[Floats, Ints]:
    true_start, true_end = truth
    first_window = queries.window_offsets[query]
    best = temporal_iou(start, end, true_start[first_window], true_end[first_window])
    if len(queries.windows) == len(queries):
        return best, first_window

    window_count = queries.window_offsets[query + 1] - first_window
    second_best, best_window, rows = np.zeros_like(best), first_window.copy(), np.arange(len(query))
    for nth in range(1, window_count.max(initial=0)):
        rows = rows[window_count[rows] > nth]
        window = first_window[rows] + nth
        iou = temporal_iou(start[rows], end[rows], true_start[window], true_end[window])
        best_window[rows] = np.where(iou > best[rows], window, best_window[rows])
        second_best[rows] = np.maximum(second_best[rows], np.minimum(iou, best[rows]))
        best[rows] = np.maximum(iou, best[rows])
    if queries.protocol == "tvr":
        return np.where(window_count > 1, second_best, best), best_window
    return best, best_window
