"""The table of `columns`, stored as CSV."""

from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import find_header, read_clean_table, read_table
from cdcl_bench.predictions.columns import ID_COLUMNS, NUMBER_COLUMNS, from_table
from cdcl_bench.predictions.ranking import Predictions


def _fits(names: set[str]) -> bool:
    return "query_id" in names and not names.isdisjoint({"video_id", "start"}) and not {"duration", "query"} <= names


def recognises(content: Content) -> bool:
    return find_header(content, _fits) is not None


def read(content: Content, depth: int | None, scores: bool) -> Predictions:
    header = find_header(content, _fits)
    assert header is not None
    asked = (content, header, ID_COLUMNS, NUMBER_COLUMNS)
    return from_table(read_clean_table(*asked) or read_table(*asked), content.name).first(depth)
