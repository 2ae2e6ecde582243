"""Seconds to clip indices and back, and the best recall that a decoder on that grid can reach."""

from collections import Counter

import numpy as np

from cdcl_baselines.models.settings import MomentSettings
from cdcl_bench.arrays import Floats, Ints, offsets_of, owners, ranges
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.overlap import deciding_iou
from cdcl_bench.tasks import IOUS

SLACK = 1e-6  # so that 0.3 / 0.1 is three clips


def clip_count(seconds: Floats, settings: MomentSettings) -> Ints:
    """The number of clips that begin before these times."""
    assert settings.clip_seconds
    return np.ceil(seconds / settings.clip_seconds - SLACK).astype(np.int64)


def clips_in_use(durations: Floats, settings: MomentSettings) -> Ints:
    """The most clips that a model reads of videos with these durations."""
    return np.clip(clip_count(durations, settings), 1, settings.most_clips)


def to_clips(windows: Floats, counts: Ints, settings: MomentSettings) -> Ints:
    """(windows, 2) first and last clips. The released XML and ReLoCLNet label the clip after the moment as its end."""
    assert settings.clip_seconds
    first = np.clip(np.floor(windows[:, 0] / settings.clip_seconds + SLACK).astype(np.int64), 0, counts - 1)
    after = clip_count(windows[:, 1], settings)
    last = np.clip(after - 1 if settings.ends == "inclusive" else after, first, counts - 1)
    return np.stack([first, last], axis=1)


def to_seconds(first: Ints, last: Ints, duration: Floats, settings: MomentSettings) -> tuple[Floats, Floats]:
    assert settings.clip_seconds
    after = np.maximum(last if settings.ends == "reloclnet" else last + 1, first + 1)
    return first * settings.clip_seconds, np.minimum(after * settings.clip_seconds, duration)


def training_windows(queries: Queries) -> tuple[Floats, Ints]:
    """The windows to learn from, and offsets that cut them into queries.

    Under TVR's protocol several windows are annotators' views of one moment, so the most frequent stands for them.
    """
    if queries.protocol != "tvr" or len(queries.windows) == len(queries):
        return queries.windows, queries.window_offsets
    agreed = [Counter(query.windows).most_common(1)[0][0] for query in queries]
    return np.array(agreed, float), offsets_of(np.ones(len(queries), int))


def moment_lengths(queries: Queries, settings: MomentSettings) -> list[int]:
    """How many of the moments have one clip, two clips, and so on."""
    windows, offsets = training_windows(queries)
    durations = queries.duration[owners(offsets)]
    counts = clips_in_use(np.where(durations > 0, durations, windows[:, 1] + 1), settings)
    first, last = to_clips(windows, counts, settings).T
    return [int(count) for count in np.bincount(last - first)]


def reachable_recall(queries: Queries, settings: MomentSettings) -> dict[str, float]:
    """VMR R1 of the best allowed span of each query. From any start, the best end is next to a true one."""
    owner = owners(queries.window_offsets)
    counts = clips_in_use(queries.duration[owner], settings)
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
