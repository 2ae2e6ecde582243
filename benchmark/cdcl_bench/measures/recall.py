"""Recall of videos and moments, mean IoU and discounted recall, each from 0 to 1 for every query."""

from collections.abc import Sequence

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.guesses import Guesses
from cdcl_bench.measures.overlap import deciding_iou

KS = (1, 5, 10, 100)
IOUS = (0.3, 0.5, 0.7)
Columns = dict[str, Floats]


def _first_rank(query: Ints, rank: Ints, count: int) -> Floats:
    """Each query's best rank among these guesses; infinite if it has none."""
    first = np.flatnonzero(np.diff(query, prepend=-1))
    best = np.full(count, np.inf)
    best[query[first]] = rank[first]
    return best


def video_recall(queries: Queries, guesses: Guesses, ious: Sequence[float]) -> Columns:
    best = _first_rank(guesses.query, guesses.rank, len(queries))
    return {f"R@{k}": (best < k).astype(float) for k in KS}


def moment_recall(queries: Queries, guesses: Guesses, ious: Sequence[float]) -> Columns:
    return _recall(queries, guesses, deciding_iou(queries, guesses.query, guesses.start, guesses.end)[0], ious)


def _recall(queries: Queries, guesses: Guesses, overlap: Floats, ious: Sequence[float]) -> Columns:
    columns: Columns = {}
    for threshold in ious:
        hits = np.flatnonzero(overlap >= float(threshold))
        best = _first_rank(guesses.query[hits], guesses.rank[hits], len(queries))
        columns |= {f"R{k}@{threshold:g}": (best < k).astype(float) for k in KS}
    return columns


def single_video_recall(queries: Queries, guesses: Guesses, ious: Sequence[float]) -> Columns:
    """Recall, the IoU of the top guess, and, where durations are known, recall discounted by boundary error."""
    overlap, window = deciding_iou(queries, guesses.query, guesses.start, guesses.end)
    columns = _recall(queries, guesses, overlap, ious)
    top = np.flatnonzero(guesses.rank == 0)
    columns["mIoU"] = np.zeros(len(queries))
    columns["mIoU"][guesses.query[top]] = overlap[top]
    if not (queries.duration > 0).all():
        return columns

    near = np.flatnonzero(overlap >= float(min(ious)))
    query, rank, overlap, window = guesses.query[near], guesses.rank[near], overlap[near], window[near]
    duration = queries.duration[query]
    discount = np.ones(len(near))
    for guessed, true in zip((guesses.start, guesses.end), queries.windows.T, strict=True):
        discount *= 1 - np.abs(np.clip(guessed[near] / duration, 0, 1) - np.clip(true[window] / duration, 0, 1))
    for threshold in ious:
        for k in KS:
            hits = np.flatnonzero((overlap >= float(threshold)) & (rank < k))
            best = columns[f"dR{k}@{threshold:g}"] = np.zeros(len(queries))
            np.maximum.at(best, query[hits], discount[hits])
    return columns
