"""Seconds to clip indices and back, and the best recall that a decoder on that grid can reach."""

import numpy as np

from cdcl_baselines.moment.settings import MomentSettings
from cdcl_bench.arrays import Floats, Ints, owners, ranges
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.overlap import deciding_iou
from cdcl_bench.measures.recall import IOUS

SLACK = 1e-6  # so that 0.3 / 0.1 is three clips


def clip_count(seconds: Floats, settings: MomentSettings) -> Ints:
    """The clips that begin before these times."""
    assert settings.clip_seconds
    return np.ceil(seconds / settings.clip_seconds - SLACK).astype(np.int64)


def to_clips(windows: Floats, counts: Ints, settings: MomentSettings) -> Ints:
    """(windows, 2) labels. Both releases label the clip after the moment as its end."""
    assert settings.clip_seconds
    first = np.clip(np.floor(windows[:, 0] / settings.clip_seconds + SLACK).astype(np.int64), 0, counts - 1)
    last = np.clip(clip_count(windows[:, 1], settings) - (settings.ends == "inclusive"), first, counts - 1)
    return np.stack([first, last], axis=1)


def to_seconds(first: Ints, last: Ints, duration: Floats, settings: MomentSettings) -> tuple[Floats, Floats]:
    assert settings.clip_seconds
    after = np.maximum(last + (settings.ends != "reloclnet"), first + 1)
    return first * settings.clip_seconds, np.minimum(after * settings.clip_seconds, duration)


def reachable_recall(queries: Queries, settings: MomentSettings) -> dict[str, float]:
    """VMR R1 of the best allowed span of each query. From any start, the best end is next to a true one."""
    owner = owners(queries.window_offsets)
    counts = np.maximum(clip_count(queries.duration[owner], settings), 1)
    counts = np.minimum(counts, settings.positions) if settings.cut else counts
    window = np.repeat(np.arange(len(counts)), counts)
    first, query, final = ranges(np.zeros_like(counts), counts), owner[window], counts[window] - 1
    lowest = first + np.minimum(settings.min_offset, final)
    highest = final if settings.max_offset is None else np.minimum(final, first + settings.max_offset)
    best = np.zeros(len(queries))
    for step in (-2, -1, 0):
        last = np.clip(clip_count(queries.windows[:, 1], settings)[window] + step, lowest, highest)
        overlap = deciding_iou(queries, query, *to_seconds(first, last, queries.duration[query], settings))[0]
        np.maximum.at(best, query, np.where(lowest <= highest, overlap, 0))
    return {f"R1@{threshold}": 100 * float(np.mean(best >= threshold - 1e-7)) for threshold in IOUS}
