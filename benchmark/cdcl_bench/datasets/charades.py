"""Charades-STA: `VIDEO start end##sentence` on each line. Durations come in a file of their own."""

import re

from cdcl_bench.datasets.queries import Query, Rows
from cdcl_bench.files.content import Content

_LINE = r"\s*(\S+)\s+(-?\d+\.?\d*)\s+(-?\d+\.?\d*)\s*##(.*)"


def recognises(content: Content) -> bool:
    return any(re.match(_LINE.encode(), line[:200]) for line in content.head.splitlines()[:20])


def read(content: Content) -> Rows:
    lines = content.records(_LINE, "##", "VIDEO start end##sentence")
    rows = [Query("", line[4].strip(), line[1], 0.0, ((float(line[2]), float(line[3])),)) for line in lines]
    return Rows(rows, "plain", content.name)
