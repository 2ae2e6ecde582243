"""Predicted moments beside their labels, and the measures of them: recall, mean IoU and discounted recall."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Any, cast

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.measure import Measure, Shown
from cdcl_bench.measures.overlap import deciding_iou
from cdcl_bench.measures.ranks import chance_in_top

# An IoU this close to a threshold lies on it. Times such as 6.2 have no exact binary form, and neither has their IoU.
ON_THRESHOLD = 1e-6


@dataclass(frozen=True)
class Moments:
    """The predictions that name their query's true video; no other can be a hit.

    Each array has one item a prediction. Those of one query stand together, best first.
    """

    queries: Queries
    query: Ints  # the row of `queries` that it answers
    rank: Ints  # how many predictions of that query rank above it
    start: Floats
    end: Floats
    score: Floats | None = None
    tied: Ints | None = None  # how many predictions have its rank, itself included; None where there are no ties
    strict: bool = False  # a hit must lie above the threshold, not on it
    steps: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)  # see `shared_step`

    @cached_property
    def _overlap(self) -> tuple[Floats, Ints]:
        return deciding_iou(self.queries, self.query, self.start, self.end)

    @property
    def iou(self) -> Floats:
        return self._overlap[0]

    @property
    def window(self) -> Ints:
        """The row of `queries.windows` that each prediction overlaps most."""
        return self._overlap[1]

    @cached_property
    def top(self) -> Ints:
        """The predictions that rank first."""
        return np.flatnonzero(self.rank == 0)

    @cached_property
    def top_spans(self) -> Floats:
        """(queries, 2) start and end of each query's first prediction; NaN if it is in another video or missing."""
        spans = np.full((len(self.queries), 2), np.nan)
        spans[self.query[self.top]] = np.stack([self.start[self.top], self.end[self.top]], axis=1)
        return spans

    def reaches(self, iou: Floats, threshold: float | Floats) -> Bools:
        """Whether each IoU makes a hit. A float threshold is compared in the IoU's own precision, as evaluators do."""
        return iou > threshold + ON_THRESHOLD if self.strict else iou >= threshold


def shared_step[Step: Callable[..., Any]](step: Step) -> Step:
    """Compute a step that several measures need only once for the same moments and arguments."""

    @wraps(step)
    def remembered(moments: Moments, *arguments: Hashable) -> Any:
        key = (step, arguments)
        if key not in moments.steps:
            moments.steps[key] = step(moments, *arguments)
        return moments.steps[key]

    return cast(Step, remembered)


@shared_step
def _hits(moments: Moments, threshold: float) -> Ints:
    return np.flatnonzero(moments.reaches(moments.iou, threshold))


@shared_step
def _first_hit(moments: Moments, threshold: float) -> tuple[Ints, Ints, Ints | int]:
    """For each query, the predictions above its first hit, those tied with that hit, and the hits among the tied."""
    hits = _hits(moments, threshold)
    query = moments.query[hits]
    firsts = hits[np.flatnonzero(np.diff(query, prepend=-1))]
    above, tied = np.zeros((2, len(moments.queries)), np.int64)
    above[moments.query[firsts]] = moments.rank[firsts]
    if moments.tied is None:
        tied[moments.query[firsts]] = 1
        return above, tied, 1
    tied[moments.query[firsts]] = moments.tied[firsts]
    return above, tied, np.bincount(query[moments.rank[hits] == above[query]], minlength=len(above))


def recall(moments: Moments, k: int, threshold: float) -> Floats:
    """Whether one of the first k predictions is a hit."""
    return chance_in_top(k, *_first_hit(moments, threshold))


def top_iou(moments: Moments) -> Floats:
    """The IoU of the first prediction, and 0 for a query without one."""
    values = np.zeros(len(moments.queries))
    values[moments.query[moments.top]] = moments.iou[moments.top]
    return values


@shared_step
def _discounted_hits(moments: Moments, threshold: float) -> tuple[Ints, Ints, Floats]:
    """The query and rank of each hit, and its discount (Yuan et al., 2021).

    The discount is (1 - start error)(1 - end error), with times as fractions of the video.
    """
    hits = _hits(moments, threshold)
    query, window = moments.query[hits], moments.window[hits]
    duration, discount = moments.queries.duration[query], np.ones(len(hits))
    for predicted, true in zip((moments.start, moments.end), moments.queries.windows.T, strict=True):
        discount *= 1 - np.abs(np.clip(predicted[hits] / duration, 0, 1) - np.clip(true[window] / duration, 0, 1))
    return query, moments.rank[hits], discount


def discounted_recall(moments: Moments, k: int, threshold: float) -> Floats | None:
    """The discount of the best hit among the first k. It needs the videos' durations."""
    if not (moments.queries.duration > 0).all():
        return None
    query, rank, discount = _discounted_hits(moments, threshold)
    counted = np.flatnonzero(rank < k)
    values = np.zeros(len(moments.queries))
    np.maximum.at(values, query[counted], discount[counted])
    return values


def recall_at(k: int, threshold: float) -> Measure:
    return Measure(
        f"R{k}@{threshold:g}",
        partial(recall, k=k, threshold=threshold),
        description=f"The percentage of queries for which a span in the top {k} has an IoU (intersection over union) "
        f"of at least {threshold:g} with the true moment.",
        k=k,
        iou=threshold,
        shown=Shown.SUMMARY if k == 1 else Shown.FULL_TABLES,
    )


def discounted_recall_at(k: int, threshold: float) -> Measure:
    return Measure(
        f"dR{k}@{threshold:g}",
        partial(discounted_recall, k=k, threshold=threshold),
        description=f"R{k}@{threshold:g} with each hit discounted by the errors of its start and end.",
        k=k,
        iou=threshold,
        shown=Shown.FULL_TABLES if k == 1 else Shown.EXPORTS,
    )


MEAN_IOU = Measure("mIoU", top_iou, description="The mean IoU of the first span with the true moment, in per cent.")
