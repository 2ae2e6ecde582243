"""Text-video retrieval: where the true candidate ranks. Ties count at their expectation, so no order can gain.

V2T ranks videos' groups of captions, each by its best caption, as CLIP4Clip does.
"""

from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints, offsets_of, owners
from cdcl_bench.errors import InputError
from cdcl_bench.measures.recall import Columns
from cdcl_bench.predictions.ranking import Ranking

KS = (1, 5, 10)
V2T_RULE = "each video ranks the caption groups of all videos, a group by its best caption"
BLOCK_VALUES = 1 << 18


class Standing(NamedTuple):
    """For each query, the candidates above the true one and those level with it, itself included.

    Where a list is cut off before it, `level` is 0 and `above` is the number listed.
    """

    above: Ints
    level: Ints

    def columns(self, candidates: int) -> Columns:
        """MdR and MnR are there only if no rank beyond a cut-off list could change them."""
        found = self.level > 0
        values: Columns = {f"R@{k}": np.clip((k - self.above) / np.maximum(self.level, 1), 0, 1) * found for k in KS}
        rank = self.above + (np.maximum(self.level, 1) + 1) / 2
        worst = np.where(found, rank, candidates)
        if found.all() or np.median(rank) == np.median(worst):
            values["MdR"] = rank
        if (rank == worst).all():
            values["MnR"] = rank
        return values


def _standing(scores: Floats, truth: Ints) -> Standing:
    above, level = np.empty((2, len(scores)), np.int64)
    step = max(1, BLOCK_VALUES // scores.shape[1])
    for first in range(0, len(scores), step):
        rows = slice(first, first + step)
        true = np.take_along_axis(scores[rows], truth[rows, None], axis=1)
        above[rows], level[rows] = _count(scores[rows] > true), _count(scores[rows] == true)
    return Standing(above, level)


def _count(marks: Bools) -> Ints:
    counts: Ints = np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int32)
    return counts


def matrix_standings(matrix: Floats, truth: Ints) -> tuple[Standing, Standing]:
    """Of each row and of each column, where `truth` is each row's true column and every column has a row."""
    if matrix.dtype == np.float16:
        matrix = matrix.astype(np.float32)  # NumPy compares halves one at a time
    groups = np.split(np.argsort(truth, kind="stable"), offsets_of(np.bincount(truth))[1:-1])
    best = np.stack([matrix[rows].max(axis=0) for rows in groups])
    if not (np.isfinite(best).all() and np.isfinite(matrix.min())):
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"row {row}, column {column} (from 0): the similarity is {matrix[row, column]}, not a finite number."
        )
    return _standing(matrix, truth), _standing(np.ascontiguousarray(best.T), np.arange(len(best)))


def list_standing(ranking: Ranking, listed: Ints, truth: Ints, candidates: int) -> Standing:
    """`listed` is the candidate of each guess, and only its first mention counts. Equal scores in a row are ties."""
    query = owners(ranking.offsets)
    rows = np.sort(np.unique(query.astype(np.int64) * candidates + listed, return_index=True)[1])
    query, listed = query[rows], listed[rows]
    counts = np.bincount(query, minlength=len(truth))
    begins = np.ones(len(rows), bool)
    if ranking.score is not None:
        begins[1:] = (query[1:] != query[:-1]) | (ranking.score[rows[1:]] != ranking.score[rows[:-1]])
    run, edges = np.cumsum(begins) - 1, np.append(np.flatnonzero(begins), len(rows))
    hit = np.flatnonzero(listed == truth[query])
    above, level = counts.copy(), np.zeros_like(counts)
    above[query[hit]], level[query[hit]] = edges[run[hit]] - offsets_of(counts)[query[hit]], np.diff(edges)[run[hit]]
    open_tie = (level > 1) & (above + level == counts)  # it may go on among the unlisted, so it counts as if it did
    return Standing(above, np.where(open_tie, candidates - above, level))
