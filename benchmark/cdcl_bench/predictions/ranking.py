"""The ranked table that every prediction layout becomes."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from cdcl_bench.arrays import Bools, Floats, Ints, offsets_of, owners, positions, ranges
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.findings import Finding
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.tasks import TASKS

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
OWN_VIDEO = "(the query's own video)"  # stands in where a VMR file names none
DEPTH = 100  # moments or videos that count for each query


@dataclass(frozen=True)
class Ranking:
    """One task's predictions, best first; `offsets` cuts them into queries.

    In V2T the queries are videos, and the predictions texts. In HD each prediction is a clip, in any order.
    """

    query_ids: list[str]
    offsets: Ints
    video: Ints  # index into `Predictions.candidates`
    start: Floats | None = None
    end: Floats | None = None
    score: Floats | None = None
    by_score: bool = False  # only the scores ordered them, so equal scores are ties

    @property
    def times(self) -> tuple[Floats, Floats]:
        """Start and end, which are zero where there are none."""
        zeros = np.broadcast_to(0.0, len(self.video))
        return zeros if self.start is None else self.start, zeros if self.end is None else self.end

    @property
    def lengths(self) -> Ints:
        """Of each query's list."""
        return np.diff(self.offsets)

    def take(self, rows: Ints | Bools, lengths: Ints) -> "Ranking":
        """Keep these rows, which give the queries' lists these lengths."""
        start, end, score = (None if column is None else column[rows] for column in (self.start, self.end, self.score))
        return Ranking(self.query_ids, offsets_of(lengths), self.video[rows], start, end, score, self.by_score)

    def where(self, kept: Bools) -> "Ranking":
        return self.take(kept, np.diff(offsets_of(kept)[self.offsets]))

    def of_queries(self, numbers: Ints, query_ids: list[str]) -> "Ranking":
        """The lists of these queries, in this order and under these ids."""
        lengths = self.lengths[numbers]
        return replace(self.take(ranges(self.offsets[numbers], lengths), lengths), query_ids=query_ids)

    def first(self, depth: int | None) -> "Ranking":
        if depth is None or self.lengths.max(initial=0) <= depth:
            return self
        lengths = np.minimum(self.lengths, depth)
        return self.take(ranges(self.offsets[:-1], lengths), lengths)

    def continues_list(self) -> Bools:
        """For each row but the first, whether it answers the same query as the row before."""
        continues = np.ones(len(self.video) + 1, bool)
        continues[self.offsets] = False
        return continues[1:-1]

    def tie_blocks(self, rows: Ints) -> tuple[Ints, Ints]:
        """The first row and the size of the run of equal scores that each of these rows lies in."""
        if self.score is None:
            return rows, np.ones(len(rows), np.int64)
        differs = ~self.continues_list() | (self.score[1:] != self.score[:-1])
        edges = np.concatenate([[0], np.flatnonzero(differs) + 1, [len(self.video)]])
        block = np.searchsorted(edges, rows, "right") - 1
        return edges[block], np.diff(edges)[block]

    def first_mentions(self, candidate: Ints) -> Bools:
        """Which rows are the first of their list to name their candidate."""
        pairs = owners(self.offsets).astype(np.int64) * (int(candidate.max(initial=0)) + 1) + candidate
        is_first = np.zeros(len(pairs), bool)
        is_first[np.unique(pairs, return_index=True)[1]] = True
        return is_first

    def queries_at(self, rows: Ints) -> list[str]:
        """The distinct ids of the queries that these rows answer."""
        return [self.query_ids[i] for i in np.unique(np.searchsorted(self.offsets, rows, "right") - 1).tolist()]

    def place(self, row: int) -> str:
        query = int(np.searchsorted(self.offsets, row, "right")) - 1
        return f"query {self.query_ids[query]}, prediction {row - self.offsets[query] + 1}"


def concatenated(parts: Iterable[Ranking]) -> Ranking:
    """The rankings of different queries, as one. Each is copied as it comes, so that they are never held twice."""
    ids: list[str] = []
    grown, types = defaultdict[str, bytearray](bytearray), dict[str, Any]()
    by_score = False
    for part in parts:
        ids += part.query_ids
        by_score = part.by_score
        for name in ("video", "start", "end", "score", "lengths"):
            column = getattr(part, name)
            if column is not None:
                grown[name] += np.ascontiguousarray(column, types.setdefault(name, column.dtype)).data
    whole = {name: np.frombuffer(data, types[name]) for name, data in grown.items()}
    return Ranking(ids, offsets_of(whole.pop("lengths")), **whole, by_score=by_score)


