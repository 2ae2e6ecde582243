"""Put each query's predictions in order, and say where their order and their scores disagree."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.errors import InputError, some
from cdcl_bench.findings import Finding, counted
from cdcl_bench.predictions.ranking import Ranking
from cdcl_bench.tasks import Task


def ordered_lists(query: Ints, ids: list[str], video: Ints, values: dict[str, Floats], place: str) -> Ranking:
    """Rows go by rising `rank`, or else by falling `score`, or else as they stand.

    `query` is each row's index into `ids`. A row with no video, or with no times, stands for an empty list.
    """
    is_empty = video < 0
    if "start" in values:
        is_empty |= np.isnan(values["start"]) & np.isnan(values["end"])
    ordering, key = _sort_key(values, len(query))
    if key.dtype.kind == "f" and (unordered := np.isnan(key) & ~is_empty).any():
        raise InputError(f"{place}, query {ids[query[unordered.argmax()]]}: a {ordering} is missing or NaN.")

    file_row = None
    if not _is_in_order(query, key):
        file_row = np.lexsort((key, query))
        query, video, key, is_empty = query[file_row], video[file_row], key[file_row], is_empty[file_row]
        values = {name: column[file_row] for name, column in values.items()}
    same_query = query[1:] == query[:-1]
    if ordering == "rank" and (twice := same_query & (key[1:] == key[:-1])).any():
        row = twice.argmax()
        raise InputError(f"{place}, query {ids[query[row]]}: has rank {key[row]:g} twice. List each query once.")

    offsets = np.concatenate([[0], np.flatnonzero(~same_query) + 1, [len(query)]])
    names = [ids[code] for code in query[offsets[:-1]].tolist()]
    start, end, score = values.get("start"), values.get("end"), values.get("score")
    ranking = Ranking(names, offsets, video, start, end, score, by_score=ordering == "score")
    if ordering != "rank":
        _refuse_repeated_lists(ranking, file_row, place)
    if not is_empty.any():
        return ranking
    if end is not None and (timed := (video < 0) & np.isfinite(end) & (end != 0)).any():
        raise InputError(f"{place}, {ranking.place(int(timed.argmax()))}: has times but no video_id.")
    return ranking.where(~is_empty)


def by_falling_score(ranking: Ranking) -> Ranking:
    assert ranking.score is not None
    query = np.repeat(np.arange(len(ranking.query_ids)), ranking.lengths)
    if not _is_in_order(query, -ranking.score):
        ranking = ranking.take(np.lexsort((-ranking.score, query)), ranking.lengths)
    return replace(ranking, by_score=True)


def doubts_about_order(ranking: Ranking, task: Task, has_ties: bool, place: str) -> list[Finding]:
    """Where going by the scores would give other figures than going by the order of the lists."""
    if ranking.score is None:
        return []
    findings = []
    rising = ranking.queries_at(np.flatnonzero(ranking.continues_list() & (ranking.score[1:] > ranking.score[:-1])))
    if rising:
        text = (
            f"the scores rise along {counted(len(rising), 'list', 'lists')} ({some(rising, 3)}). Recall goes by the "
            "order of each list, as in the official evaluators. If the scores are meant to rank, sort by them."
        )
        findings.append(Finding(f"{task.name} rising scores", f"{place}: {text}"))

    first = ranking.offsets[:-1][ranking.lengths > 1]
    is_tied = ranking.score[first] == ranking.score[first + 1]
    if task.searches_gallery:
        is_tied &= ranking.video[first] != ranking.video[first + 1]
        matters = not has_ties
    else:  # in one video, spans with rounded scores tie now and then, and every layout settles that alike
        matters = ranking.by_score and 2 * int(is_tied.sum()) >= len(first)
    if matters and is_tied.any():
        text = (
            f"the first two scores are tied in {counted(int(is_tied.sum()), 'list', 'lists')}. "
            "The order in the file settles such ties, as in the official evaluators."
        )
        findings.append(Finding(f"{task.name} settled ties", f"{place}: {text}"))
    return findings


def _sort_key(values: dict[str, Floats], count: int) -> tuple[str | None, Floats]:
    """The column that orders the rows, and values that rise along each list."""
    for name in ("rank", "score"):
        if name in values and np.isnan(values[name]).all():
            del values[name]  # an empty column is none
    if "rank" in values:
        return "rank", values["rank"]
    if "score" in values:
        return "score", -values["score"]
    return None, np.arange(count, dtype=float)


def _is_in_order(query: Ints, key: Floats) -> bool:
    """Whether each query's rows stand together, with the key never falling."""
    same_query = query[1:] == query[:-1]
    later_queries = query[1:][~same_query]
    stand_together = len(np.unique(np.append(later_queries, query[:1]))) == len(later_queries) + 1
    return stand_together and not (same_query & ~(key[1:] >= key[:-1])).any()


def _refuse_repeated_lists(ranking: Ranking, file_row: Ints | None, place: str) -> None:
    """A file that was appended to twice holds every row of a query again, which pushes its hits down the list.

    Real lists often repeat some of their rows, and may be padded with copies of their only one.
    """
    columns = [column for column in (ranking.video, ranking.start, ranking.end, ranking.score) if column is not None]
    firsts = ranking.offsets[:-1]
    equals_first = np.logical_and.reduce([column == np.repeat(column[firsts], ranking.lengths) for column in columns])
    for query in np.flatnonzero(np.add.reduceat(equals_first, firsts, dtype=np.int64) > 1).tolist():
        rows = slice(*ranking.offsets[query : query + 2])
        copies = Counter(zip(*(column[rows].tolist() for column in columns), strict=True))
        is_scattered = file_row is not None and np.ptp(file_row[rows]) >= ranking.lengths[query]
        if min(copies.values()) > 1 and (len(copies) > 1 or is_scattered):
            raise InputError(
                f"{place}, query {ranking.query_ids[query]}: all its rows repeat, as if the file had been appended to "
                "twice. Remove the repeats or, if they are meant, add a column rank."
            )
