"""Set each task's predictions beside the labels, in the view that its measures read."""

from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints, offsets_of, owners
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.highlights import CLIP_SECONDS, ClipScores
from cdcl_bench.measures.moments import Moments
from cdcl_bench.measures.ranks import Standing
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.matching import candidate_videos, query_rows, true_videos
from cdcl_bench.tasks import T2V, TASKS, V2T

BLOCK_VALUES = 1 << 18


class View(NamedTuple):
    answers: Moments | Standing | ClipScores
    rows: Ints  # the query at which each of its values stands; a video's is its first
    longest_list: int


def views_of(given: AnyPredictions, queries: Queries, strict_iou: bool = False) -> dict[str, View]:
    if isinstance(given, Similarities):
        return _of_matrix(given, queries)
    views = {}
    for task, ranking in given.tasks.items():
        answers: Moments | Standing | ClipScores
        rows: Ints
        if TASKS[task].ranks == "moments":
            answers, rows = moments_in_true_video(given, task, queries, strict_iou), np.arange(len(queries))
        elif TASKS[task].ranks == "clips":
            answers, rows = _clip_scores(given, task, queries), np.arange(len(queries))
        else:
            answers, rows = _standing_in_lists(given, task, queries), query_rows(given, task, queries)
        rows = _first_queries(queries)[rows] if TASKS[task].ranks == "texts" else rows
        views[task] = View(answers, rows, int(ranking.lengths.max()))
    return views


def _first_queries(queries: Queries) -> Ints:
    return np.unique(queries.video, return_index=True)[1]


def moments_in_true_video(predictions: Predictions, task: str, queries: Queries, strict: bool = False) -> Moments:
    """VMR is ranked after other videos are taken out, as in TVR's evaluator. In VCMR they keep their ranks."""
    ranking, rows = predictions.tasks[task], query_rows(predictions, task, queries)
    number_of = {name: number for number, name in enumerate(predictions.videos)}
    true_video = np.array([number_of.get(name, -1) for name in queries.videos], np.int32)[queries.video[rows]]
    kept = np.flatnonzero(ranking.video == np.repeat(true_video, ranking.lengths))
    offsets = np.searchsorted(kept, ranking.offsets)
    counts = np.diff(offsets)
    rank: Ints
    tied = None
    if not TASKS[task].searches_gallery:
        rank = np.arange(len(kept), dtype=np.int32) - np.repeat(offsets[:-1].astype(np.int32), counts)
    elif predictions.has_ties(task):
        tie_start, tied = ranking.tie_blocks(kept)
        rank = tie_start - np.repeat(ranking.offsets[:-1], counts)
    else:
        rank = kept - np.repeat(ranking.offsets[:-1], counts)
    chosen = slice(None) if len(kept) == len(ranking.video) else kept  # a slice makes no copies
    start, end = ranking.times
    score = None if ranking.score is None else ranking.score[chosen]
    return Moments(queries, np.repeat(rows, counts), rank, start[chosen], end[chosen], score, tied, strict)


def _standing_in_lists(predictions: Predictions, task: str, queries: Queries) -> Standing:
    ranking, candidates = predictions.tasks[task], len(queries.videos)
    video_of = candidate_videos(predictions, task, queries)
    video_of = np.where(video_of >= 0, video_of, candidates + np.arange(len(video_of)))  # strangers stay distinct
    if TASKS[task].text_video:  # a video, or its group of captions, ranks where it is first mentioned
        ranking = ranking.where(ranking.first_mentions(video_of[ranking.video]))
    is_true = video_of[ranking.video] == np.repeat(true_videos(predictions, task, queries), ranking.lengths)
    hits = np.flatnonzero(is_true)
    found, first_hits = np.unique(np.searchsorted(ranking.offsets, hits, "right") - 1, return_index=True)

    above, tied = ranking.lengths.copy(), np.zeros(len(ranking.lengths), np.int64)
    tie_start, tied[found] = (
        ranking.tie_blocks(hits[first_hits]) if predictions.has_ties(task) else (hits[first_hits], 1)
    )
    above[found] = tie_start - ranking.offsets[found]
    is_cut_within_tie = (tied > 1) & (above + tied == ranking.lengths)
    return Standing(above, tied, np.where(is_cut_within_tie, np.maximum(candidates - above, tied), tied), candidates)


def _of_matrix(given: Similarities, queries: Queries) -> dict[str, View]:
    """V2T ranks the videos' groups of captions, each by its best caption, as CLIP4Clip does."""
    query_ids, video_ids = given.ids()
    rows = np.fromiter(map(queries.row_of.__getitem__, query_ids), np.int32)
    column_of = {name: column for column, name in enumerate(video_ids)}
    own_columns = np.array([column_of[name] for name in queries.videos])
    video = queries.video[rows]
    matrix = given.matrix.astype(np.float32) if given.matrix.dtype == np.float16 else given.matrix  # far faster
    groups = np.split(np.argsort(video, kind="stable"), offsets_of(np.bincount(video))[1:-1])
    best_of_group = np.stack([matrix[group].max(axis=0) for group in groups])[:, own_columns]
    by_text = _standing_in_rows(matrix, own_columns[video])
    by_video = _standing_in_rows(np.ascontiguousarray(best_of_group.T), np.arange(len(groups)))
    return {
        T2V.name: View(by_text, rows, len(video_ids)),
        V2T.name: View(by_video, _first_queries(queries), len(groups)),
    }


def _standing_in_rows(scores: Floats, true_column: Ints) -> Standing:
    above, tied = np.empty((2, len(scores)), np.int64)
    step = max(1, BLOCK_VALUES // scores.shape[1])
    for first in range(0, len(scores), step):
        rows = slice(first, first + step)
        true = np.take_along_axis(scores[rows], true_column[rows, None], axis=1)
        above[rows], tied[rows] = _count(scores[rows] > true), _count(scores[rows] == true)
    return Standing(above, tied, tied, scores.shape[1])


def _count(marks: Bools) -> Ints:
    """Of each row. Counting packed bits is several times as fast as summing booleans."""
    counts: Ints = np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int32)
    return counts


def _clip_scores(predictions: Predictions, task: str, queries: Queries) -> ClipScores:
    ranking, saliency = predictions.tasks[task], queries.saliency
    assert saliency is not None and ranking.score is not None
    queries.require("detect highlights in", times=False, durations=True)
    clip = ranking.times[0] / CLIP_SECONDS
    clip_count = (queries.duration / CLIP_SECONDS).astype(int)
    in_video = np.arange(max(1, clip_count.max())) < clip_count[:, None]

    query = np.repeat(query_rows(predictions, task, queries), ranking.lengths)
    is_inside = clip < clip_count[query]
    scores = np.zeros(in_video.shape)
    scores[query[is_inside], clip[is_inside].astype(int)] = ranking.score[is_inside]

    best_score, top_clip = np.full(len(queries), -np.inf), np.full(len(queries), np.inf)
    np.maximum.at(best_score, query, ranking.score)
    is_best = ranking.score == best_score[query]
    np.minimum.at(top_clip, query[is_best], clip[is_best])  # of equal scores the earliest, as in the official evaluator

    ratings, rated_query = np.zeros((*in_video.shape, saliency.scores.shape[1])), owners(saliency.offsets)
    is_inside = saliency.clips < clip_count[rated_query]
    ratings[rated_query[is_inside], saliency.clips[is_inside]] = saliency.scores[is_inside]
    return ClipScores(scores, ratings, in_video, np.where(top_clip < clip_count, top_clip, -1).astype(int))