@dataclass(frozen=True)
class Predictions:
    """A model's answers: a ranking for each of its tasks, and what its file leaves for the labels to settle."""

    videos: list[str]
    tasks: dict[str, Ranking]
    source: str = "predictions"
    texts: list[str] = field(default_factory=list)  # the candidates of V2T
    provenance: Provenance | None = None
    task_unstated: bool = False  # moments with videos, which could answer VMR or VCMR
    videos_are_numbers: bool = False  # the file had no `video2idx`
    ids_unstated: bool = False  # the query ids are made up; videos and sentences identify the queries
    asked: Queries | None = None  # the sentences, videos and true spans that the file repeats beside its answers
    unit: str | None = None  # of the times, where the file says so
    open_ended: bool = False  # some answers say "until the end of the video", and have an infinite end for now
    findings: tuple[Finding, ...] = ()  # from reading the file

    def __post_init__(self) -> None:
        if not any(ranking.query_ids for ranking in self.tasks.values()):
            raise InputError(f"{self.source}: holds no predictions for any task ({', '.join(TASKS)}).")
        if len({TASKS[task].text_video for task in self.tasks}) > 1:
            raise InputError(f"{self.source}: mixes text-video and moment tasks. Give each kind its own file.")
        for task, ranking in self.tasks.items():
            if repeated := repeats(ranking.query_ids):
                raise InputError(f"{self.source}, {task}: repeats query {some(repeated)}. List each query once.")
            for column in (ranking.start, None if self.open_ended else ranking.end):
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
        return any(TASKS[task].text_video for task in self.tasks)

    def candidates(self, task: str) -> list[str]:
        return self.texts if TASKS[task].ranks == "texts" else self.videos

    def has_ties(self, task: str) -> bool:
        """Whether equal scores are ties, or else the order of the list settles them."""
        is_by_score = self.tasks[task].by_score or TASKS[task].text_video
        return is_by_score and TASKS[task].searches_gallery and self.tasks[task].score is not None

    def with_finding(self, topic: str, text: str) -> "Predictions":
        return replace(self, findings=(*self.findings, Finding(topic, f"{self.source}: {text}")))

    def without_scores(self) -> "Predictions":
        """With their order only. The scores of clips are the answer itself, and stay."""
        tasks = {
            task: ranking if TASKS[task].ranks == "clips" else replace(ranking, score=None, by_score=False)
            for task, ranking in self.tasks.items()
        }
        return replace(self, tasks=tasks)

    def table(self) -> "pd.DataFrame":
        """One row a prediction, in the Parquet layout."""
        frame: pd.DataFrame = self.arrow().to_pandas()
        return frame

    def arrow(self) -> Any:
        """The Arrow table that `tables.from_table` reads back."""
        table = pa.concat_tables([self._arrow_rows(task) for task in self.tasks]).unify_dictionaries()
        return table.drop_columns("task") if self.task_unstated else table

    def _arrow_rows(self, task: str) -> Any:
        ranking = self.tasks[task]
        offsets = offsets_of(np.maximum(ranking.lengths, 1))  # a query with no predictions gets one empty row
        query = owners(offsets)
        is_filled = ranking.lengths[query] > 0
        rows = pa.array(np.cumsum(is_filled) - 1, mask=~is_filled)
        asker = pa.DictionaryArray.from_arrays(query, pa.array(ranking.query_ids, pa.string()))
        listed = pa.DictionaryArray.from_arrays(
            pa.array(ranking.video, pa.int32()).take(rows), pa.array(self.candidates(task), pa.string())
        )
        query_id, video_id = (listed, asker) if TASKS[task].ranks == "texts" else (asker, listed)
        columns = {
            "task": pa.DictionaryArray.from_arrays(np.zeros(len(query), np.int32), [task]),
            "query_id": query_id,
            "video_id": video_id,
        }
        for name, values in (("start", ranking.start), ("end", ranking.end), ("score", ranking.score)):
            columns[name] = pa.nulls(len(query), "f8") if values is None else pa.array(values.astype(float)).take(rows)
        if ranking.by_score and not self.text_video:  # a rank would settle the ties
            columns["rank"] = pa.nulls(len(query), pa.int32())
        else:
            columns["rank"] = (positions(offsets) + 1).astype(np.int32)
        return pa.table(columns)
