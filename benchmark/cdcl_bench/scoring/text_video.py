"""Score text-video retrieval, from a similarity matrix or from ranked lists."""

import numpy as np

from cdcl_bench.arrays import Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.measures.guesses import rows_of
from cdcl_bench.measures.ranks import Standing, list_standing, matrix_standings
from cdcl_bench.measures.recall import Columns
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.scoring.matching import Target
from cdcl_bench.scoring.result import Gallery, Result


def evaluate_text_video(given: Similarities | Predictions, target: Target) -> Result:
    """A video's V2T values stand at its first query, with NaN at its others."""
    queries = target.queries
    queries.require("score against", times=False)
    warnings: list[str] = []
    if isinstance(given, Similarities):
        standings = _of_matrix(given.labelled(queries, warnings.append), queries)
    else:
        standings = {task: _of_lists(given, task, queries) for task in given.tasks}
    first_query = np.unique(queries.video, return_index=True)[1]
    values: dict[str, Columns] = {}
    ties = {}
    for task, (rows, standing) in standings.items():
        values[task], ties[task] = {}, int(np.sum(standing.level > 1))
        for metric, column in standing.columns(len(queries.videos)).items():
            values[task][metric] = np.full(len(queries), np.nan)
            values[task][metric][rows if task == "T2V" else first_query[rows]] = column
        if unknown := [metric for metric in ("MdR", "MnR") if metric not in values[task]]:
            warnings.append(
                f"{given.source}, {task}: {np.sum(standing.level == 0):,} lists are cut off before the true answer. "
                f"They count as misses, and {' and '.join(unknown)} cannot be given."
            )
    gallery = Gallery(target.subset or "annotations", len(queries.videos), True)
    return Result(*target, values, gallery, warnings, ties)


def _of_matrix(given: Similarities, queries: Queries) -> dict[str, tuple[Ints, Standing]]:
    rows = rows_of(given.query_ids or [], queries.row_of, "queries", given.source, queries.source)
    columns = rows_of(given.video_ids or [], queries.video_of, "videos", given.source, queries.source)
    try:
        by_text, by_video = matrix_standings(given.matrix, np.argsort(columns)[queries.video[rows]])
    except InputError as error:
        raise InputError(f"{given.source}, {error}") from None
    return {"T2V": (rows, by_text), "V2T": (columns, by_video)}


def _of_lists(given: Predictions, task: str, queries: Queries) -> tuple[Ints, Standing]:
    ranking, place, by_text = given.tasks[task], f"{given.source}, {task}", task == "T2V"
    askers, candidates = (queries.row_of, queries.video_of) if by_text else (queries.video_of, queries.row_of)
    rows = rows_of(ranking.query_ids, askers, "queries" if by_text else "videos", place, queries.source)
    listed = np.array([candidates.get(name, -1) for name in given.candidates(task)], np.int32)[ranking.video]
    if (listed < 0).any():
        strangers = some(given.candidates(task)[i] for i in np.unique(ranking.video[listed < 0]))
        raise InputError(f"{place}: ranks ids that are not in {queries.source}: {strangers}. Search its gallery only.")
    videos, truth = (listed, queries.video[rows]) if by_text else (queries.video[listed], rows)
    return rows, list_standing(ranking, videos, truth, len(queries.videos))
