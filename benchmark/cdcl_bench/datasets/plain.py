"""A table of `video_id,start,end,duration,query` or of `video_id,caption`, as CSV or as a DataFrame."""

from typing import TYPE_CHECKING

from cdcl_bench.datasets.cells import Cells
from cdcl_bench.datasets.column_names import account_for_unread, fields_of, holds_labels
from cdcl_bench.datasets.columns import Rows
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import LINE, column_name, find_header, read_table

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("start", "end", "duration")


def recognises(content: Content) -> bool:
    return find_header(content, holds_labels) is not None


def read(content: Content) -> Rows:
    header = find_header(content, holds_labels)
    assert header is not None
    account_for_unread(header.names, content.name)
    fields = fields_of(header.names)
    texts = [name for field, name in fields.items() if field not in _NUMBERS]
    numbers = [name for field, name in fields.items() if field in _NUMBERS]
    columns = read_table(content, header, texts, numbers).to_pydict()
    return Cells(columns, content.name, lambda row: f"line {columns[LINE][row]}").rows()


def from_frame(frame: "pd.DataFrame") -> Rows:
    source = "the table of annotations"
    names = [column_name(name) for name in frame.columns]
    if not holds_labels(names):
        raise InputError(f"The table of annotations needs video_id, and query or start and end; it has {names}.")
    if repeated := repeats(names):
        raise InputError(f"{source}: has the column {some(repeated)} twice.")
    account_for_unread(names, source)
    cells = frame.astype(object).where(frame.notna(), None)
    columns = {column_name(name): column.tolist() for name, column in cells.items()}
    return Cells(columns, source, lambda row: f"row {row}").rows()
