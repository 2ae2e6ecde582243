"""Charades-STA: `VIDEO start end##sentence` on each line. Durations come in a file of their own."""

import re

import numpy as np

from cdcl_bench.datasets.columns import Columns, Rows
from cdcl_bench.files.content import Content

_LINE = r"\s*(\S+)\s+(-?\d+\.?\d*)\s+(-?\d+\.?\d*)\s*##(.*)"


def recognises(content: Content) -> bool:
    return any(re.match(_LINE.encode(), line[:200]) for line in content.head.splitlines()[:20])


def read(content: Content) -> Rows:
    lines = content.records(_LINE, "##", "VIDEO start end##sentence")
    columns = Columns.of(
        [line[4].strip() for line in lines],
        [line[1] for line in lines],
        windows=np.array([(float(line[2]), float(line[3])) for line in lines]),
    )
    return Rows(columns, "plain", content.name)
