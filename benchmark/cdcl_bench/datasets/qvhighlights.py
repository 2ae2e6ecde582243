"""QVHighlights: one JSON object a line, with one or more true windows a query."""

import msgspec

from cdcl_bench.datasets.columns import Columns, Rows, Span
from cdcl_bench.datasets.ids import RawId, as_ids
from cdcl_bench.datasets.json_records import has_labels_beyond
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import read_records


class _Line(msgspec.Struct, gc=False):
    qid: RawId
    query: str = ""
    vid: RawId = ""
    duration: float = 0.0
    relevant_windows: tuple[Span, ...] | None = None


def recognises(content: Content) -> bool:
    if not content.head.startswith((b"{", b"[")) or b'"pred_relevant_windows"' in content.head:
        return False
    return b'"qid"' in content.head and not has_labels_beyond(content, _Line.__struct_fields__)


def read(content: Content) -> Rows:
    records, lines = read_records(content, _Line)
    columns = Columns.of(
        [line.query for line in lines],
        as_ids([line.vid for line in lines]),
        ids=as_ids([line.qid for line in lines]),
        durations=[line.duration for line in lines],
        windows=[line.relevant_windows for line in lines],
        records=records,
    )
    return Rows(columns, "qvhighlights", content.name)
