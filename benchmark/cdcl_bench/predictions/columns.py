"""Predictions as a table with one guess a row: `task, query_id, video_id, start, end, score, rank`."""

from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.queries import as_id
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.csv_table import LINE, column_name
from cdcl_bench.predictions.arrow_numbers import numbers
from cdcl_bench.predictions.ranking import OWN_VIDEO, TASKS, TEXT_VIDEO, TIMED, Predictions, Ranking

ID_COLUMNS = ("task", "query_id", "video_id")
NUMBER_COLUMNS = ("start", "end", "score", "rank")
COLUMNS = (*ID_COLUMNS, *NUMBER_COLUMNS)


def from_table(table: Any, source: str) -> Predictions:
    """Guesses are ordered by `rank`, or else by falling `score`, or else as they stand.

    A row with no `video_id` stands for a query without guesses. Without that column the guesses are in each query's
    own video. Without `task`, it is VR if there are no times, VMR if each query names one video, and otherwise VCMR.
    """
    table = table.rename_columns(list(map(column_name, table.column_names)))
    names = table.column_names
    if repeated := [name for name in repeats(names) if name in COLUMNS]:
        raise InputError(f"{source}: has the column {some(repeated)} twice.")
    if "query_id" not in names or not {"video_id", "start"} & set(names) or ("start" in names) != ("end" in names):
        raise InputError(
            f"{source}: needs the columns query_id, and video_id or start and end; it has {some(names, 10)}."
        )
    if not len(table):
        raise InputError(f"{source}: has no rows.")
    query, ids = _codes(table, "query_id", source)
    video, videos = _codes(table, "video_id", source) if "video_id" in names else (np.zeros_like(query), [OWN_VIDEO])
    whole = cache(partial(_numeric, table, source))

    def values(name: str, rows: slice | Ints) -> Floats:
        """A slice is cut first, as the empty cells of another task would force a copy."""
        return _numeric(table[rows], source, name) if isinstance(rows, slice) else whole(name)[rows]

    tasks = {}
    for task, rows in _task_rows(table, source).items():
        if task in TIMED and "start" not in names:
            raise InputError(f"{source}: {task} needs the columns start and end.")
        read = NUMBER_COLUMNS if task in TIMED else ("score", "rank")
        own = {name: values(name, rows) for name in read if name in names}
        asker, askers, listed, key = (
            (video, videos, query, "video_id") if task == "V2T" else (query, ids, video, "query_id")
        )
        if (blank := asker[rows] < 0).any():
            row = int(np.arange(len(table))[rows][blank.argmax()])
            raise InputError(
                f"{source}, {f'line {table[LINE][row]}' if LINE in names else f'row {row + 1}'}: has no {key}."
            )
        tasks[task] = _ranking(asker[rows], askers, listed[rows], own, f"{source}, {task}")
    if "task" not in names and "VCMR" in tasks and _one_video_each(tasks["VCMR"]):
        tasks = {"VMR": tasks["VCMR"]}
    return Predictions(videos, tasks, source, ids if "V2T" in tasks else [], inferred="task" not in names)


def has_text_video(table: Any, source: str) -> bool:
    tasks = [name for name in table.column_names if column_name(name) == "task"]
    return any(value.upper() in TEXT_VIDEO for name in tasks for value in _codes(table, name, source)[1])


def _task_rows(table: Any, source: str) -> dict[str, Any]:
    if "task" not in table.column_names:
        return {"VCMR" if "start" in table.column_names else "VR": slice(None)}
    codes, names = _codes(table, "task", source)
    names = [name.upper().replace("SVMR", "VMR") for name in names]
    if unknown := set(names) - set(TASKS) | ({"an empty cell"} if codes.min() < 0 else set()):
        raise InputError(f"{source}: `task` must be one of {', '.join(TASKS)}, not {some(sorted(unknown))}.")
    if repeats(names):
        raise InputError(f"{source}: `task` spells one task in two ways. Keep one.")
    found = {task: _rows_of(codes == names.index(task)) for task in TASKS if task in names}
    return {task: rows for task, rows in found.items() if rows is not None}


def _rows_of(marked: Bools) -> slice | Ints | None:
    """A slice where they stand together, which gives views and not copies."""
    first, count = int(marked.argmax()), int(np.count_nonzero(marked))
    if not count:
        return None
    return slice(first, first + count) if marked[first : first + count].all() else np.flatnonzero(marked)


def _one_video_each(ranking: Ranking) -> bool:
    return bool(np.isin(np.flatnonzero(np.diff(ranking.video)) + 1, ranking.offsets).all())


def _codes(table: Any, name: str, source: str) -> tuple[Ints, list[str]]:
    """Each row's index into the column's distinct ids, or -1 where it is empty."""
    column = table[name]
    try:
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode()
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    except pa.ArrowException:
        raise InputError(f"{source}: the column {name} must hold text or whole numbers, not {column.type}.") from None
    codes = numbers(column.indices, -1)
    names = ["" if value is None else as_id(value) for value in column.dictionary.to_pylist()]
    distinct = {value: i for i, value in enumerate(dict.fromkeys(filter(None, names)))}
    if len(distinct) < len(names):
        codes = np.array([*(distinct.get(value, -1) for value in names), -1], np.int32)[codes]
    return codes, list(distinct)


def _numeric(table: Any, source: str, name: str) -> Floats:
    column = table[name]
    if not (pa.types.is_floating(column.type) or (pa.types.is_integer(column.type) and name == "rank")):
        try:
            column = column.cast(pa.float64())
        except pa.ArrowException as error:
            raise InputError(f"{source}: the column {name} must hold numbers: {error}.") from None
    return numbers(column, np.nan)


def _ranking(query: Ints, ids: list[str], video: Ints, values: dict[str, Floats], place: str) -> Ranking:
    ordering = next((name for name in ("rank", "score") if name in values), None)
    key = values["rank"] if ordering == "rank" else -values["score"] if ordering else np.arange(len(query))
    if key.dtype.kind == "f" and (unordered := np.isnan(key) & (video >= 0)).any():
        raise InputError(f"{place}, query {ids[query[unordered.argmax()]]}: a {ordering} is missing or NaN.")
    same = query[1:] == query[:-1]
    firsts = np.flatnonzero(~same) + 1
    if len(firsts) + 1 > len(set(query[[0, *firsts]].tolist())) or (same & ~(key[1:] >= key[:-1])).any():
        order = np.lexsort((key, query))
        query, video, key = query[order], video[order], key[order]
        values = {name: column[order] for name, column in values.items()}
        same = query[1:] == query[:-1]
        firsts = np.flatnonzero(~same) + 1
    if ordering == "rank" and (twice := same & (key[1:] == key[:-1])).any():
        row = twice.argmax()
        raise InputError(f"{place}, query {ids[query[row]]}: has rank {key[row]:g} twice. List each query once.")
    offsets = np.array([0, *firsts, len(query)])
    names = [ids[code] for code in query[offsets[:-1]].tolist()]
    ranking = Ranking(names, offsets, video, values.get("start"), values.get("end"), values.get("score"))
    if video.min() >= 0:
        return ranking
    if (timed := (video < 0) & np.isfinite(ranking.times[1]) & (ranking.times[1] != 0)).any():
        raise InputError(f"{place}, {ranking.place(int(timed.argmax()))}: has times but no video_id.")
    return ranking.take(video >= 0, np.add.reduceat(video >= 0, offsets[:-1], dtype=np.int64))
