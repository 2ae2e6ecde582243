"""MSVD: a map from each video to its captions, each a string or a list of words."""

import re

from cdcl_bench.datasets.queries import Query, Rows
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_map


def recognises(content: Content) -> bool:
    return bool(re.match(rb'\{\s*"[^"]+"\s*:\s*\[[\s\[]*"', content.head))


def read(content: Content) -> Rows:
    rows = [
        Query("", caption if isinstance(caption, str) else " ".join(caption), video)
        for video, captions in decode_map(content, list[str | list[str]]).items()
        for caption in captions
    ]
    return Rows(rows, "plain", content.name)
