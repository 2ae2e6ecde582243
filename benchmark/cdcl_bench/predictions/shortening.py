"""Keep the first predictions of each list, so that no recall within that depth changes."""

from dataclasses import replace

import numpy as np

from cdcl_bench.arrays import Ints, positions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.predictions.matrix import Similarities, check_listable
from cdcl_bench.predictions.ranking import Predictions, Ranking, concatenated
from cdcl_bench.tasks import TASKS


def shortened(given: Predictions | Similarities, depth: int, queries: Queries | None = None) -> Predictions:
    """V2T ranks each video's captions as one group, so its lists are cut to the best caption of `depth` groups.

    That needs the `queries`, which say whose caption each is. Without them, V2T lists stay whole.
    """
    if isinstance(given, Similarities):
        query_ids, video_ids = given.ids()
        check_listable(len(query_ids), len(video_ids), depth, whole_v2t=queries is None)
        groups = _groups(query_ids, queries)
        tasks = {
            task: concatenated(_cut(block, task, depth, True, groups) for block in blocks)
            for task, blocks in given.lists_in_blocks().items()
        }
        return Predictions(video_ids, tasks, given.source, query_ids, given.provenance)
    groups = _groups(given.texts, queries)
    tasks = {task: _cut(ranking, task, depth, given.has_ties(task), groups) for task, ranking in given.tasks.items()}
    return replace(given, tasks=tasks)


def _groups(text_ids: list[str], queries: Queries | None) -> Ints | None:
    """The video of each text. A text that the queries lack is a group of its own."""
    if queries is None:
        return None
    rows = np.array([queries.row_of.get(name, -1) for name in text_ids], np.int64)
    return np.where(rows >= 0, queries.video[rows], len(queries.videos) + np.arange(len(rows)))


def _cut(ranking: Ranking, task: str, depth: int, has_ties: bool, groups: Ints | None) -> Ranking:
    if TASKS[task].ranks == "clips":
        return ranking
    if TASKS[task].ranks == "texts":
        if groups is None:
            return ranking
        ranking = ranking.where(ranking.first_mentions(groups[ranking.video]))
    if not has_ties or ranking.lengths.max(initial=0) <= depth:
        return ranking.first(depth)

    # A list that ends within a tie leaves the size of that tie open. So keep the tie whole, and the row after it.
    lengths = ranking.lengths.copy()
    longer = np.flatnonzero(lengths > depth)
    first_row, size = ranking.tie_blocks(ranking.offsets[longer] + depth - 1)
    lengths[longer] = first_row - ranking.offsets[longer] + np.where(size > 1, size + 1, 1)
    return ranking.where(positions(ranking.offsets) < np.repeat(lengths, ranking.lengths))
