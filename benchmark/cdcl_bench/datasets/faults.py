"""Labels that are faulty, or that no model can get right. They are counted and named, and never dropped."""

from collections import defaultdict

import numpy as np

from cdcl_bench.arrays import owners
from cdcl_bench.datasets.ids import video_key
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import repeats, some

DESCRIPTIONS = {
    "starts_before_video": "a moment that starts before its video",
    "ends_after_video": "a moment that ends after its video",
    "no_length": "a moment with no length inside its video",
    "no_moment": "no moment in the video",
}


def find_faults(queries: Queries) -> dict[str, list[str]]:
    """The ids of the queries that have each kind of fault."""
    query = owners(queries.window_offsets)
    start, end = queries.windows.T
    duration = np.where(queries.duration > 0, queries.duration, np.inf)[query]
    faulty_windows = {
        "starts_before_video": start < 0,
        "ends_after_video": end > duration,
        "no_length": np.minimum(end, duration) <= np.maximum(start, 0),
    }
    faulty = {kind: np.bincount(query[marked], minlength=len(queries)) > 0 for kind, marked in faulty_windows.items()}
    if len(query):  # a file with no window at all withholds its times
        faulty["no_moment"] = queries.without_moment
    return {kind: queries.ids_where(marked) for kind, marked in faulty.items() if marked.any()}


def describe_faults(faults: dict[str, list[str]]) -> list[str]:
    return [
        f"{len(ids):,} {'query has' if len(ids) == 1 else 'queries have'} {DESCRIPTIONS[kind]}: {some(ids)}."
        for kind, ids in faults.items()
    ]


def equal_sentences(queries: Queries) -> list[list[int]]:
    """The rows of each sentence that is asked of several videos, whatever its letter case and spacing."""
    rows_of = defaultdict(list)
    for row, text in enumerate(queries.texts):
        rows_of[" ".join(text.lower().split())].append(row)
    return [
        rows
        for text, rows in rows_of.items()
        if text and len(rows) > 1 and len({queries.video_ids[row] for row in rows}) > 1
    ]


def describe_equal_sentences(queries: Queries) -> str | None:
    groups = equal_sentences(queries)
    if not groups:
        return None
    rows = groups[0]
    videos = some(dict.fromkeys(queries.video_ids[row] for row in rows), 3)
    return (
        f"{sum(map(len, groups)):,} queries have the same sentence as a query on another video, such as "
        f"{queries.texts[rows[0]][:80]!r} on {videos}. No model can tell such duplicates apart, so they tie."
    )


def twin_videos(queries: Queries) -> list[str]:
    """The videos, without extension, that the labels list under two extensions and so count twice."""
    return repeats([video_key(name) for name in queries.videos])
