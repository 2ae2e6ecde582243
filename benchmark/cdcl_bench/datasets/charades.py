"""Charades-STA: `VIDEO start end##sentence` on each line. Durations come in a file of their own."""

import re

from cdcl_bench.datasets.queries import Query, Rows
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content

_LINE = r"\s*(\S+)\s+(-?\d+\.?\d*)\s+(-?\d+\.?\d*)\s*##(.*)"


def recognises(content: Content) -> bool:
    return any(re.match(_LINE.encode(), line[:200]) for line in content.head.splitlines()[:20])


def read(content: Content) -> Rows:
    rows = []
    for number, line in content.lines():
        if not (found := re.fullmatch(_LINE, line)):
            raise InputError(f"{content.name}, line {number}: must read `VIDEO start end##sentence`.")
        rows.append(Query("", found[4].strip(), found[1], 0.0, ((float(found[2]), float(found[3])),)))
    return Rows(rows, "plain", content.name)
