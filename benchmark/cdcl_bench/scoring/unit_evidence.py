"""Tell whether predicted times are in another unit than seconds.

Only strong evidence counts: a range that seconds cannot have, or a unit under which the predictions follow their own
labels far better. A model that is merely poor, or that overshoots its videos now and then, gives neither.
"""

from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.overlap import deciding_iou
from cdcl_bench.scoring.units import FRACTION, MILLISECONDS, MINUTES, PERCENT, SECONDS, Unit, clips, frames

FRAME_RATES = (2, 3, 4, 5, 6, 8, 10, 12, 15, 16, 20, 24, 25, 30, 50, 60)
CLIP_SECONDS = (1.5, 2, 2.5, 3, 4, 5, 8, 10, 16)
SOME_FRAME_RATE = Unit("frames:FPS", "frames")
MANY = 20  # queries, from which on a statistical test is made


class Sample(NamedTuple):
    """Some predicted spans, with the duration of each one's video, which is 0 where it is unknown."""

    start: Floats
    end: Floats
    duration: Floats


class Suspicion(NamedTuple):
    unit: Unit
    reason: str


def suspect_unit(listed: Sample, answers: Sample, query: Ints, queries: Queries) -> Suspicion | None:
    """`listed` are predictions in any video. `answers` are each the first in the true video of one `query`."""
    fits = _Fits(answers, query, queries)
    true_ends = queries.windows[:, 1]
    if _are_too_small(listed, true_ends):
        by_range = FRACTION if np.quantile(listed.end, 0.9) <= 1.2 else MINUTES
        unit = fits.best_of([FRACTION, MINUTES]) or by_range
        return Suspicion(unit, f"none ends after {listed.end.max():.3g}")
    if by_range_or_none := _unit_of_large_times(listed, true_ends):
        unit = fits.best_of([PERCENT, MILLISECONDS, *map(frames, FRAME_RATES)]) or by_range_or_none
        return Suspicion(unit, "their range does not fit the videos")
    if fitting := fits.far_better_than_seconds():
        before, after = (100 * fits.iou(each).mean() for each in (SECONDS, fitting))
        return Suspicion(fitting, f"read so, their mean IoU rises from {before:.0f} to {after:.0f}")
    return None


def are_starts_and_lengths(answers: Sample, query: Ints, queries: Queries) -> bool:
    """Whether many spans are reversed, and fit far better with the second number as a length."""
    if len(query) < MANY or np.mean(answers.end < answers.start) < 0.05:
        return False
    ends = (answers.end, answers.start + answers.end)
    as_ends, as_lengths = (deciding_iou(queries, query, answers.start, end)[0].mean() for end in ends)
    return bool(as_lengths > 1.25 * as_ends + 0.05)


def _are_too_small(listed: Sample, true_ends: Floats) -> bool:
    """A model may well answer with the first clip or two of every video, so the times must be finely graded too."""
    usual_end = np.median(true_ends) if len(true_ends) else np.median(listed.duration) / 2
    is_tiny = listed.end <= np.maximum(1.2, listed.duration / 50)
    is_finely_graded = len(np.unique(listed.end)) > 1 and (listed.end % 0.5).any()
    return bool(is_finely_graded and is_tiny.mean() >= 0.95 and usual_end > 5 * np.median(listed.end))


def _unit_of_large_times(listed: Sample, true_ends: Floats) -> Unit | None:
    longest_likely = 1.5 * true_ends.max() if len(true_ends) else np.inf
    reach = listed.end / np.where(listed.duration > 0, listed.duration, longest_likely)
    distinct = len(np.unique(listed.end))
    stops_at_100 = listed.end.max() <= 100.5
    far_beyond = distinct >= 3 and np.mean(reach > 2) > 0.5
    mostly_beyond = distinct >= 10 and np.mean(reach > 1.25) > 0.5
    # Among videos of mixed lengths, percentages overshoot the short ones and never pass 100 in the long ones.
    ignores_length = np.sum(listed.duration > 150) >= MANY and np.mean(reach > 1.25) > 0.05
    if stops_at_100 and (far_beyond or mostly_beyond or (ignores_length and listed.end.max() >= 95)):
        return PERCENT
    if far_beyond or mostly_beyond:
        return MILLISECONDS if np.median(reach) > 100 else SOME_FRAME_RATE
    return None


class _Fits:
    """How well the answers fit their labels under each unit."""

    def __init__(self, answers: Sample, query: Ints, queries: Queries) -> None:
        self.answers, self.query, self.queries = answers, query, queries
        self.has_durations = bool((answers.duration > 0).all())

    def iou(self, unit: Unit, shuffled: bool = False) -> Floats:
        """With `shuffled`, each query gets another's answer, at the same fraction of its video where that is known."""
        spans = unit.seconds(np.stack([self.answers.start, self.answers.end]), self.answers.duration)
        if shuffled:
            scale = self.answers.duration if self.has_durations else 1.0
            spans = np.roll(spans / scale, len(self.query) // 2 + 1, axis=1) * scale
        return deciding_iou(self.queries, self.query, *spans)[0]

    def best_of(self, units: list[Unit], at_least: float = 0.3) -> Unit | None:
        usable = [unit for unit in units if self.has_durations or not unit.of_video]
        if not len(self.query) or not usable:
            return None
        mean_iou = {unit: float(self.iou(unit).mean()) for unit in usable}
        best = max(usable, key=mean_iou.__getitem__)
        return best if mean_iou[best] >= at_least else None

    def far_better_than_seconds(self) -> Unit | None:
        distinct = len(set(zip(self.answers.start.tolist(), self.answers.end.tolist(), strict=True)))
        units = [MILLISECONDS, MINUTES, FRACTION]
        if distinct >= 2:
            units.append(PERCENT)
        are_whole = not (self.answers.start % 1).any() and not (self.answers.end % 1).any()
        if distinct >= MANY or (distinct >= 3 and are_whole):
            units += [*map(frames, FRAME_RATES), *map(clips, CLIP_SECONDS)]
        unit = self.best_of(units, at_least=0.1)
        if unit is None:
            return None
        as_unit, as_seconds = self.iou(unit), self.iou(SECONDS)
        is_whole_video = unit is FRACTION and distinct == 1 and self.answers.end[0] == 1  # or else a 1 s span
        if as_unit.mean() >= 0.9 and as_unit.mean() - as_seconds.mean() >= 0.15 and not is_whole_video:
            return unit
        if len(as_unit) < MANY or as_unit.mean() <= as_seconds.mean():
            return None
        # Stretching the spans of a poor model can raise its IoU by luck alone, so take that luck out of both.
        gain = (as_unit - self.iou(unit, shuffled=True)) - (as_seconds - self.iou(SECONDS, shuffled=True))
        standard_error = gain.std() / np.sqrt(len(gain))
        return unit if gain.mean() > max(0.05, 5 * standard_error) else None
