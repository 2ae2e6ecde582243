"""LSMDC: a clip id, four times that retrieval does not use, and the sentence, separated by tabs."""

import csv
import re

from cdcl_bench.datasets.columns import Columns, Rows
from cdcl_bench.files.content import Content

_TIME = r"\d+\.\d+\.\d+\.\d+"
_LINE = rf'("?)([^\t,;"]+)"?([\t,;])(?: *"?{_TIME}"? *\3){{4}}(.*)'


def recognises(content: Content) -> bool:
    return any(re.match(_LINE.encode(), line[:300]) for line in content.head.splitlines()[:20])


def read(content: Content) -> Rows:
    """As released, quotes are part of the sentence. In a copy that a spreadsheet saved, they enclose it."""
    texts, clips = [], []
    for line in content.records(_LINE, _TIME, "clip, four times, sentence"):
        quoted, clip, separator, text = line.groups()
        if (quoted or separator != "\t") and text.startswith('"'):
            text = next(csv.reader([text], delimiter=separator))[0]
        texts.append(text.strip())
        clips.append(clip.strip())
    return Rows(Columns.of(texts, clips), "plain", content.name)
