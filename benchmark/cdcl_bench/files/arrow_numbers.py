"""Between Arrow columns and NumPy arrays. Arrow's own ways import pandas, which takes longer than a whole `score`."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def numbers(column: Any, missing: float) -> NDArray[Any]:
    """A numeric column's values, with `missing` for nulls; a view where there are none."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    kind = "f" if pa.types.is_floating(column.type) else "i" if pa.types.is_signed_integer(column.type) else "u"
    validity, data = column.buffers()
    rows = slice(column.offset, column.offset + len(column))
    values = np.frombuffer(data or b"", f"{kind}{column.type.byte_width}", rows.stop)[rows]
    if not column.null_count:
        return values
    return np.where(np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows], values, missing)


def arrow_array(values: NDArray[Any]) -> Any:
    """A view of these numbers."""
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])
