"""QVHighlights: one JSON object a line, with one or more true windows a query."""

import msgspec

from cdcl_bench.datasets.queries import Query, RawId, Rows, Span, as_id
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_records


class _Line(msgspec.Struct, gc=False):
    qid: RawId
    query: str = ""
    vid: RawId = ""
    duration: float = 0.0
    relevant_windows: tuple[Span, ...] | None = None


def recognises(content: Content) -> bool:
    return b'"qid"' in content.head and b'"pred_relevant_windows"' not in content.head


def read(content: Content) -> Rows:
    rows = [
        Query(as_id(line.qid), line.query, as_id(line.vid), line.duration, line.relevant_windows or (), record=text)
        for _, text, line in decode_records(content, _Line)
    ]
    return Rows(rows, "qvhighlights", content.name)
