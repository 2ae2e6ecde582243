"""Predictions as a table with one prediction a row: `task, query_id, video_id, start, end, score, rank`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.ids import as_id
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.arrow_numbers import numbers
from cdcl_bench.files.csv_table import LINE, column_name
from cdcl_bench.predictions import answers
from cdcl_bench.predictions.fields import numeric_names, roles_of, unused_names
from cdcl_bench.predictions.ordering import ordered_lists
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions, Ranking
from cdcl_bench.tasks import TASKS, VCMR, VMR, VR, Task

ID_ROLES = ("task", "query_id", "video_id")
NUMBER_ROLES = ("start", "end", "score", "rank")
SAMPLED_ROWS = 20

Rows = slice | Ints


def is_ranked_table(roles: dict[str, str]) -> bool:
    """Or else each row is one query's whole answer, or names its query by video and sentence."""
    return "query_id" in roles and "answer" not in roles


def from_table(table: Any, source: str) -> Predictions:
    """From an Arrow table with all its columns."""
    table = table.rename_columns([column_name(name) for name in table.column_names])
    return from_columns(table, table.column_names, lambda name: table[name][:SAMPLED_ROWS].to_pylist(), source)


def from_columns(
    table: Any, names: Sequence[str], first_cells: Callable[[str], Iterable[object]], source: str
) -> Predictions:
    """From an Arrow table that holds those of a file's columns, `names`, which have a role."""
    roles = roles_of(names, source)
    if not len(table):
        raise InputError(f"{source}: has no rows.")
    if not is_ranked_table(roles) and {"answer", "start"} & roles.keys():
        return answers.from_records(table.to_pylist(), source)
    if "query_id" not in roles or not {"video_id", "start"} & roles.keys() or ("start" in roles) != ("end" in roles):
        raise InputError(
            f"{source}: needs the columns query_id, and video_id or start and end; it has {some(names, 10)}."
        )
    columns = {role: table[name] for role, name in roles.items() if role in ID_ROLES + NUMBER_ROLES}
    lines = {LINE: table[LINE]} if LINE in table.column_names else {}
    predictions = _predictions(pa.table(columns | lines), source)
    unused = unused_names(names, roles)
    if not unused:
        return predictions
    _refuse_doubtful_columns(numeric_names(unused, first_cells), roles, predictions)
    return predictions.with_finding("unused columns", f"these columns are not used: {some(unused, 10)}.")


def _refuse_doubtful_columns(numeric: list[str], roles: dict[str, str], predictions: Predictions) -> None:
    """Numbers under a name that we do not know could be the times or the order that the table seems to lack."""
    if not numeric:
        return
    if not {"start", "task"} & roles.keys():
        raise InputError(
            f"{predictions.source}: has no start and end, but numbers in {some(numeric)}. If they are times, name the "
            "columns start and end. If the file ranks videos only, add a column task that says VR."
        )
    has_lists = any(ranking.lengths.max() > 1 for ranking in predictions.tasks.values())
    if has_lists and not {"rank", "score"} & roles.keys():
        raise InputError(
            f"{predictions.source}: has no score or rank, but numbers in {some(numeric)}. If they order the "
            "predictions, name the column score (highest first) or rank (lowest first). Otherwise remove it."
        )


def _predictions(table: Any, source: str) -> Predictions:
    """Without `video_id`, predictions are in each query's own video. Without `task` and times, they answer VR."""
    names = table.column_names
    query, query_ids = _codes(table, "query_id", source)
    video, videos = _codes(table, "video_id", source) if "video_id" in names else (np.zeros_like(query), [OWN_VIDEO])
    whole_column = cache(partial(_numeric, table, source))

    def values(name: str, rows: Rows) -> Floats:
        """A slice is cut first, as the empty cells of another task would force a copy."""
        return _numeric(table[rows], source, name) if isinstance(rows, slice) else whole_column(name)[rows]

    tasks = {}
    for task, rows in _task_rows(table, source):
        if task.timed and "start" not in names:
            raise InputError(f"{source}: {task.name} needs the columns start and end.")
        if task.searches_gallery and "video_id" not in names:
            raise InputError(f"{source}: {task.name} needs the column video_id.")
        own = {
            name: values(name, rows) for name in (NUMBER_ROLES if task.timed else ("score", "rank")) if name in names
        }
        if task.ranks == "texts":
            asker, asker_ids, listed, key = video[rows], videos, query[rows], "video_id"
        else:
            asker, asker_ids, listed, key = query[rows], query_ids, video[rows], "query_id"
        if (asker < 0).any():
            raise InputError(f"{source}, {_place(table, rows, int(asker.argmin()))}: has no {key}.")
        tasks[task.name] = ordered_lists(asker, asker_ids, listed, own, f"{source}, {task.name}")
    texts = query_ids if any(TASKS[task].ranks == "texts" for task in tasks) else []
    predictions = Predictions(videos, tasks, source, texts)
    return _with_unstated_task(predictions) if "task" not in names and VCMR.name in tasks else predictions


def _with_unstated_task(predictions: Predictions) -> Predictions:
    ranking = predictions.tasks[VCMR.name]
    return replace(predictions, tasks={(VMR if _one_video_each(ranking) else VCMR).name: ranking}, task_unstated=True)


def _one_video_each(ranking: Ranking) -> bool:
    return not (ranking.continues_list() & (ranking.video[1:] != ranking.video[:-1])).any()


def _place(table: Any, rows: Rows, nth: int) -> str:
    row = int(np.arange(len(table))[rows][nth])
    return f"line {table[LINE][row]}" if LINE in table.column_names else f"row {row + 1}"


def _task_rows(table: Any, source: str) -> list[tuple[Task, Rows]]:
    if "task" not in table.column_names:
        if "video_id" not in table.column_names:
            return [(VMR, slice(None))]
        return [(VCMR if "start" in table.column_names else VR, slice(None))]
    codes, names = _codes(table, "task", source)
    names = [name.upper().replace("SVMR", VMR.name) for name in names]
    unknown = sorted(set(names) - set(TASKS))
    if unknown or codes.min() < 0:
        raise InputError(f"{source}: `task` must be one of {', '.join(TASKS)}, not {some(unknown) or 'an empty cell'}.")
    if repeats(names):
        raise InputError(f"{source}: `task` spells one task in two ways. Keep one.")
    marks = {name: codes == names.index(name) for name in TASKS if name in names}
    return [(TASKS[name], _rows_of(marked)) for name, marked in marks.items() if marked.any()]


def _rows_of(marked: Bools) -> Rows:
    """A slice where they stand together, which gives views and not copies."""
    first, count = int(marked.argmax()), int(np.count_nonzero(marked))
    return slice(first, first + count) if marked[first : first + count].all() else np.flatnonzero(marked)


def _codes(table: Any, name: str, source: str) -> tuple[Ints, list[str]]:
    """Each row's index into the column's distinct ids, or -1 where it is empty."""
    column = table[name]
    try:
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode()
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    except MemoryError:  # Arrow's is an ArrowException too
        raise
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
        except MemoryError:
            raise
        except pa.ArrowException as error:
            raise InputError(f"{source}: the column {name} must hold numbers: {error}.") from None
    return numbers(column, np.nan)
