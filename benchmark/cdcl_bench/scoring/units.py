"""Notice guesses whose times are not in seconds, and name the likely unit."""

import numpy as np

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.guesses import Guesses
from cdcl_bench.measures.overlap import deciding_iou

SAMPLE = 5000
CLIP_SECONDS = (1.5, 2.0)
FRAME_RATES = (2, 3, 5, 25, 30)
MANY = 50  # queries, from which on the range of the times is evidence by itself


def unit_warning(queries: Queries, guesses: Guesses) -> str | None:
    """Times are suspect if their range does not fit the videos, or if another unit fits the labels far better."""
    rows = np.arange(0, len(guesses.query), len(guesses.query) // SAMPLE + 1)
    query, start, end = guesses.query[rows], guesses.start[rows], guesses.end[rows]
    duration = queries.duration[query]
    if not len(rows) or duration.min() <= 0:
        return None
    if 0 < end.max() <= 1.05 and np.median(duration) > 3:
        return "no guess ends after 1 s; the times look like fractions of the video (0..1). Multiply by the duration."
    if np.mean(end > 2 * duration) > 0.5:
        return "most guesses end far beyond their video; the times look like frames or milliseconds. Use seconds."
    if (start % 1).any() or (end % 1).any():
        return None

    def fit(scale: float) -> float:
        return float(deciding_iou(queries, query, start * scale, end * scale)[0].mean())

    as_given = fit(1)
    varied = min(len(set(query.tolist())), len(set(end.tolist())) * 2) >= MANY
    for seconds in CLIP_SECONDS:
        ends = (end - 1) * seconds / duration
        if ends.max() <= 1 and (fit(seconds) > 1.3 * as_given + 0.1 or (varied and np.mean(ends > 0.9) > 0.01)):
            return f"the times look like indices of clips of about {seconds:g} s. Multiply by the clip length."
    if np.mean(end > 1.1 * duration) > 0.25 or any(fit(1 / rate) > 2 * as_given + 0.3 for rate in FRAME_RATES):
        return "the times are whole numbers too large for the videos; they look like frames. Divide by the frame rate."
    return None
