"""The table of queries that every annotation layout becomes."""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np

from cdcl_bench.arrays import Floats, Ints, offsets_of, owners
from cdcl_bench.errors import InputError, repeats, some

if TYPE_CHECKING:
    import pandas as pd

Span = tuple[float, float]
RawId = int | float | str


class Query(msgspec.Struct, gc=False):
    """One sentence and its labels. Times are in seconds; an empty field is one that the file does not give."""

    id: str
    text: str = ""
    video: str = ""
    duration: float = 0.0
    windows: tuple[Span, ...] = ()
    type: str = ""
    record: bytes = b""  # the JSON that it came from, so that subset files keep the user's other keys
    subset: str = ""


class Rows(NamedTuple):
    """What one file holds. Its queries may still lack ids and durations."""

    queries: list[Query]
    protocol: str
    source: str


def as_id(value: RawId) -> str:
    """Ids are compared as text, so that 7, 7.0 and "7" name one query."""
    if type(value) is int:
        return str(value)
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def as_json_id(name: str) -> int | str:
    """An id as TVR's tools expect it: a number where it is one."""
    return int(name) if name.isdecimal() and len(name) < 19 and str(int(name)) == name else name


class Queries:
    """Queries in file order, with the name of their scoring protocol. Columns are built on first use."""

    def __init__(self, rows: Iterable[Query], protocol: str, source: str, relative: bool = False) -> None:
        self.rows = list(rows)
        self.relative = relative  # whether IoU is computed on fractions of the video
        self.protocol = protocol
        self.source = source
        self.ids = [query.id for query in self.rows]
        if repeated := repeats(self.ids):
            raise InputError(f"{source}: query ids must be unique, but these repeat: {some(repeated)}.")

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Query]:
        return iter(self.rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} queries on {len(self.videos):,} videos from {self.source}>"

    @cached_property
    def texts(self) -> list[str]:
        return [query.text for query in self.rows]

    @cached_property
    def types(self) -> list[str]:
        return [query.type for query in self.rows]

    @cached_property
    def subsets(self) -> list[str]:
        """Each query's subset, where the queries come from a split."""
        return [query.subset for query in self.rows]

    def take(self, rows: Iterable[int]) -> "Queries":
        return Queries([self.rows[row] for row in rows], self.protocol, self.source, self.relative)

    @cached_property
    def questions_digest(self) -> str:
        """SHA-256 of each id with its sentence: what a model is asked, without the answers."""
        pairs = sorted(zip(self.ids, self.texts, strict=True))
        return hashlib.sha256("\0".join(chain.from_iterable(pairs)).encode()).hexdigest()

    @cached_property
    def row_of(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.ids)}

    @cached_property
    def videos(self) -> list[str]:
        """Video ids, in order of first appearance."""
        return list(dict.fromkeys(query.video for query in self.rows))

    @cached_property
    def video_of(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.videos)}

    @cached_property
    def video(self) -> Ints:
        """Each query's index into `videos`."""
        return np.array([self.video_of[query.video] for query in self.rows], np.int32)

    @cached_property
    def video_rank(self) -> Ints:
        """Each query's index among the sorted video ids, which no order of the file changes."""
        return np.argsort(sorted(range(len(self.videos)), key=self.videos.__getitem__))[self.video]

    @cached_property
    def duration(self) -> Floats:
        return np.array([query.duration for query in self.rows], float)

    @cached_property
    def video_durations(self) -> dict[str, float]:
        longest = np.zeros(len(self.videos))
        np.maximum.at(longest, self.video, self.duration)
        return dict(zip(self.videos, longest.tolist(), strict=True))

    @cached_property
    def windows(self) -> Floats:
        """(start, end) of every true window, as released; `window_offsets` cuts them into queries."""
        spans = chain.from_iterable(query.windows for query in self.rows)
        return np.fromiter(chain.from_iterable(spans), float).reshape(-1, 2)

    @cached_property
    def window_offsets(self) -> Ints:
        return offsets_of([len(query.windows) for query in self.rows])

    @property
    def timed(self) -> bool:
        """Whether there are queries, and all have times and a duration."""
        return len(self) > 0 and bool((self.duration > 0).all() and np.diff(self.window_offsets).all())

    @cached_property
    def moments(self) -> tuple[Floats, Ints]:
        """Windows clipped to their video and divided by its duration, with the query of each.

        Windows that are left with no length are not among them.
        """
        query = owners(self.window_offsets)
        points = np.clip(self.windows / self.duration[query, None], 0, 1)
        usable = points[:, 1] > points[:, 0]
        return points[usable], query[usable]

    @cached_property
    def main_moments(self) -> Floats:
        """Each query's longest window, clipped to its video and divided by its duration."""
        query = owners(self.window_offsets)
        start, end = np.clip(self.windows / self.duration[query, None], 0, 1).T
        longest = np.lexsort((start - end, query))[self.window_offsets[:-1]]
        return np.stack([start, np.maximum(start, end)], axis=1)[longest]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content, whatever the order and the spelling of the files."""
        ordered = self.sorted()
        words = [self.protocol, *(f"{q.id}\0{q.video}\0{q.type}\0{q.text}" for q in ordered)]
        digest = hashlib.sha256("\0".join(words).encode())
        for column in (ordered.duration, ordered.window_offsets, ordered.windows):
            digest.update((column + 0.0).astype("<f8").tobytes())  # adding zero turns -0.0 into 0.0
        return digest.hexdigest()

    def sorted(self) -> "Queries":
        """In order of id; whole numbers come in numeric order."""
        ids = sorted(sorted(self.ids), key=len)
        return (
            self if ids == self.ids else Queries([self.rows[self.row_of[i]] for i in ids], self.protocol, self.source)
        )

    def clipped(self) -> "Queries":
        """With every true time moved into its video, and IoU on fractions of it, as work on the CD splits has it."""
        self.require("clip", times=True, durations=True)
        rows = [
            msgspec.structs.replace(
                q, windows=tuple(tuple(min(max(t, 0.0), q.duration) for t in span) for span in q.windows)
            )
            for q in self.rows
        ]
        return Queries(rows, self.protocol, self.source, relative=True)

    def on_videos(self, videos: Iterable[str]) -> "Queries":
        wanted = set(videos)
        return Queries([query for query in self.rows if query.video in wanted], self.protocol, self.source)

    def require(self, purpose: str, *, times: bool, durations: bool = False) -> None:
        """Refuse queries that lack the labels which `purpose` needs."""
        lacking = {
            "video": [query.id for query in self.rows if not query.video],
            "times": [query.id for query in self.rows if not query.windows] if times else [],
            "positive duration": [query.id for query in self.rows if query.duration <= 0] if durations else [],
        }
        for field, ids in lacking.items():
            if ids and len(ids) == len(self):
                fix = " Pass the file of durations with another --annotations." if "duration" in field else ""
                raise InputError(f"{self.source}: has no labels to {purpose}: its queries give no {field}.{fix}")
            if ids:
                raise InputError(f"{self.source}: cannot {purpose}, as these queries give no {field}: {some(ids)}.")

    def table(self) -> "pd.DataFrame":
        """One row for each true window, or for the query if it has none."""
        import pandas as pd

        rows = [
            (q.id, q.video, *span, q.duration, q.type, q.text) for q in self for span in q.windows or [(np.nan, np.nan)]
        ]
        return pd.DataFrame(rows, columns=["query_id", "video_id", "start", "end", "duration", "type", "query"])
