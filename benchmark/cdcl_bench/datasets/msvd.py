"""MSVD: a map from each video to its captions, each a string or a list of words."""

import re

from cdcl_bench.datasets.columns import Columns, Rows
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_map


def recognises(content: Content) -> bool:
    return bool(re.match(rb'\{\s*"[^"]+"\s*:\s*\[[\s\[]*"', content.head))


def read(content: Content) -> Rows:
    texts: list[str] = []
    videos: list[str] = []
    for video, captions in decode_map(content, list[str | list[str]]).items():
        texts += [caption if isinstance(caption, str) else " ".join(caption) for caption in captions]
        videos += [video] * len(captions)
    return Rows(Columns.of(texts, videos), "plain", content.name)
