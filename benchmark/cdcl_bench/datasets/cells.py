"""Turn the cells of a table with named columns into labels, whether it came as CSV, JSON records or a DataFrame."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from cdcl_bench.datasets.column_names import fields_of
from cdcl_bench.datasets.columns import Columns, Rows, Span
from cdcl_bench.datasets.ids import as_id
from cdcl_bench.errors import InputError
from cdcl_bench.files.clock import seconds_of

Windows = tuple[Span, ...] | None


class Cells:
    """The columns of a table, with None for an empty cell. `place` names a row in messages."""

    def __init__(self, columns: dict[str, list[Any]], source: str, place: Callable[[int], str]) -> None:
        self.columns, self.source, self.place = columns, source, place
        self.fields = fields_of(columns)
        self.count = len(columns[self.fields["video"]])

    def rows(self) -> Rows:
        texts = self._cells("text")
        if any(texts):
            self._refuse_empty(texts, "text. Fill it in, or remove the row")  # such as a row of totals
        videos = self._cells("video")
        self._refuse_empty(videos, self.fields["video"])
        ids = self._converted("id", _id, "text or a number", "")
        videos = self._converted("video", _id, "text or a number", "")
        texts = self._converted("text", _text, "text", "")
        windows = self._windows()
        first_rows = _gather_windows(ids, list(zip(videos, texts, strict=True)), windows)
        columns = Columns.of(
            texts,
            videos,
            ids=ids,
            durations=self._converted("duration", seconds_of, "a number of seconds", 0.0),
            windows=windows,
            types=[str(kind or "").lower() for kind in self._cells("type")],
        )
        if len(first_rows) < len(columns):
            columns = columns.take(np.array(first_rows))
        return Rows(columns, "qvhighlights" if "relevant_windows" in self.fields.values() else "plain", self.source)

    def _windows(self) -> list[Windows]:
        if "windows" in self.fields:
            return self._converted("windows", as_windows, "[start, end] in seconds, or a list of such pairs", None)
        starts = self._converted("start", seconds_of, "a number of seconds", None)
        ends = self._converted("end", seconds_of, "a number of seconds", None)
        # Empty times among filled ones are a table's only way to say that a query has no moment.
        blank: Windows = () if starts.count(None) < self.count else None
        windows: list[Windows] = []
        for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
            if (start is None) != (end is None):
                raise self._error(row, f"has no {self.fields['start' if start is None else 'end']}.")
            windows.append(blank if start is None or end is None else ((start, end),))
        return windows

    def _cells(self, field: str) -> list[Any]:
        return self.columns[self.fields[field]] if field in self.fields else [None] * self.count

    def _converted[T](self, field: str, convert: Callable[[Any], T], form: str, empty: T) -> list[T]:
        values: list[T] = []
        for cell in self._cells(field):
            try:
                values.append(empty if cell is None else convert(cell))
            except TypeError, ValueError, OverflowError, RecursionError, msgspec.DecodeError:
                raise self._error(len(values), f"{self.fields[field]} must be {form}, not {cell!r:.60}.") from None
        return values

    def _refuse_empty(self, cells: list[Any], name: str) -> None:
        for row, cell in enumerate(cells):
            if cell is None:
                raise self._error(row, f"has no {name}.")

    def _error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.source}, {self.place(row)}: {cause}")


def _text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        raise TypeError
    return str(cell)


def _id(cell: Any) -> str:
    return as_id(_text(cell))


def as_windows(cell: Any) -> tuple[Span, ...]:
    """One pair of times or a list of pairs, which a CSV cell holds as JSON."""
    pairs = msgspec.json.decode(cell) if isinstance(cell, str) else cell
    if len(pairs) and np.isscalar(next(iter(pairs))):
        pairs = [pairs]
    if any(isinstance(pair, str | dict) for pair in pairs):
        raise TypeError
    return tuple((seconds_of(start), seconds_of(end)) for start, end in pairs)


def _gather_windows(ids: list[str], questions: list[tuple[str, str]], windows: list[Windows]) -> list[int]:
    """Rows that share an id, video and sentence are the true windows of one query. Returns each query's first row."""
    first_of: dict[str, int] = {}
    first_rows = []
    for row, name in enumerate(ids):
        first = first_of.setdefault(name, row) if name else row
        own = windows[row]
        if first != row and own and questions[first] == questions[row]:
            windows[first] = (*(windows[first] or ()), *own)
        else:
            first_rows.append(row)
    return first_rows
