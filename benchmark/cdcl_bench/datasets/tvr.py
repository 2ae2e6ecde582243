"""TVR's layout: one JSON object a line. Subsets of every dataset are written in it too."""

from typing import Any, Literal

import msgspec

from cdcl_bench.datasets.columns import Columns, Query, Rows, Span
from cdcl_bench.datasets.ids import RawId, as_id, as_ids, as_json_id
from cdcl_bench.datasets.json_records import has_labels_beyond
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import loads, read_records

ANNOTATORS = 4  # from this many spans on, TVR's evaluator takes them for DiDeMo's annotators
_ANY = msgspec.json.Decoder()


class _Line(msgspec.Struct, gc=False):
    desc_id: RawId
    desc: str | None = None
    vid_name: RawId | None = None
    duration: float | None = None
    ts: tuple[float | Span, ...] | None = None
    type: str | None = None
    relevant_windows: tuple[Span, ...] | None = None
    protocol: Literal["tvr", "qvhighlights", "plain"] = "tvr"


def recognises(content: Content) -> bool:
    if not content.head.startswith((b"{", b"[")) or b'"predictions"' in content.head:
        return False
    return b'"desc_id"' in content.head and not has_labels_beyond(content, _Line.__struct_fields__)


def read(content: Content) -> Rows:
    records, lines = read_records(content, _Line)
    types = [line.type for line in lines]
    spelling = {kind: (kind or "").strip().lower() for kind in set(types)}
    columns = Columns.of(
        [line.desc or "" for line in lines],
        as_ids(["" if line.vid_name is None else line.vid_name for line in lines]),
        ids=[as_id(line.desc_id) for line in lines],
        durations=[line.duration or 0.0 for line in lines],
        windows=[line.relevant_windows or _windows(line, content.name) for line in lines],
        types=[spelling[kind] for kind in types],
        records=records,
    )
    return Rows(columns, lines[0].protocol, content.name)


def _windows(line: _Line, source: str) -> Any:
    times = line.ts
    if not times:
        return line.relevant_windows if times is None else ()
    if len(times) == 2 and type(times[0]) is type(times[1]) is float:
        return (times,)
    if len(times) >= ANNOTATORS and all(isinstance(span, tuple) for span in times):
        return times
    raise InputError(
        f"{source}, query {line.desc_id}: `ts` must be [start, end], or {ANNOTATORS} or more such pairs, "
        "one per annotator."
    )


def lines(queries: Queries) -> bytes:
    """The queries as a file that TVR's training code and `read` both accept."""
    return b"".join(line_of_each(queries))


def line_of_each(queries: Queries) -> list[bytes]:
    encode = msgspec.json.Encoder().encode
    return [encode(_record(query, queries.protocol)) + b"\n" for query in queries]


def _record(query: Query, protocol: str) -> dict[str, Any]:
    record: dict[str, Any] = loads(query.record, _ANY) if query.record else {}
    record["desc_id"] = as_json_id(query.id)
    record["desc"] = query.text
    record["vid_name"] = query.video
    record["duration"] = query.duration
    if query.windows:
        record["ts"] = query.windows if protocol == "tvr" and len(query.windows) > 1 else query.windows[0]
    elif query.without_moment and not query.record:
        record["ts"] = []
    if query.type:
        record["type"] = query.type
    if protocol != "tvr":
        record["protocol"] = protocol
        if len(query.windows) > 1:
            record["relevant_windows"] = query.windows
    return record
