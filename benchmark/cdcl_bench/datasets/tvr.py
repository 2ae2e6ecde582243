"""TVR's layout: one JSON object a line. Subsets of every dataset are written in it too."""

from typing import Any, Literal

import msgspec

from cdcl_bench.datasets.queries import Queries, Query, RawId, Rows, Span, as_id, as_json_id
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_records, loads

ANNOTATORS = 4  # from this many spans on, TVR's evaluator takes them for DiDeMo's annotators
_ANY = msgspec.json.Decoder()


class _Line(msgspec.Struct, gc=False):
    desc_id: RawId
    desc: str | None = None
    vid_name: RawId | None = None
    duration: float | None = None
    ts: tuple[float | Span, ...] | None = None
    type: str | None = None
    relevant_windows: tuple[Span, ...] = ()
    protocol: Literal["tvr", "qvhighlights", "plain"] = "tvr"


def recognises(content: Content) -> bool:
    return b'"desc_id"' in content.head and b'"predictions"' not in content.head


def read(content: Content) -> Rows:
    records = decode_records(content, _Line)
    rows = [
        Query(
            as_id(line.desc_id),
            line.desc or "",
            "" if line.vid_name is None else as_id(line.vid_name),
            line.duration or 0.0,
            line.relevant_windows or _windows(line.ts, place),
            (line.type or "").strip().lower(),
            text,
        )
        for place, text, line in records
    ]
    return Rows(rows, records[0][2].protocol, content.name)


def _windows(times: Any, place: str) -> Any:
    if not times:
        return ()
    if len(times) == 2 and type(times[0]) is type(times[1]) is float:
        return (times,)
    if len(times) >= ANNOTATORS and all(isinstance(span, tuple) for span in times):
        return times
    raise InputError(f"{place}: `ts` must be [start, end], or {ANNOTATORS} or more such pairs, one per annotator.")


def lines(queries: Queries) -> bytes:
    """The queries as a file that TVR's training code and `read` both accept."""
    return b"".join([msgspec.json.encode(_record(query, queries.protocol)) + b"\n" for query in queries])


def _record(query: Query, protocol: str) -> dict[str, Any]:
    record: dict[str, Any] = loads(query.record, _ANY) if query.record else {}
    record.update(desc_id=as_json_id(query.id), desc=query.text, vid_name=query.video, duration=query.duration)
    if query.windows:
        record["ts"] = query.windows if protocol == "tvr" and len(query.windows) > 1 else query.windows[0]
    if query.type:
        record["type"] = query.type
    if protocol != "tvr":
        record["protocol"] = protocol
        if len(query.windows) > 1:
            record["relevant_windows"] = query.windows
    return record
