"""Read a well-formed CSV of ids and numbers quickly, a piece at a time, in less memory than the file takes."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from cdcl_bench.files.arrow_numbers import arrow_array, numbers
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import Header, check_quotes

BLOCK_BYTES = 1 << 22  # that one thread parses


class _Numbers:
    """A column that grows in place. Joining its pieces at the end would hold it twice."""

    type = pa.float64()

    def __init__(self) -> None:
        self.values = bytearray()

    def extend(self, piece: Any) -> None:
        for chunk in piece.chunks:
            self.values += numbers(chunk, np.nan).data

    def whole(self) -> Any:
        return arrow_array(np.frombuffer(self.values, np.float64))


class _Ids:
    """Likewise, as indices into a list of texts. An empty cell is the empty text."""

    type = pa.dictionary(pa.int32(), pa.string())

    def __init__(self) -> None:
        self.indices = bytearray()
        self.index_of: dict[str, int] = {}
        self.texts: list[Any] = []  # for each piece, the Arrow array of the texts that it was the first to have

    def extend(self, piece: Any) -> None:
        piece = piece.combine_chunks()
        earlier = len(self.index_of)
        own = [self.index_of.setdefault(text, len(self.index_of)) for text in piece.dictionary.to_pylist()]
        index = np.array(own, np.int32)
        self.indices += index[numbers(piece.indices, -1)].data
        self.texts.append(piece.dictionary.take(arrow_array(np.flatnonzero(index >= earlier))))

    def whole(self) -> Any:
        indices = arrow_array(np.frombuffer(self.indices, np.int32))
        return pa.DictionaryArray.from_arrays(indices, pa.concat_arrays(self.texts))


def _has_empty_cells(column: Any) -> bool:
    if column.type == _Ids.type:
        return "" in column.combine_chunks().dictionary.to_pylist()
    return bool(column.null_count)


def read_clean_table(content: Content, header: Header, ids: Collection[str], numeric: Collection[str]) -> Any:
    """An Arrow table, with `ids` as dictionaries that are not yet trimmed. None unless every row is well formed."""
    wanted = [name for name in header.names if name in ids or name in numeric]
    columns = {name: _Ids() if name in ids else _Numbers() for name in wanted}
    if len(columns) < len(wanted):
        return None
    types = {name: column.type for name, column in columns.items()}
    options = (
        arrow_csv.ReadOptions(column_names=header.names, block_size=BLOCK_BYTES),
        arrow_csv.ParseOptions(delimiter=header.separator),
        arrow_csv.ConvertOptions(column_types=types, include_columns=wanted, null_values=[""]),
    )
    rows = 0
    for first, stop in content.pieces(header.offset):
        try:
            piece = arrow_csv.read_csv(pa.BufferReader(pa.py_buffer(content.data)[first:stop]), *options)
        except pa.ArrowInvalid:
            return None
        if _has_empty_cells(piece[0]):  # perhaps an empty row
            return None
        rows += len(piece)
        for name, column in columns.items():
            column.extend(piece[name])
    if not rows:
        return None
    check_quotes(content, header, rows)
    return pa.table({name: column.whole() for name, column in columns.items()})
