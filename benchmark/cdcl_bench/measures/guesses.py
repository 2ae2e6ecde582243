"""Join a ranking to its labels, keeping the guesses that name the true video: only those can score."""

from dataclasses import dataclass, replace

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions


@dataclass(frozen=True)
class Guesses:
    """Guesses in their query's true video. Those of one query stand together, best first."""

    query: Ints  # row in the queries
    rank: Ints  # from 0
    start: Floats
    end: Floats
    score: Floats | None


def mismatch(given: list[str], known: dict[str, int], what: str, labels: str) -> str:
    """How the given ids differ from the known ones; empty if they are the same."""
    present = set(given)
    if present == known.keys():
        return ""
    missing, unknown = [name for name in known if name not in present], [name for name in given if name not in known]
    faults = [f"{kind}: {some(ids)}" for kind, ids in (("missing", missing), ("unknown", unknown)) if ids]
    return f"it has {len(given):,} {what} and {labels} has {len(known):,}; {'; '.join(faults)}"


def rows_of(given: list[str], known: dict[str, int], what: str, place: str, labels: str) -> Ints:
    """The row of each given id. The two must hold the same ids."""
    if given == list(known):
        return np.arange(len(given), dtype=np.int32)
    if fault := mismatch(given, known, what, labels):
        raise InputError(f"{place}: the ids do not match the labels: {fault}.")
    return np.array([known[name] for name in given], np.int32)


def query_rows(predictions: Predictions, task: str, queries: Queries) -> Ints:
    ids = predictions.tasks[task].query_ids
    return rows_of(ids, queries.row_of, "queries", f"{predictions.source}, {task}", queries.source)


def located(predictions: Predictions, queries: Queries) -> Predictions:
    """Settle what a file left open: the videos of VMR guesses, and whether one video a query was VMR or VCMR."""
    if list(predictions.tasks) != ["VMR"] or not (predictions.inferred or OWN_VIDEO in predictions.videos):
        return predictions
    ranking = predictions.tasks["VMR"]
    true = np.repeat(queries.video[query_rows(predictions, "VMR", queries)], np.diff(ranking.offsets))
    names = queries.videos + [name for name in predictions.videos if name not in queries.video_of and name != OWN_VIDEO]
    place = {name: i for i, name in enumerate(names)}
    video = np.array([place.get(name, -1) for name in predictions.videos])[ranking.video]
    video = np.where(video < 0, true, video)
    task = "VCMR" if predictions.inferred and (video != true).any() else "VMR"
    kept, video = np.unique(video, return_inverse=True)
    return Predictions([names[i] for i in kept], {task: replace(ranking, video=video)}, predictions.source)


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
