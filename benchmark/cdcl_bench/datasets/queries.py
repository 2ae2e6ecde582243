"""The table of queries that every annotation layout becomes."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints, owners
from cdcl_bench.datasets.columns import Columns, pick
from cdcl_bench.datasets.columns import Query as Query
from cdcl_bench.datasets.saliency import Saliency, read_saliency
from cdcl_bench.errors import InputError, repeats, some

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_QUERIES = 1024  # hashed at a time, so that no copy of all the text is made


class Queries:
    """Queries in file order, held as columns, with the name of their scoring protocol.

    The table never changes. Iterating over it yields copies of its rows, which is slow for a large one.
    """

    def __init__(
        self,
        rows: Columns | Iterable[Query],
        protocol: str,
        source: str,
        relative: bool = False,
        video_index: Mapping[str, int] | None = None,
    ) -> None:
        self.columns = rows if isinstance(rows, Columns) else Columns.from_queries(rows)
        self.protocol = protocol
        self.source = source
        self.relative = relative  # whether IoU is computed on fractions of the video
        self.video_index = video_index or {}  # the number of each video, if a `video2dur_idx.json` was given

        self.ids = self.columns.ids
        self.texts = self.columns.texts
        self.video_ids = self.columns.video_ids
        self.duration = self.columns.duration
        self.windows = self.columns.windows
        self.window_offsets = self.columns.window_offsets
        self.without_moment = self.columns.without_moment
        self.types = self.columns.types
        self.subsets = self.columns.subsets
        if repeated := repeats(self.ids):
            raise InputError(f"{source}: query ids must be unique, but these repeat: {some(repeated)}.")

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Query]:
        return iter(self.columns)

    def __repr__(self) -> str:
        return f"<{len(self):,} queries on {len(self.videos):,} videos from {self.source}>"

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def videos(self) -> list[str]:
        """Video ids, in order of first appearance."""
        return list(dict.fromkeys(self.video_ids))

    @cached_property
    def video_of(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.videos)}

    @cached_property
    def video(self) -> Ints:
        """Each query's index into `videos`."""
        return np.fromiter(map(self.video_of.__getitem__, self.video_ids), np.int32, len(self))

    @cached_property
    def sorted_videos(self) -> list[str]:
        return sorted(self.videos)

    @cached_property
    def video_rank(self) -> Ints:
        """Each query's index into `sorted_videos`, which no order of the file changes."""
        return np.argsort([self.video_of[name] for name in self.sorted_videos])[self.video]

    @cached_property
    def video_durations(self) -> dict[str, float]:
        longest = np.zeros(len(self.videos))
        np.maximum.at(longest, self.video, self.duration)
        return dict(zip(self.videos, longest.tolist(), strict=True))

    @property
    def has_windows(self) -> Bools:
        return np.diff(self.window_offsets) > 0

    @property
    def timed(self) -> bool:
        """Whether there are queries, and all have times and a duration."""
        return len(self) > 0 and bool((self.duration > 0).all() and self.has_windows.all())

    @cached_property
    def moments(self) -> tuple[Floats, Ints]:
        """Windows clipped to their video and divided by its duration, with the query of each.

        Windows that are left with no length are not among them.
        """
        points, query = self._relative_windows()
        usable = points[:, 1] > points[:, 0]
        return points[usable], query[usable]

    @cached_property
    def main_moments(self) -> Floats:
        """Each query's longest window, clipped to its video and divided by its duration."""
        points, query = self._relative_windows()
        start, end = points.T
        longest = np.lexsort((start - end, query))[self.window_offsets[:-1]]
        moments: Floats = np.stack([start, np.maximum(start, end)], axis=1)
        return moments[longest]

    def _relative_windows(self) -> tuple[Floats, Ints]:
        query = owners(self.window_offsets)
        return np.clip(self.windows / self.duration[query, None], 0, 1), query

    @cached_property
    def saliency(self) -> Saliency | None:
        """The labels of highlight detection, or None if the annotations have none."""
        return read_saliency(self.columns, self.source)

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content, whatever the order and the spelling of the files."""
        return self.digests_of([self.id_order])[0]

    def digests_of(self, selections: Iterable[Ints]) -> list[str]:
        """The digest that each selection of rows, given in order of id, would have as a table of its own."""
        words = list(map("\0".join, zip(self.ids, self.video_ids, self.types, self.texts, strict=True)))
        digests = []
        for rows in selections:
            digest = hashlib.sha256(self.protocol.encode())
            for first in range(0, len(rows), _BLOCK_QUERIES):
                digest.update("\0".join(["", *pick(words, rows[first : first + _BLOCK_QUERIES].tolist())]).encode())
            windows, offsets = self.columns.windows_of(rows)
            for column in (self.duration[rows], offsets, windows):
                digest.update((column + 0.0).astype("<f8").tobytes())  # adding zero turns -0.0 into 0.0
            digests.append(digest.hexdigest())
        return digests

    @cached_property
    def questions_digest(self) -> str:
        """SHA-256 of each id with its sentence: what a model is asked, without the answers."""
        pairs = sorted(zip(self.ids, self.texts, strict=True))
        return hashlib.sha256("\0".join(map("\0".join, pairs)).encode()).hexdigest()

    def take(self, rows: Iterable[int] | Ints) -> "Queries":
        """The queries with these row numbers, in this order."""
        numbers = rows if isinstance(rows, np.ndarray) else np.fromiter(rows, np.int64)
        return Queries(self.columns.take(numbers), self.protocol, self.source, self.relative, self.video_index)

    @cached_property
    def id_order(self) -> Ints:
        """The rows in order of id; whole numbers come in numeric order."""
        by_spelling = np.array(sorted(range(len(self)), key=self.ids.__getitem__), np.int64)
        length = np.fromiter(map(len, self.ids), np.int64, len(self))
        return by_spelling[np.argsort(length[by_spelling], kind="stable")]

    def sorted(self) -> "Queries":
        """In order of id."""
        return self if (np.diff(self.id_order) > 0).all() else self.take(self.id_order)

    def on_videos(self, videos: Iterable[str]) -> "Queries":
        wanted = set(videos)
        is_wanted = np.array([name in wanted for name in self.videos], bool)
        return self.take(np.flatnonzero(is_wanted[self.video]))

    def with_moments(self) -> "Queries":
        """Without the queries that are labelled as having no moment. If that is all of them, all stay."""
        if self.without_moment.all() or not self.without_moment.any():
            return self
        return self.take(np.flatnonzero(~self.without_moment))

    def clipped(self) -> "Queries":
        """With every true time moved into its video, and IoU on fractions of it, as work on the CD splits has it."""
        self.with_moments().require("clip", times=True, durations=True)
        windows = np.clip(self.windows, 0.0, self.duration[owners(self.window_offsets), None])
        return Queries(replace(self.columns, windows=windows), self.protocol, self.source, True, self.video_index)

    def paragraphs(self) -> "Queries":
        """One query a video, under the video's id: its sentences joined in their order."""
        sentences: dict[str, list[str]] = {video: [] for video in self.videos}
        for video, text in zip(self.video_ids, self.texts, strict=True):
            sentences[video].append(text)
        first_rows = np.unique(self.video, return_index=True)[1]
        columns = Columns.of(
            [" ".join(own) for own in sentences.values()],
            self.videos,
            ids=self.videos,
            durations=list(self.video_durations.values()),
            subsets=pick(self.subsets, first_rows.tolist()),
        )
        return Queries(columns, "plain", self.source, video_index=self.video_index)

    def ids_where(self, marked: Bools) -> list[str]:
        return pick(self.ids, np.flatnonzero(marked).tolist())

    def require(self, purpose: str, *, times: bool, durations: bool = False) -> None:
        """Refuse queries that lack the labels which `purpose` needs."""
        lacking = {"video": self.video == self.video_of.get("", -1)}
        if times:
            lacking["times"] = ~self.has_windows
        if durations:
            lacking["positive duration"] = self.duration <= 0
        for field, marked in lacking.items():
            ids = self.ids_where(marked)
            if ids and len(ids) == len(self):
                fix = " Pass the file of durations with another --annotations." if "duration" in field else ""
                raise InputError(f"{self.source}: has no labels to {purpose}: its queries give no {field}.{fix}")
            if ids:
                raise InputError(f"{self.source}: cannot {purpose}, as these queries give no {field}: {some(ids)}.")

    def table(self) -> "pd.DataFrame":
        """One row for each true window, or for the query if it has none."""
        import pandas as pd

        query = np.repeat(np.arange(len(self)), np.maximum(np.diff(self.window_offsets), 1))
        spans = np.full((len(query), 2), np.nan)
        spans[self.has_windows[query]] = self.windows
        rows = query.tolist()
        return pd.DataFrame(
            {
                "query_id": pick(self.ids, rows),
                "video_id": pick(self.video_ids, rows),
                "start": spans[:, 0],
                "end": spans[:, 1],
                "duration": self.duration[query],
                "type": pick(self.types, rows),
                "query": pick(self.texts, rows),
            }
        )
