"""Decode a large JSON file around its long lists of numbers, which a faster parser then reads."""

import re

import msgspec

from cdcl_bench.files.content import Bytes, Content
from cdcl_bench.files.json_text import FAULTS, decode, loads

JsonText = msgspec.Raw | memoryview
LARGE = 16 << 20  # bytes, below which it is quicker to decode a file whole


def decode_outline[T](content: Content, kind: type[T], key: bytes) -> tuple[T, list[memoryview]]:
    """The file with `[N]` in place of the Nth list under `key`, and those lists. See `listed_text`.

    Merely skipping the lists would take the JSON decoder a third as long as parsing them takes.
    """
    if len(content.data) >= LARGE:
        outline, lists = _set_lists_aside(content.data, key)
        try:
            return loads(outline, msgspec.json.Decoder(kind, strict=False)), lists
        except FAULTS:
            pass  # rows with text in them, or a fault that must be named by its place in the whole file
    return decode(content, kind), []


def listed_text(value: msgspec.Raw, lists: list[memoryview]) -> JsonText:
    """The text that stood under the key where `decode_outline` has this value."""
    text = bytes(value) if lists else b""
    return lists[int(text[1:-1])] if text[:1] == b"[" else value


def _set_lists_aside(data: Bytes, key: bytes) -> tuple[bytes, list[memoryview]]:
    """A list of numbers ends at the last `]` before any text, or before the end of its object.

    For any other list that is wrong, and the outline is then not valid JSON.
    """
    next_list, view = re.compile(rb'"%s"\s*:\s*(?=\[)' % key).search, memoryview(data)
    pieces, lists, end = [], list[memoryview](), 0
    while found := next_list(data, end):
        start = found.end()
        object_end = data.find(b"}", start)
        next_text = data.find(b'"', start, object_end)
        list_end = data.rfind(b"]", start, object_end if next_text < 0 else next_text) + 1
        if not list_end:
            return b"", []
        pieces.append(b"%s[%d]" % (data[end:start], len(lists)))
        lists.append(view[start:list_end])
        end = list_end
    return b"".join([*pieces, data[end:]]), lists
