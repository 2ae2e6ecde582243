"""Labels as columns with one entry a query, and the operations that keep the columns in step."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from operator import itemgetter
from typing import NamedTuple

import msgspec
import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints, offsets_of, ranges

Span = tuple[float, float]


class Query(msgspec.Struct, gc=False):
    """A copy of one sentence and its labels. Times are in seconds; an empty field is one that is not given."""

    id: str
    text: str = ""
    video: str = ""
    duration: float = 0.0
    windows: tuple[Span, ...] = ()
    type: str = ""
    record: bytes = b""
    subset: str = ""
    without_moment: bool = False


@dataclass(frozen=True, eq=False)
class Columns:
    ids: list[str]
    texts: list[str]
    video_ids: list[str]
    duration: Floats  # 0 where it is not given
    windows: Floats  # (start, end) of every true window, as released
    window_offsets: Ints  # cuts `windows` into queries
    without_moment: Bools  # the labels say that the video holds no moment for this query
    types: list[str]
    subsets: list[str]
    records: list[bytes]  # the JSON that each query came from, so that subset files keep the user's other keys

    @classmethod
    def of(
        cls,
        texts: list[str],
        video_ids: list[str],
        *,
        ids: list[str] | None = None,
        durations: Sequence[float] | None = None,
        windows: Sequence[Sequence[Span] | None] | Floats | None = None,
        types: list[str] | None = None,
        subsets: list[str] | None = None,
        records: list[bytes] | None = None,
    ) -> Columns:
        """From the columns that a file has.

        A query's `windows` are None if they are not given, and empty if it has none. An array holds one for each query.
        """
        count = len(texts)
        spans, counts = _flattened([None] * count if windows is None else windows)
        return cls(
            ids=ids or [""] * count,
            texts=texts,
            video_ids=video_ids,
            duration=np.array(durations, float) if durations else np.zeros(count),
            windows=spans,
            window_offsets=offsets_of(np.maximum(counts, 0)),
            without_moment=counts == 0,
            types=types or [""] * count,
            subsets=subsets or [""] * count,
            records=records or [b""] * count,
        )

    @classmethod
    def from_queries(cls, queries: Iterable[Query]) -> Columns:
        rows = list(queries)
        return cls.of(
            [query.text for query in rows],
            [query.video for query in rows],
            ids=[query.id for query in rows],
            durations=[query.duration for query in rows],
            windows=[query.windows if query.windows or query.without_moment else None for query in rows],
            types=[query.type for query in rows],
            subsets=[query.subset for query in rows],
            records=[query.record for query in rows],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Columns]) -> Columns:
        if len(parts) <= 1:
            return parts[0] if parts else cls.of([], [])
        return cls(
            ids=_joined(part.ids for part in parts),
            texts=_joined(part.texts for part in parts),
            video_ids=_joined(part.video_ids for part in parts),
            duration=np.concatenate([part.duration for part in parts]),
            windows=np.concatenate([part.windows for part in parts]),
            window_offsets=offsets_of(np.concatenate([np.diff(part.window_offsets) for part in parts])),
            without_moment=np.concatenate([part.without_moment for part in parts]),
            types=_joined(part.types for part in parts),
            subsets=_joined(part.subsets for part in parts),
            records=_joined(part.records for part in parts),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator[Query]:
        return map(
            Query,
            self.ids,
            self.texts,
            self.video_ids,
            self.duration.tolist(),
            self.windows_by_query(),
            self.types,
            self.records,
            self.subsets,
            self.without_moment.tolist(),
            strict=True,
        )

    def windows_by_query(self) -> list[tuple[Span, ...]]:
        spans = tuple(zip(*self.windows.T.tolist(), strict=True))
        return [spans[first:last] for first, last in pairwise(self.window_offsets.tolist())]

    def windows_of(self, rows: Ints) -> tuple[Floats, Ints]:
        """The windows of these queries, and the offsets that cut them."""
        counts = np.diff(self.window_offsets)[rows]
        return self.windows[ranges(self.window_offsets[:-1][rows], counts)], offsets_of(counts)

    def take(self, rows: Ints) -> Columns:
        windows, window_offsets = self.windows_of(rows)
        numbers = rows.tolist()
        return Columns(
            ids=pick(self.ids, numbers),
            texts=pick(self.texts, numbers),
            video_ids=pick(self.video_ids, numbers),
            duration=self.duration[rows],
            windows=windows,
            window_offsets=window_offsets,
            without_moment=self.without_moment[rows],
            types=pick(self.types, numbers),
            subsets=pick(self.subsets, numbers),
            records=pick(self.records, numbers),
        )


class Rows(NamedTuple):
    """What one annotation file holds. Its queries may still lack ids and durations."""

    columns: Columns
    protocol: str
    source: str


def pick[T](column: Sequence[T], rows: list[int]) -> list[T]:
    """`itemgetter` is twice as fast as a loop, but gives a tuple only for two rows or more."""
    return list(itemgetter(*rows)(column)) if len(rows) > 1 else [column[row] for row in rows]


def _flattened(windows: Sequence[Sequence[Span] | None] | Floats) -> tuple[Floats, Ints]:
    """All the windows, and how many each query has, or -1 where they are not given."""
    if isinstance(windows, np.ndarray):
        return windows.reshape(-1, 2), np.ones(len(windows), np.int64)
    counts = np.array([-1 if spans is None else len(spans) for spans in windows], np.int64)
    times = chain.from_iterable(chain.from_iterable(filter(None, windows)))
    return np.fromiter(times, float).reshape(-1, 2), counts


def _joined[T](columns: Iterable[list[T]]) -> list[T]:
    return list(chain.from_iterable(columns))
