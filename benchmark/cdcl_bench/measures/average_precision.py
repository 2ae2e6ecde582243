"""QVHighlights' mean average precision over the true windows of each query."""

from collections.abc import Sequence

import numpy as np

from cdcl_bench.arrays import Bools, Floats, owners, positions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.measures.guesses import Guesses
from cdcl_bench.measures.recall import Columns
from cdcl_bench.spans import temporal_iou

LISTED = 10
THRESHOLDS = np.linspace(0.5, 0.95, 10).round(2)
LENGTH_GROUPS = {"short": (0, 10), "middle": (10, 30), "long": (30, 150)}


def average_precision(queries: Queries, guesses: Guesses, ious: Sequence[float]) -> Columns:
    """mAP and R1 at each threshold. A length group keeps the true windows of that length, and is NaN without any."""
    if queries.protocol != "qvhighlights":
        return {}
    start, end = _by_falling_score(queries, guesses)
    query = owners(queries.window_offsets)
    true_start, true_end = queries.windows.T[:, :, None]
    shared = np.maximum(np.minimum(end[query], true_end) - np.maximum(start[query], true_start), 0)
    with np.errstate(all="ignore"):  # the union is summed as in the official code, so that thresholds fall alike
        overlap = np.nan_to_num(shared / ((end - start)[query] + (true_end - true_start) - shared), nan=0)
    top = np.zeros((2, len(queries)))
    first = guesses.rank == 0
    top[:, guesses.query[first]] = guesses.start[first], guesses.end[first]
    top_overlap, length = temporal_iou(*top[:, query], *queries.windows.T), np.diff(queries.windows).ravel()
    groups = {f"-{name}": (length > low) & (length <= high) for name, (low, high) in LENGTH_GROUPS.items()}
    columns: Columns = {}
    for group, kept in ({"": np.ones(len(query), bool)} | groups).items():
        if kept.any():
            precision, best = _precision(queries, overlap, kept), np.full(len(queries), np.nan)
            np.fmax.at(best, query[kept], top_overlap[kept])
            columns[f"mAP{group}"] = precision.mean(axis=1)
            for threshold, column in zip(THRESHOLDS, precision.T, strict=True):
                columns[f"mAP{group}@{threshold:g}"] = column
                columns[f"R1{group}@{threshold:g}"] = np.where(np.isnan(best), np.nan, best >= threshold)
    return columns


def _by_falling_score(queries: Queries, guesses: Guesses) -> tuple[Floats, Floats]:
    """(queries, LISTED) starts and ends of the first guesses, sorted by score; NaN where a list is short."""
    rows = np.flatnonzero(guesses.rank < LISTED)
    score = np.zeros(len(rows)) if guesses.score is None else guesses.score[rows]
    if np.isnan(score).all():
        score = np.zeros(len(rows))
    elif np.isnan(score).any():
        name = queries.ids[guesses.query[rows[np.isnan(score).argmax()]]]
        raise InputError(f"query {name}: a score is missing or NaN, and mAP orders guesses by score.")
    table = np.full((3, len(queries), LISTED), np.nan)
    table[:, guesses.query[rows], guesses.rank[rows]] = guesses.start[rows], guesses.end[rows], -score
    start, end = np.take_along_axis(table[:2], np.argsort(table[2], axis=1, kind="stable")[None], axis=2)
    return start, end


def _precision(queries: Queries, overlap: Floats, kept: Bools) -> Floats:
    """(queries, thresholds) AP against the kept windows, from the (windows, LISTED) IoU of each with each guess."""
    query = owners(queries.window_offsets)
    count = np.bincount(query[kept], minlength=len(queries))
    matched = np.zeros((LISTED, len(queries), len(THRESHOLDS)), bool)
    reachable = kept & (overlap.max(axis=1) >= THRESHOLDS[0])
    query, overlap = query[reachable], overlap[reachable]
    slot = positions(np.searchsorted(query, np.arange(len(queries) + 1)))
    taken = np.zeros((len(query), len(THRESHOLDS)), bool)
    for guess in range(LISTED):
        near = np.flatnonzero(overlap[:, guess] >= THRESHOLDS[0])
        near = near[np.lexsort((-slot[near], -overlap[near, guess], query[near]))]
        choice = positions(np.searchsorted(query[near], np.arange(len(queries) + 1)))
        for nth in range(choice.max(initial=-1) + 1):  # each query offers the guess its windows, best first
            window = near[choice == nth]
            hit = (overlap[window, guess, None] >= THRESHOLDS) & ~taken[window] & ~matched[guess, query[window]]
            taken[window] |= hit
            matched[guess, query[window]] |= hit
    found = np.cumsum(matched, axis=0, dtype=np.int8)
    best, area = np.zeros(matched.shape[1:]), np.zeros(matched.shape[1:])
    for guess in reversed(range(LISTED)):
        best = np.maximum(best, found[guess] / (guess + 1))
        area += best * matched[guess]
    with np.errstate(invalid="ignore"):
        return area / count[:, None]
