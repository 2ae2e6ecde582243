"""A table of `video_id,start,end,duration,query` or of `video_id,caption`, as CSV or as a DataFrame."""

from typing import TYPE_CHECKING, Any

from cdcl_bench.datasets.columns import Columns, Query, Rows
from cdcl_bench.datasets.ids import as_id
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import LINE, column_name, find_header, read_table

if TYPE_CHECKING:
    import pandas as pd

TEXTS = ("query", "caption", "sentence")
IDS = ("query_id", "key")  # MSR-VTT's 1k-A list has `key` and `sentence`
NUMBERS = ("start", "end", "duration")


def _fits(names: set[str]) -> bool:
    return "video_id" in names and (not names.isdisjoint(TEXTS) or ({"start", "end"} <= names and "score" not in names))


def recognises(content: Content) -> bool:
    return find_header(content, _fits) is not None


def read(content: Content) -> Rows:
    header = find_header(content, _fits)
    assert header is not None
    table = read_table(content, header, ["video_id", "type", *IDS, *TEXTS], NUMBERS)
    return _rows(table.to_pydict(), content.name, "line")


def from_frame(frame: "pd.DataFrame") -> Rows:
    cells = frame.astype(object).where(frame.notna(), None)
    columns = {column_name(name): column.tolist() for name, column in cells.items()}
    if not _fits(set(columns)):
        raise InputError(
            f"The table of annotations needs video_id, and query or start and end; it has {list(columns)}."
        )
    return _rows(columns | {LINE: list(range(len(frame)))}, "the table of annotations", "row")


def _rows(columns: dict[str, list[Any]], source: str, unit: str) -> Rows:
    """Rows that share a query id are the true windows of one query."""

    def first_of(*names: str) -> list[Any]:
        return next((columns[name] for name in names if name in columns), [None] * len(columns[LINE]))

    texts = first_of(*TEXTS)
    if None in texts and any(texts):  # such as a row of totals
        raise InputError(
            f"{source}, {unit} {columns[LINE][texts.index(None)]}: has no text. Fill it in, or remove the row."
        )
    rows: list[Query] = []
    by_id: dict[str, Query] = {}
    named = map(first_of, (LINE, "video_id", "type", *NUMBERS))
    for key, text, line, video, kind, start, end, duration in zip(first_of(*IDS), texts, *named, strict=True):
        if video is None or (start is None) != (end is None):
            lacking = "video_id" if video is None else "start" if start is None else "end"
            raise InputError(f"{source}, {unit} {line}: has no {lacking}.")
        try:
            windows, seconds = () if start is None else ((float(start), float(end)),), float(duration or 0)
        except (TypeError, ValueError):
            raise InputError(f"{source}, {unit} {line}: start, end and duration must be numbers of seconds.") from None
        query = Query(
            "" if key is None else as_id(key), str(text or ""), as_id(video), seconds, windows, str(kind or "").lower()
        )
        earlier = by_id.setdefault(query.id, query) if query.id else query
        if earlier is not query and windows and (earlier.video, earlier.text) == (query.video, query.text):
            earlier.windows += windows
        else:
            rows.append(query)
    return Rows(Columns.from_queries(rows), "plain", source)
