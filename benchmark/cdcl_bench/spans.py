"""Spans of time."""

import numpy as np

from cdcl_bench.arrays import Floats


def temporal_iou(
    start: Floats | float, end: Floats | float, other_start: Floats, other_end: Floats, *, summed_union: bool = False
) -> Floats:
    """The intersection of two spans over their union. It is 0 where they are apart or either has no length.

    Official evaluators take the union either from its ends or as the summed lengths less the intersection. The two
    differ only in rounding, but rounding decides a span that lies exactly on a threshold.
    """
    intersection = np.maximum(np.minimum(end, other_end) - np.maximum(start, other_start), 0)
    if summed_union:
        union = (end - start) + (other_end - other_start) - intersection
    else:
        union = np.maximum(end, other_end) - np.minimum(start, other_start)
    with np.errstate(all="ignore"):
        ratio: Floats = np.fmax(intersection / union, 0)  # fmax turns 0/0 into 0
    return ratio
