"""Turn many JSON lists of numeric rows into columns without making a Python object per number."""

import re
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow import csv

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.errors import InputError
from cdcl_bench.files.arrow_numbers import numbers
from cdcl_bench.files.json_text import FAULTS, cause_of, loads
from cdcl_bench.predictions.json_outline import JsonText
from cdcl_bench.predictions.json_to_csv import Lines, lines_of

_NULLS = ["null", " null", "  null"]
_EMPTY = re.compile(rb"\[\s*\]")


class _Row(msgspec.Struct, array_like=True, gc=False):
    """Further items are skipped. The fourth is a score only where it is a number."""

    a: float | None
    b: float | None = None
    c: float | None = None
    d: object = None


_ROWS = msgspec.json.Decoder(list[_Row | float], strict=False)


def parse_lists(lists: Sequence[JsonText], names: Sequence[str], width: int) -> tuple[Ints, list[Floats]]:
    """The length of each list, and the first `width` columns of all rows. What a row lacks is NaN.

    A bare number is a row of one.
    """
    filled = [not _EMPTY.match(raw) for raw in lists]
    parsed = _as_csv([raw for raw, keep in zip(lists, filled, strict=True) if keep], width) if any(filled) else None
    if parsed is None:
        return _one_by_one(lists, names, width)
    counts = np.zeros(len(lists), np.int64)
    counts[filled] = parsed[0]
    return counts, parsed[1]


def _as_csv(lists: Sequence[JsonText], width: int) -> tuple[Ints, list[Floats]] | None:
    """The fast way, for rows that begin with numbers; None for anything else."""
    lines = lines_of(lists)
    if lines is None:
        return None
    table = _first_columns(lines, width)
    if table is None and (evened := lines.with_rest_as_one_field(after=width)):
        table = _first_columns(evened, width)
    if table is None:
        return None
    columns = [_finite_or_nan(numbers(column, np.nan)) for column in table.columns]
    return lines.counts, columns + [np.full(len(table), np.nan) for _ in range(len(columns), width)]


def _first_columns(lines: Lines, width: int) -> Any:
    """An Arrow table, or None if the rows differ in width or one of these columns holds anything but numbers."""
    names = ["before the row", *map(str, range(lines.first_width))]
    types = dict.fromkeys(names[1 : width + 1], pa.float64())
    try:
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(lines.text)),
            csv.ReadOptions(use_threads=False, block_size=len(lines.text) + 1, column_names=names),
            csv.ParseOptions(quote_char=False),
            csv.ConvertOptions(column_types=types, null_values=_NULLS, include_columns=list(types)),
            memory_pool=pa.system_memory_pool(),  # reuses its pages from block to block, which is a fifth faster
        )
    except pa.ArrowInvalid:
        return None


def _finite_or_nan(values: Floats) -> Floats:
    """Python writes Infinity, which JSON lacks. Like NaN, it is read as a missing value."""
    is_infinite = np.isinf(values)
    return np.where(is_infinite, np.nan, values) if is_infinite.any() else values


def _one_by_one(lists: Sequence[JsonText], names: Sequence[str], width: int) -> tuple[Ints, list[Floats]]:
    counts = []
    rows: list[_Row] = []
    for name, raw in zip(names, lists, strict=True):
        try:
            decoded = loads(bytes(raw), _ROWS)
        except FAULTS as error:
            raise InputError(
                f"query {name}: predictions must be a list of rows of numbers: {cause_of(error)}"
            ) from None
        counts.append(len(decoded))
        rows += [_Row(row) if isinstance(row, float) else row for row in decoded]
    columns: list[Floats] = [np.array(list(map(attrgetter(field), rows)), float) for field in "abc"[:width]]
    if width > 3:
        columns.append(np.array([row.d if isinstance(row.d, float | int) else None for row in rows], float))
    return np.array(counts, np.int64), columns
