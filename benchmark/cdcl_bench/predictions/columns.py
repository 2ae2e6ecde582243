"""Predictions as a table with one guess a row: `task, query_id, video_id, start, end, score, rank`."""

from typing import Any

import numpy as np
import pyarrow as pa

from cdcl_bench.arrays import Floats, Ints, offsets_of, owners, positions
from cdcl_bench.datasets.queries import as_id
from cdcl_bench.errors import InputError, some
from cdcl_bench.predictions.arrow_numbers import numbers
from cdcl_bench.predictions.ranking import TASKS, Predictions, Ranking

ID_COLUMNS = ("task", "query_id", "video_id")
COLUMNS = (*ID_COLUMNS, "start", "end", "score", "rank")


def from_table(table: Any, source: str) -> Predictions:
    """Guesses are ordered by `rank`, or else by falling `score`, or else as they stand.

    A row with no `video_id` stands for a query without guesses.
    """
    table = table.rename_columns([name.strip().lower() for name in table.column_names])
    if repeated := [name for name in COLUMNS if table.column_names.count(name) > 1]:
        raise InputError(f"{source}: has the column {some(repeated)} twice.")
    if missing := [name for name in ID_COLUMNS if name not in table.column_names]:
        raise InputError(f"{source}: lacks the column {some(missing)}; it has {some(table.column_names, 10)}.")
    (task, task_names), (query, ids), (video, videos) = (_codes(table, name, source) for name in ID_COLUMNS)
    values = {name: _numeric(table, name, source) for name in COLUMNS[3:] if name in table.column_names}
    task_names = [name.upper().replace("SVMR", "VMR") for name in task_names]
    if unknown := set(task_names) - set(TASKS):
        raise InputError(f"{source}: `task` must be one of {', '.join(TASKS)}, not {some(sorted(unknown))}.")
    if len(set(task_names)) < len(task_names):
        raise InputError(f"{source}: `task` spells one task in two ways. Keep one.")
    tasks = {}
    for name in TASKS:
        rows: Any = np.flatnonzero(task == task_names.index(name)) if name in task_names else []
        if len(rows):
            if name != "VR" and not {"start", "end"} <= values.keys():
                raise InputError(f"{source}: {name} needs the columns start and end.")
            if rows[-1] - rows[0] + 1 == len(rows):
                rows = slice(rows[0], rows[-1] + 1)  # a view, not a copy
            own = {key: column[rows] for key, column in values.items() if name != "VR" or key not in ("start", "end")}
            tasks[name] = _ranking(query[rows], ids, video[rows], own, f"{source}, {name}")
    return Predictions(videos, tasks, source)


def _codes(table: Any, name: str, source: str) -> tuple[Ints, list[str]]:
    """Each row's index into the column's distinct ids, or -1 where a row names no video."""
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
    if name != "video_id" and codes.min(initial=0) < 0:
        raise InputError(f"{source}, row {codes.argmin() + 1}: has no {name}.")
    return codes, list(distinct)


def _numeric(table: Any, name: str, source: str) -> Floats:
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


def to_table(predictions: Predictions) -> Any:
    """The Arrow table that `from_table` reads back."""
    parts = []
    for task, ranking in predictions.tasks.items():
        counts = np.diff(ranking.offsets)
        offsets = offsets_of(np.maximum(counts, 1))
        query = owners(offsets)
        real = counts[query] > 0
        rows = pa.array(np.cumsum(real) - 1, mask=~real)
        columns = {
            "task": pa.DictionaryArray.from_arrays(np.zeros(len(query), np.int32), [task]),
            "query_id": pa.DictionaryArray.from_arrays(query, pa.array(ranking.query_ids, pa.string())),
            "video_id": pa.DictionaryArray.from_arrays(
                pa.array(ranking.video, pa.int32()).take(rows), pa.array(predictions.videos, pa.string())
            ),
        }
        for name, column in zip(("start", "end", "score"), (*ranking.times, ranking.score), strict=True):
            columns[name] = pa.nulls(len(query), "f8") if column is None else pa.array(column.astype(float)).take(rows)
        parts.append(pa.table(columns | {"rank": (positions(offsets) + 1).astype(np.int32)}))
    return pa.concat_tables(parts).unify_dictionaries()
