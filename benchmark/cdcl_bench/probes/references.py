"""What the move probe would show for models that have no position prior.

A flat row of recalls is not the only innocent one. A span placed at random hits less often at an edge, because it can
overlap the moment from one side only. A span that follows the content hits more often there, because the edge of the
video cuts off its overshoot. Such references are built from the model's own spans. Arrays are (queries, places), and
hold recall in per cent.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import cast

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.blind import blind_predictions
from cdcl_bench.measures.overlap import deciding_iou
from cdcl_bench.probes.edits import PLACES
from cdcl_bench.probes.probe import Probe
from cdcl_bench.scoring.result import Result
from cdcl_bench.tasks import VMR

FIRST, MIDDLE, LAST = 0, 2, 4
INNER = slice(1, 4)
OTHER_PLACES = len(PLACES) - 1
POSITIONS = 8  # at which each of a query's five predicted lengths is tried
# Labels and spans on one grid often have an IoU of exactly the threshold. Rounding would decide those by place, as
# times near zero are more exact, so an IoU this near counts as on the threshold.
ON_THRESHOLD = 1e-5
AT_EDGE = 0.02  # a boundary within this fraction of the video from an edge touches it
MOST_OVERSHOOT = 2  # lengths of the moment by which a span that follows the content may reach beyond it


@dataclass(frozen=True)
class Answers:
    """One run's top spans on the move probe. An unanswered query has a span of no length."""

    probe: Probe
    start: Floats
    end: Floats
    threshold: float
    strict: bool  # whether a hit must lie above the threshold

    @cached_property
    def duration(self) -> Floats:
        return self.probe.queries.duration[self.probe.moved]

    @cached_property
    def recall(self) -> Floats:
        return self._hits(self.probe.moved, self.start, self.end)

    @cached_property
    def scattered(self) -> Floats:
        """The recall of spans of the model's own lengths, placed uniformly at random."""
        start, end = (times.reshape(len(times), 1, -1) for times in self._placed_at_random)
        mean: Floats = self._hits(self.probe.moved[..., None], start, end).mean(axis=2)
        return mean

    @property
    def fixed_window(self) -> Floats:
        """The recall of the one relative window that does best on the probe's own labels."""
        return self._hits(self.probe.moved, *_best_fixed_window(self.probe))

    @cached_property
    def carried(self) -> Floats:
        """The recall of the span predicted at the middle place, if it moved along with the moment.

        It is cut off at an edge if the model's own spans are.
        """
        start, end = (times + self._shifts[:, :, MIDDLE] for times in self._uncut_middle_span)
        if (self.start >= -AT_EDGE * self.duration).all():
            start = np.maximum(start, 0)
        if (self.end <= (1 + AT_EDGE) * self.duration).all():
            end = np.minimum(end, self.duration)
        recall = self._hits(self.probe.moved, start, end)
        return np.where(self._is_drawn_to_an_edge[:, None], recall[:, [MIDDLE]], recall)

    @cached_property
    def _touches_edges(self) -> tuple[Bools, Bools]:
        """Whether each span touches the start of the video, and whether it touches the end."""
        return self.start <= AT_EDGE * self.duration, self.end >= (1 - AT_EDGE) * self.duration

    @property
    def _uncut_middle_span(self) -> tuple[Floats, Floats]:
        """(queries, 1) start and end. Where an edge cut the span off, places with more room show how far it reaches."""
        start, end = self.start - self._shifts[:, :, MIDDLE], self.end - self._shifts[:, :, MIDDLE]
        at_start, at_end = self._touches_edges
        uncut_start = np.where(at_start[:, MIDDLE], start[:, MIDDLE:].min(axis=1), start[:, MIDDLE])
        uncut_end = np.where(at_end[:, MIDDLE], end[:, : MIDDLE + 1].max(axis=1), end[:, MIDDLE])
        return uncut_start[:, None], uncut_end[:, None]

    @property
    def _is_drawn_to_an_edge(self) -> Bools:
        """For each query, whether its span touches an edge even when the moment lies at the other one.

        For a long moment that takes little overshoot, and shows no prior.
        """
        at_start, at_end = self._touches_edges
        reaches_across = (at_start[:, MIDDLE] & at_start[:, LAST]) | (at_end[:, MIDDLE] & at_end[:, FIRST])
        moment_length = self._moment[:, MIDDLE, 1] - self._moment[:, MIDDLE, 0]
        room = self.duration[:, MIDDLE] - moment_length
        return reaches_across & (room > MOST_OVERSHOOT * moment_length)

    @property
    def luck(self) -> Floats:
        """For each query, the part of "start minus end" that the model earns without finding the moment.

        A span that lies clear of the moment is scored as if the moment lay at the start, and as if it lay at the end.
        This measures a prior without the noise of the hits, and so finds one that the recalls alone cannot.
        """
        points: Floats = self._start_minus_end(self.start[..., None], self.end[..., None]).sum(axis=(1, 2))
        return points

    @property
    def luck_of_content(self) -> Floats:
        """The same if wrong spans rotated with the video, as do those that other footage has drawn away."""
        duration, half_length = self.duration[..., None], (self.end - self.start)[:, None, :] / 2
        centre = (self.start[:, None, :] + half_length + self._shifts) % duration
        rotated = self._start_minus_end(np.maximum(centre - half_length, 0), np.minimum(centre + half_length, duration))
        from_other_places = ~np.eye(len(PLACES), dtype=bool)
        points: Floats = rotated[:, from_other_places].sum(axis=1) / OTHER_PLACES
        return points

    def _start_minus_end(self, start: Floats, end: Floats) -> Floats:
        """Of (queries, places, tries) spans, to be summed over the places.

        A span counts only at the places where it lies clear of the moment, which are fewer for a long moment. Dividing
        by their number makes a model that always gives that span earn it exactly once.
        """
        overlap_by_place = np.stack([self._overlap(rows[:, None, None], start, end) for rows in self.probe.moved.T])
        would_be_clear = overlap_by_place == 0
        is_clear = np.stack([would_be_clear[place, :, place] for place in range(len(PLACES))], axis=1)
        at_start, at_end = (self._as_hits(overlap_by_place[edge]) for edge in (FIRST, LAST))
        points: Floats = np.where(is_clear, (at_start - at_end) / np.maximum(would_be_clear.sum(axis=0), 1), 0.0)
        return points

    @cached_property
    def strays(self) -> Floats:
        """For each query, the recall that its stray spans would earn at an edge, beyond what random strays would.

        A pull to both edges can cancel their handicap and leave the row of recalls flat, but it shows here. Only the
        spans for inner places count.
        """
        stray, at_edge = self._stray_and_at_edge(self.start[..., None], self.end[..., None])
        random_stray, random_at_edge = self._stray_and_at_edge(*self._placed_at_random)
        expected = (random_stray * random_at_edge).sum(axis=2) / np.maximum(random_stray.sum(axis=2), 1)
        excess: Floats = (stray[..., 0] * random_stray.any(axis=2) * (at_edge[..., 0] - expected)).mean(axis=1)
        return excess

    def _stray_and_at_edge(self, start: Floats, end: Floats) -> tuple[Bools, Floats]:
        """Of (queries, places, tries) spans. One strays if neither it nor the moment holds the other's centre."""
        start, end, moment = start[:, INNER], end[:, INNER], self._moment[:, INNER, None]
        distance = np.abs((start + end) / 2 - moment.mean(axis=3))
        stray = distance > np.maximum(end - start, moment[..., 1] - moment[..., 0]) / 2
        at_start, at_end = (self._hits(self.probe.moved[:, edge, None, None], start, end) for edge in (FIRST, LAST))
        return stray, (at_start + at_end) / 2

    @cached_property
    def _shifts(self) -> Floats:
        """(queries, to place, from place) seconds by which the content moves."""
        queries = self.probe.queries
        first_window: Floats = queries.windows[queries.window_offsets[self.probe.moved], 0]
        return first_window[:, :, None] - first_window[:, None, :]

    @cached_property
    def _moment(self) -> Floats:
        """(queries, places, 2) seconds of each query's longest window."""
        in_the_middle = self.probe.queries.main_moments[self.probe.moved[:, MIDDLE]] * self.duration[:, :1]
        return in_the_middle[:, None, :] + self._shifts[:, :, [MIDDLE]]

    @cached_property
    def _placed_at_random(self) -> tuple[Floats, Floats]:
        """(queries, places, positions) starts and ends: each span at evenly spaced, mirrored positions."""
        offset = np.random.RandomState(0).random_sample((*self.start.shape, 1))
        half = (np.arange(POSITIONS // 2) + offset) / POSITIONS
        length = np.maximum(self.end - self.start, 0)[..., None]
        start = np.concatenate([half, 1 - half], axis=2) * (self.duration[..., None] - length)
        return start, start + length

    def _hits(self, rows: Ints, start: Floats, end: Floats) -> Floats:
        return self._as_hits(self._overlap(rows, start, end))

    def _as_hits(self, overlap: Floats) -> Floats:
        return 100.0 * (overlap >= self.threshold + (ON_THRESHOLD if self.strict else -ON_THRESHOLD))

    def _overlap(self, rows: Ints, start: Floats, end: Floats) -> Floats:
        rows, start, end = cast(tuple[Ints, Floats, Floats], np.broadcast_arrays(rows, start, end))
        return deciding_iou(self.probe.queries, rows.ravel(), start.ravel(), end.ravel())[0].reshape(rows.shape)


def answers_of(probe: Probe, result: Result, threshold: float) -> Answers:
    start, end = np.nan_to_num(result.top_spans()).T
    return Answers(probe, start[probe.moved], end[probe.moved], threshold, result.rules.strict_iou)


@lru_cache(maxsize=1)  # every method that is scored on a probe asks for it
def _best_fixed_window(probe: Probe) -> tuple[Floats, Floats]:
    moved = probe.queries.take(probe.moved.ravel().tolist())
    start, end = blind_predictions("fixed-window", moved, moved).tasks[VMR.name].times
    return start.reshape(probe.moved.shape), end.reshape(probe.moved.shape)
