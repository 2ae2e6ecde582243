"""Read CSV as people save it: any common separator or letter case, empty rows, and a title above the header."""

import csv
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.files.clock import seconds_of
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_quotes import refuse_open_quote

TITLE_LINES = 20
LINE = "#line"  # the column that `read_table` adds
_TIME_COLUMN = re.compile("start|begin|end|stop|duration|length|time")  # whose numbers may be written as 1:02:03.5


class Header(NamedTuple):
    line: int
    offset: int  # of the first row
    separator: str
    names: list[str]


def column_name(name: object) -> str:
    """`Video ID` and `video-id` are `video_id`."""
    return re.sub(r"[\s-]+", "_", str(name).strip().lower())


def find_header(content: Content, fits: Callable[[set[str]], object]) -> Header | None:
    """The first line whose column names fit."""
    offset = 0
    for number, line in enumerate(content.data[: 1 << 16].splitlines(keepends=True)[:TITLE_LINES], 1):
        offset += len(line)
        for separator in ",;\t|":
            cells = next(csv.reader([line.decode(errors="replace")], delimiter=separator, skipinitialspace=True))
            if fits(set(names := list(map(column_name, cells)))):
                return Header(number, offset, separator, names)
    return None


def read_table(content: Content, header: Header, texts: Collection[str], numbers: Collection[str]) -> Any:
    """An Arrow table of those columns that are present, with null for empty cells. Empty rows are left out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from cdcl_bench.files.arrow_numbers import arrow_array

    wanted = [name for name in header.names if name in texts or name in numbers]
    if len(set(wanted)) < len(wanted):
        raise InputError(f"{content.name}, line {header.line}: has the column {max(wanted, key=wanted.count)} twice.")
    raw = _cells(content, header, wanted)
    columns = {LINE: arrow_array(np.arange(len(raw)) + header.line + 1)}
    filled = None
    for name in wanted:
        cells = pc.utf8_trim_whitespace(raw[str(header.names.index(name))])
        given = pc.cast(pc.binary_length(cells), pa.bool_())
        filled = given if filled is None else pc.or_(filled, given)
        cells = pc.if_else(given, cells, pa.nulls(len(cells), pa.string()))
        if name in numbers:
            cells = _numbers(cells, name, content, header)
        columns[name] = cells
    table = pa.table(columns).filter(filled)
    if not len(table):
        raise InputError(f"{content.name}: has a header and no rows.")
    return table


def _cells(content: Content, header: Header, wanted: list[str]) -> Any:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f" \t\r{header.separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    kept = [str(header.names.index(name)) for name in wanted]
    body = pa.py_buffer(content.data)[header.offset :]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body if body.size else b"\n"),
            arrow_csv.ReadOptions(column_names=[*map(str, range(len(header.names)))], use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(kept, pa.string()), include_columns=kept),
        )
    except pa.ArrowInvalid as error:
        content.text()
        check_quotes(content, header)
        if not ragged:
            raise InputError(f"{content.name}: cannot be read as CSV: {str(error)[:200]}") from None
        raise InputError(
            f"{content.name}, line {header.line + ragged[0].number}: has {ragged[0].actual_columns} cells, not "
            f"{len(header.names)}. Give every row all its cells, and quote text that holds the separator."
        ) from None
    check_quotes(content, header, len(table))
    return table


def check_quotes(content: Content, header: Header, rows: int | None = None) -> None:
    """Only a table that has quotes, and fewer rows than lines, is read a second time to look for an open one."""
    data = content.data
    if all(data.find(b'"', *piece) < 0 for piece in content.pieces(header.offset)):
        return
    line_end = b"\n" if data.find(b"\n", header.offset) >= 0 else b"\r"
    blocks = (data[first:stop] for first, stop in content.pieces(header.offset))
    lines = sum(block.count(line_end) for block in blocks) + (data[-1:] != line_end)
    if rows != lines:
        body = data[header.offset :].decode(errors="replace")
        refuse_open_quote(body, header.separator, len(header.names), content.name, header.line + 1)


def _numbers(cells: Any, name: str, content: Content, header: Header) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    from cdcl_bench.files.arrow_numbers import arrow_array

    if header.separator == ";":  # as spreadsheets save it where the decimal mark is a comma
        cells = pc.replace_substring(cells, ",", ".")
    try:
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        spellings = cells.combine_chunks().dictionary_encode()
    is_time = _TIME_COLUMN.search(name)
    values = []
    for text in spellings.dictionary.to_pylist():
        try:
            values.append(seconds_of(text) if is_time else float(text))
        except ValueError:
            line = header.line + 1 + spellings.indices.to_pylist().index(len(values))
            form = "a number of seconds or a time such as 1:02:03.5" if is_time else "a number"
            raise InputError(f"{content.name}, line {line}: {name} must be {form}, not {text[:40]!r}.") from None
    return arrow_array(np.array(values)).take(spellings.indices)
