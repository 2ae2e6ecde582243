"""A description of moment predictions: where they lie, where they succeed, and where they fail worst.

Nothing here shows a cause, because the queries of two groups differ in more than position. A probe does.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats
from cdcl_bench.datasets.columns import Query
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.reading import Given
from cdcl_bench.probes.edits import PLACE_NAMES, PLACES
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.scoring.result import Result
from cdcl_bench.statistics.gaps import quantile_bins
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.tasks import VCMR, VMR

LENGTH_BINS = 5
LEAST_ROOM = 0.05  # of the video: a moment that leaves less has no place to speak of
BREAKDOWNS = ("position", "length", "type")


class Slice(NamedTuple):
    queries: int
    recall: Estimate


class Failure(NamedTuple):
    query: Query
    start: float  # of the top prediction, in seconds
    end: float


@dataclass(frozen=True)
class Diagnosis:
    """`prior` holds the training moments, or else the scored ones, as fractions of their videos."""

    result: Result
    task: str
    prior: Floats
    prior_name: str

    @property
    def source(self) -> str:
        return self.result.predictions.source

    @property
    def metric(self) -> str:
        return self.result.headline(self.task)

    @cached_property
    def top_spans(self) -> Floats:
        """Seconds of each query's best prediction in its true video; NaN where it has none."""
        return self.result.top_spans(self.task)

    @property
    def answered(self) -> Bools:
        start, end = self.top_spans.T
        is_answered: Bools = ~(np.isnan(start) | np.isnan(end))
        return is_answered

    @property
    def predicted(self) -> Floats:
        """The top spans of the answered queries, as fractions of their videos."""
        return np.clip(self.top_spans / self.result.queries.duration[:, None], 0, 1)[self.answered]

    def recall(self, by: str) -> dict[str, Estimate]:
        """The headline recall within each group of queries: by "position", "length" or "type"."""
        return {name: each.recall for name, each in self.slices(by).items()}

    def slices(self, by: str) -> dict[str, Slice]:
        if by not in BREAKDOWNS:
            raise InputError(f"Queries cannot be grouped by {by!r}. Choose from {', '.join(BREAKDOWNS)}.")
        groups = {"position": self._by_place, "length": self._by_length, "type": self._by_type}[by]()
        headline = self.result.only({self.task: [self.metric]})
        return {
            name: Slice(int(rows.sum()), headline.estimates(rows)[self.task][self.metric])
            for name, rows in groups.items()
            if rows.any()
        }

    def failures(self, count: int) -> list[Failure]:
        """The misses whose top span lies furthest from every true window, for the length of their video."""
        queries = self.result.queries
        owner = np.repeat(np.arange(len(queries)), np.diff(queries.window_offsets))
        errors = np.abs(self.top_spans[owner] - queries.windows).sum(axis=1) / queries.duration[owner]
        error = np.minimum.reduceat(errors, queries.window_offsets[:-1])
        missed = np.flatnonzero(self.answered & (self.result.values[self.task][self.metric] == 0))
        worst = missed[np.argsort(-error[missed], kind="stable")]
        first_of_video = np.sort(np.unique(queries.video[worst], return_index=True)[1])  # for variety
        rows = worst[first_of_video][:count].tolist()
        return [
            Failure(query, *span) for query, span in zip(queries.take(rows), self.top_spans[rows].tolist(), strict=True)
        ]

    def _by_type(self) -> dict[str, Bools]:
        return self.result.types

    def _by_place(self) -> dict[str, Bools]:
        """By the nearest of the five places. Unlike a centre, a place does not depend on the moment's length."""
        start, end = self.result.queries.main_moments.T
        room = 1 - (end - start)
        nearest = np.rint(start / np.maximum(room, LEAST_ROOM) * (len(PLACES) - 1))
        return {PLACE_NAMES[place]: (nearest == index) & (room >= LEAST_ROOM) for index, place in enumerate(PLACES)}

    def _by_length(self) -> dict[str, Bools]:
        queries = self.result.queries
        seconds = (np.diff(queries.main_moments).ravel() * queries.duration).round(1)
        bins = quantile_bins(seconds, LENGTH_BINS)
        groups = [bins == each for each in np.unique(bins)]
        ends = [np.unique([seconds[rows].min(), seconds[rows].max()]) for rows in groups]
        return {" to ".join(f"{end:g}" for end in own): rows for own, rows in zip(ends, groups, strict=True)}


def diagnose(predictions: Given, **options: Any) -> Diagnosis:
    """Score moment predictions, and set them beside the training labels or, without a split, the scored ones.

    `options` are those of `score`.
    """
    if isinstance(predictions, str | Path) and Path(predictions).is_dir():
        raise InputError(f"{predictions}: is a folder. This shows one run, so name the file of one seed.")
    result = score(predictions, **options)
    task = next((each.name for each in (VMR, VCMR) if each.name in result.values), None)
    if task is None:
        raise InputError(
            f"{result.predictions.source}: has no moments to analyse. Use score or compare for whole videos."
        )
    result.queries.require("analyse", times=True, durations=True)
    prior, prior_name = result.queries, "scored"
    if result.split and result.split.size("train"):
        prior, prior_name = result.split.queries("train", result.labels).with_moments(), "training"
        prior.require("analyse", times=True, durations=True)
    diagnosis = Diagnosis(result, task, prior.moments[0], prior_name)
    if not diagnosis.answered.any():
        raise InputError(
            f"{diagnosis.source}: has no prediction in any query's true video, so there is nothing to analyse."
        )
    return diagnosis
