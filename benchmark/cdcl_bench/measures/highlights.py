"""Highlight detection as QVHighlights defines it: mAP and HIT@1 against three annotators' ratings of each clip."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.measures.measure import Measure, Shown

CLIP_SECONDS = 2.0
LEVELS = {"Fair": 2, "Good": 3, "VeryGood": 4}  # the lowest rating, from 0 to 4, of a clip that is a highlight


@dataclass(frozen=True)
class ClipScores:
    """Arrays are padded to the longest video. A clip that was given no score has 0, as in the official evaluator."""

    scores: Floats  # (queries, clips)
    ratings: Floats  # (queries, clips, annotators)
    in_video: Bools  # (queries, clips)
    top_clip: Ints  # the clip with the highest score; -1 if there is none, or it lies beyond the video

    @cached_property
    def by_falling_score(self) -> tuple[Floats, Ints]:
        """The ratings in that order, and at each place the last place that has the same score."""
        scores = np.where(self.in_video, self.scores, -np.inf)
        order = np.argsort(-scores, axis=1, kind="stable")
        scores = np.take_along_axis(scores, order, axis=1)
        ends_tie = np.ones(scores.shape, bool)
        ends_tie[:, :-1] = scores[:, :-1] != scores[:, 1:]
        places = np.where(ends_tie, np.arange(scores.shape[1]), scores.shape[1])
        tie_end = np.minimum.accumulate(places[:, ::-1], axis=1, dtype=np.int64)[:, ::-1]
        return np.take_along_axis(self.ratings, order[..., None], axis=1), tie_end


def average_precision(clips: ClipScores, level: int) -> Floats:
    """For each annotator, the mean interpolated precision at the scores where recall rises; then their mean."""
    ratings, tie_end = clips.by_falling_score
    highlights = np.cumsum(ratings >= level, axis=1, dtype=np.int32)
    found = np.take_along_axis(highlights, tie_end[..., None], axis=1)  # clips of equal score are retrieved together
    precision = found / (tie_end[..., None] + 1)
    interpolated = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    recall_rises = np.diff(found, axis=1, prepend=0) > 0
    by_annotator = (interpolated * recall_rises).sum(axis=1) / np.maximum(recall_rises.sum(axis=1), 1)
    values: Floats = by_annotator.mean(axis=1)
    return values


def hit_at_one(clips: ClipScores, level: int) -> Floats:
    """Whether any annotator rates the top clip at the level or above."""
    best_rating = clips.ratings[np.arange(len(clips.top_clip)), clips.top_clip].max(axis=1)
    values: Floats = ((clips.top_clip >= 0) & (best_rating >= level)).astype(float)
    return values


def highlight_measures() -> list[Measure]:
    measures = []
    for name, level in LEVELS.items():
        shown = Shown.SUMMARY if name == "VeryGood" else Shown.FULL_TABLES  # the level that papers report
        rated = f"rated {level} or more on a scale from 0 to 4"
        measures += [
            Measure(
                f"mAP-{name}",
                partial(average_precision, level=level),
                description=f"Mean average precision of the clips' scores at finding those {rated}.",
                shown=shown,
            ),
            Measure(
                f"HIT@1-{name}",
                partial(hit_at_one, level=level),
                description=f"The percentage of queries whose top clip is {rated}.",
                shown=shown,
            ),
        ]
    return measures
