"""Join a ranking to its labels, keeping the guesses that name the true video: only those can score."""

from dataclasses import dataclass

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.predictions.ranking import Predictions


@dataclass(frozen=True)
class Guesses:
    """Guesses in their query's true video. Those of one query stand together, best first."""

    query: Ints  # row in the queries
    rank: Ints  # from 0
    start: Floats
    end: Floats
    score: Floats | None


def mismatch(predicted: list[str], queries: Queries) -> str:
    """How the predicted ids differ from those of the queries; empty if they are the same."""
    known, given = queries.row_of, set(predicted)
    if given == known.keys():
        return ""
    missing = [name for name in queries.ids if name not in given]
    unknown = [name for name in predicted if name not in known]
    faults = [f"{kind}: {some(ids)}" for kind, ids in (("missing", missing), ("unknown", unknown)) if ids]
    return f"it has {len(predicted):,} queries and {queries.source} has {len(queries):,}; {'; '.join(faults)}"


def query_rows(predictions: Predictions, task: str, queries: Queries) -> Ints:
    """The row in `queries` of each of the task's queries. The two must hold the same ids."""
    ids = predictions.tasks[task].query_ids
    if ids == queries.ids:
        return np.arange(len(ids), dtype=np.int32)
    if fault := mismatch(ids, queries):
        raise InputError(f"{predictions.source}, {task}: the query ids do not match the labels: {fault}.")
    return np.array([queries.row_of[name] for name in ids], np.int32)


def in_true_video(predictions: Predictions, task: str, queries: Queries) -> Guesses:
    """VMR is ranked after other videos are taken out, as in TVR's evaluator; elsewhere they keep their ranks."""
    ranking, rows = predictions.tasks[task], query_rows(predictions, task, queries)
    place = {name: i for i, name in enumerate(predictions.videos)}
    true_video = np.array([place.get(name, -1) for name in queries.videos], np.int32)[queries.video[rows]]
    kept = np.flatnonzero(ranking.video == np.repeat(true_video, np.diff(ranking.offsets)))
    offsets = np.searchsorted(kept, ranking.offsets)
    counts = np.diff(offsets)
    if task == "VMR":
        rank: Ints = np.arange(len(kept), dtype=np.int32) - np.repeat(offsets[:-1].astype(np.int32), counts)
    else:
        rank = kept - np.repeat(ranking.offsets[:-1], counts)
    chosen = slice(None) if len(kept) == len(ranking.video) else kept
    start, end = ranking.times
    score = None if ranking.score is None else ranking.score[chosen]
    return Guesses(np.repeat(rows, counts), rank, start[chosen], end[chosen], score)
