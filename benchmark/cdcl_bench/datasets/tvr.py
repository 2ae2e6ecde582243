"""TVR's layout: one JSON object a line. Subsets of every dataset are written in it too."""

from contextlib import suppress
from itertools import chain, pairwise
from typing import Any, Literal

import msgspec
import numpy as np

from cdcl_bench.datasets.columns import Columns, Rows, Span
from cdcl_bench.datasets.ids import RawId, as_ids, as_json_id
from cdcl_bench.datasets.json_records import has_labels_beyond
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_each, read_records

ANNOTATORS = 4  # from this many spans on, TVR's evaluator takes them for DiDeMo's annotators
_BLOCK_QUERIES = 256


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
        ids=as_ids([line.desc_id for line in lines]),
        durations=[line.duration or 0.0 for line in lines],
        windows=_windows_of_each(lines, content.name),
        types=[spelling[kind] for kind in types],
        records=records,
    )
    return Rows(columns, lines[0].protocol, content.name)


def _windows_of_each(lines: list[_Line], source: str) -> Any:
    """An array where every query has one span, which is the usual case and much quicker."""
    spans = [line.ts or () for line in lines if not line.relevant_windows]
    if len(spans) == len(lines) and set(map(len, spans)) == {2}:
        with suppress(TypeError, ValueError):  # two pairs in place of two times
            return np.fromiter(chain.from_iterable(spans), float).reshape(-1, 2)
    return [line.relevant_windows or _windows(line, source) for line in lines]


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
    return as_file(line_of_each(queries))


def as_file(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])


def line_of_each(queries: Queries) -> list[bytes]:
    """In blocks, whose records stay in the processor's cache from being decoded to being encoded."""
    encode = msgspec.json.Encoder().encode
    encoded: list[bytes] = []
    for first in range(0, len(queries), _BLOCK_QUERIES):
        encoded += map(encode, _records(queries, slice(first, first + _BLOCK_QUERIES)))
    return encoded


def _records(queries: Queries, rows: slice) -> list[dict[str, Any]]:
    """Each query's own JSON, with its labels set under TVR's keys."""
    records = decode_each([text or b"{}" for text in queries.columns.records[rows]], dict[str, Any])
    labels: dict[str, list[Any]] = {
        "desc_id": list(map(as_json_id, queries.ids[rows])),
        "desc": queries.texts[rows],
        "vid_name": queries.video_ids[rows],
        "duration": queries.duration[rows].tolist(),
    }
    for key, column in labels.items():
        for record, value in zip(records, column, strict=True):
            record[key] = value

    offsets = queries.window_offsets[rows.start : rows.stop + 1]
    spans = queries.windows[offsets[0] : offsets[-1]].tolist()
    bounds = pairwise((offsets - offsets[0]).tolist())
    is_tvr = queries.protocol == "tvr"
    kinds, absent = queries.types[rows], queries.without_moment[rows].tolist()
    for record, (first, last), kind, without_moment in zip(records, bounds, kinds, absent, strict=True):
        several = last - first > 1
        if last > first:
            record["ts"] = spans[first:last] if several and is_tvr else spans[first]
        elif without_moment and "relevant_windows" not in record:
            record["ts"] = []
        if kind:
            record["type"] = kind
        if not is_tvr:
            record["protocol"] = queries.protocol
            if several:
                record["relevant_windows"] = spans[first:last]
    return records
