"""Check a prediction file against its published JSON Schema.

A validator takes minutes for the millions of rows of a full file. The schemas judge only the types in a row, so it is
given one example of each shape instead.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode, loads
from cdcl_bench.files.schemas import check_schema
from cdcl_bench.predictions import ranked_json, tvr_json
from cdcl_bench.predictions.reading import LAYOUTS

SCHEMA_OF_LAYOUT = {tvr_json: "predictions", ranked_json: "ranked_lists"}


def check_against_schema(content: Content) -> None:
    """The file must be one that was read without an error. Layouts that have no schema pass."""
    layout = next(layout for layout in LAYOUTS.values() if layout.recognises(content))
    if layout in SCHEMA_OF_LAYOUT:
        examples = {key: _thinned(raw) for key, raw in decode(content, dict[str, msgspec.Raw]).items()}
        check_schema(Content(content.name, msgspec.json.encode(examples)), SCHEMA_OF_LAYOUT[layout])


def _thinned(raw: msgspec.Raw) -> Any:
    """A top-level value. A task's entries are decoded one at a time, so that they are never all in memory."""
    if bytes(memoryview(raw)[:1]) != b"[":
        return raw
    entries = map(msgspec.json.decode, loads(raw, msgspec.json.Decoder(list[msgspec.Raw])))
    return _examples(map(_thinned_entry, entries))


def _thinned_entry(entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    return {key: _examples(value) if isinstance(value, list) else value for key, value in entry.items()}


def _examples(values: Iterable[Any]) -> list[Any]:
    return list({_shape(value): value for value in values}.values())


def _shape(value: Any) -> object:
    if isinstance(value, list):
        return tuple(map(type, value))
    if isinstance(value, dict):
        return tuple((key, _shapes(item)) for key, item in value.items())
    return type(value)


def _shapes(value: Any) -> object:
    return frozenset(map(_shape, value)) if isinstance(value, list) else type(value)
