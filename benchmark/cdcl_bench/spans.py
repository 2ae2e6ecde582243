"""Spans of time."""

import numpy as np

from cdcl_bench.arrays import Floats


def temporal_iou(start: Floats, end: Floats, other_start: Floats, other_end: Floats) -> Floats:
    """The intersection of two spans over their union. It is 0 where they are apart or either has no length."""
    intersection = np.minimum(end, other_end) - np.maximum(start, other_start)
    union = np.maximum(end, other_end) - np.minimum(start, other_start)
    with np.errstate(all="ignore"):
        ratio: Floats = np.fmax(np.maximum(intersection, 0) / union, 0)  # fmax turns 0/0 into 0
    return ratio
