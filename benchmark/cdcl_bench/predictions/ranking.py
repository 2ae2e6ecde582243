"""The ranked table that every prediction layout becomes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cdcl_bench.arrays import Bools, Floats, Ints, offsets_of, owners, positions, ranges
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.predictions.provenance import Provenance

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
TIMED, TEXT_VIDEO = ("VCMR", "VMR"), ("T2V", "V2T")
TASKS = (*TIMED, "VR", *TEXT_VIDEO)
OWN_VIDEO = "(the query's own video)"  # stands in where a VMR file names none
DEPTH = 100  # guesses that count for each query


@dataclass(frozen=True)
class Ranking:
    """One task's guesses, best first; `offsets` cuts them into queries.

    Only VCMR and VMR have times. In V2T the queries are videos, and the guesses texts.
    """

    query_ids: list[str]
    offsets: Ints
    video: Ints  # index into `Predictions.candidates`
    start: Floats | None = None
    end: Floats | None = None
    score: Floats | None = None

    @property
    def times(self) -> tuple[Floats, Floats]:
        """Start and end, which are zero where there are none."""
        zeros = np.broadcast_to(0.0, len(self.video))
        return zeros if self.start is None else self.start, zeros if self.end is None else self.end

    def take(self, rows: Ints | Bools, counts: Ints) -> "Ranking":
        """Keep these rows, of which each query has `counts`."""
        start, end, score = (None if column is None else column[rows] for column in (self.start, self.end, self.score))
        return Ranking(self.query_ids, offsets_of(counts), self.video[rows], start, end, score)

    def first(self, depth: int | None) -> "Ranking":
        counts = np.diff(self.offsets)
        if depth is None or counts.max(initial=0) <= depth:
            return self
        counts = np.minimum(counts, depth)
        return self.take(ranges(self.offsets[:-1], counts), counts)

    def place(self, row: int) -> str:
        query = int(np.searchsorted(self.offsets, row, "right")) - 1
        return f"query {self.query_ids[query]}, guess {row - self.offsets[query] + 1}"


def concatenated(parts: Iterable[Ranking]) -> Ranking:
    """The rankings of different queries, as one. Each is copied as it comes, so that they are never held twice."""
    ids: list[str] = []
    grown, types = defaultdict[str, bytearray](bytearray), dict[str, Any]()
    for part in parts:
        ids += part.query_ids
        columns = {name: getattr(part, name) for name in ("video", "start", "end", "score")}
        for name, column in (columns | {"counts": np.diff(part.offsets)}).items():
            if column is not None:
                grown[name] += np.ascontiguousarray(column, types.setdefault(name, column.dtype)).data
    whole = {name: np.frombuffer(data, types[name]) for name, data in grown.items()}
    return Ranking(ids, offsets_of(whole.pop("counts")), **whole)


@dataclass(frozen=True)
class Predictions:
    """A submission: a ranking for each of its tasks."""

    videos: list[str]
    tasks: dict[str, Ranking]
    source: str = "predictions"
    texts: list[str] = field(default_factory=list)
    inferred: bool = False  # the file did not name its task
    provenance: Provenance | None = None

    def __post_init__(self) -> None:
        if not any(ranking.query_ids for ranking in self.tasks.values()):
            raise InputError(f"{self.source}: holds no predictions for any task ({', '.join(TASKS)}).")
        if self.text_video and not set(self.tasks) <= set(TEXT_VIDEO):
            raise InputError(f"{self.source}: mixes text-video and moment tasks. Give each kind its own file.")
        for task, ranking in self.tasks.items():
            if repeated := repeats(ranking.query_ids):
                raise InputError(f"{self.source}, {task}: repeats query {some(repeated)}. List each query once.")
            for column in (ranking.start, ranking.end):
                if column is not None and not np.isfinite(column).all():
                    place = ranking.place(int(np.argmin(np.isfinite(column))))
                    raise InputError(f"{self.source}, {task}, {place}: a time is missing, NaN or infinite.")

    def __repr__(self) -> str:
        return f"<{', '.join(self.tasks)} for {len(self.query_ids):,} queries from {self.source}>"

    @property
    def query_ids(self) -> list[str]:
        return next(iter(self.tasks.values())).query_ids

    @property
    def text_video(self) -> bool:
        return any(task in TEXT_VIDEO for task in self.tasks)

    def candidates(self, task: str) -> list[str]:
        return self.texts if task == "V2T" else self.videos

    def require_videos(self) -> None:
        if OWN_VIDEO in self.videos:
            raise InputError(f"{self.source}: does not name its videos. Pass the labels with --annotations.")

    def without_scores(self) -> "Predictions":
        return replace(self, tasks={task: replace(ranking, score=None) for task, ranking in self.tasks.items()})

    def first(self, depth: int | None) -> "Predictions":
        """Text-video lists stay whole, since the mean rank reads all of them."""
        return self if self.text_video else self.cut(depth)

    def cut(self, depth: int | None) -> "Predictions":
        tasks = {task: ranking.first(depth) for task, ranking in self.tasks.items()}
        return self if all(tasks[task] is self.tasks[task] for task in tasks) else replace(self, tasks=tasks)

    def table(self) -> "pd.DataFrame":
        """One row a guess, in the Parquet layout."""
        frame: pd.DataFrame = self.arrow().to_pandas()
        return frame

    def arrow(self) -> Any:
        """The Arrow table that `columns.from_table` reads back."""
        parts = []
        for task, ranking in self.tasks.items():
            counts = np.diff(ranking.offsets)
            offsets = offsets_of(np.maximum(counts, 1))
            query = owners(offsets)
            real = counts[query] > 0
            rows = pa.array(np.cumsum(real) - 1, mask=~real)
            asker = pa.DictionaryArray.from_arrays(query, pa.array(ranking.query_ids, pa.string()))
            candidates = pa.array(self.candidates(task), pa.string())
            listed = pa.DictionaryArray.from_arrays(pa.array(ranking.video, pa.int32()).take(rows), candidates)
            columns = {
                "task": pa.DictionaryArray.from_arrays(np.zeros(len(query), np.int32), [task]),
                "query_id": listed if task == "V2T" else asker,
                "video_id": asker if task == "V2T" else listed,
            }
            for name, column in zip(
                ("start", "end", "score"), (ranking.start, ranking.end, ranking.score), strict=True
            ):
                columns[name] = (
                    pa.nulls(len(query), "f8") if column is None else pa.array(column.astype(float)).take(rows)
                )
            parts.append(pa.table(columns | {"rank": (positions(offsets) + 1).astype(np.int32)}))
        return pa.concat_tables(parts).unify_dictionaries()
