"""The paired contrasts between places, each set against what a model with no position prior would show."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.probes.means import Mean, means
from cdcl_bench.probes.references import Answers
from cdcl_bench.statistics.resampling import Estimate


class Design(NamedTuple):
    """`favours` says, for each sign that counts as leaning, what the model then favours.

    `measure` gives a run's value for each query, followed by those of models with no prior. Zero is always among them.
    """

    name: str
    favours: dict[int, str]
    measure: Callable[[Answers], list[Floats]]


def _of_recalls(*weights: float) -> Callable[[Answers], list[Floats]]:
    return lambda run: [recall @ np.array(weights) for recall in (run.recall, run.scattered, run.carried)]


START_OR_END = {1: "the start", -1: "the end"}
DESIGNS = (
    Design("start minus end", START_OR_END, _of_recalls(1, 0, 0, 0, -1)),
    Design("early minus late", {1: "early places", -1: "late places"}, _of_recalls(0, 1, 0, -1, 0)),
    # These two accuse in one direction only: a model may fairly do worse where it sees less around the moment.
    Design("middle minus early and late", {1: "the middle"}, _of_recalls(0, -1 / 2, 1, -1 / 2, 0)),
    Design("edges minus inner places", {1: "both edges"}, _of_recalls(1 / 2, -1 / 3, -1 / 3, -1 / 3, 1 / 2)),
    Design("start minus end, by luck", START_OR_END, lambda run: [run.luck, run.luck_of_content]),
)
BONFERRONI = 2 * len(DESIGNS)  # turns a one-sided p-value into that of so many two-sided tests


@dataclass(frozen=True)
class Contrast:
    """A difference between places, in points of recall.

    `excesses` is the difference less that of each model with no prior, the first of which has none at all.
    `columns` holds the same for every seed and query.
    """

    design: Design
    excesses: list[Mean]
    columns: list[Floats]

    @property
    def estimate(self) -> Estimate:
        return self.excesses[0].estimate

    @property
    def neutral(self) -> tuple[float, float]:
        """The range that models with no prior give."""
        values = [self.excesses[0].value - each.value for each in self.excesses]
        return min(values), max(values)

    @property
    def sign(self) -> int:
        """The direction in which the contrast comes nearest to leaning."""
        return max(self.design.favours, key=lambda sign: min(sign * each.value for each in self.excesses))

    @property
    def favoured(self) -> str:
        """The part of the video that this direction favours."""
        return self.design.favours[self.sign]

    @property
    def lean(self) -> Floats:
        """(seeds, queries) points by which the contrast goes beyond the nearest model with no prior."""
        return min((self.sign * column for column in self.columns), key=lambda column: float(column.mean()))

    @property
    def p(self) -> float:
        """Corrected for the number of contrasts. It is small only if no neutral model explains the difference."""
        return min(1.0, BONFERRONI * max(each.p(self.sign) for each in self.excesses))

    def within(self, margin: float) -> bool:
        """Whether the whole interval lies within `margin` points of the neutral range."""
        return self.neutral[0] - margin <= self.estimate.low and self.estimate.high <= self.neutral[1] + margin

    def dips(self, margin: float) -> bool:
        """Whether the whole interval lies over `margin` points below the neutral range, where that accuses no one."""
        return -1 not in self.design.favours and self.estimate.high < self.neutral[0] - margin

    def seeds_within(self, margin: float) -> bool:
        """Whether each seed's own figure lies there too. Seeds that lean opposite ways cancel in their mean."""
        by_seed = self.columns[0].mean(axis=1)
        return bool(self.neutral[0] - margin <= by_seed.min() and by_seed.max() <= self.neutral[1] + margin)

    def with_more_videos(self, factor: float) -> Contrast:
        return replace(self, excesses=[each.with_more_videos(factor) for each in self.excesses])


def contrasts(runs: list[Answers], video: Ints, seed: int) -> list[Contrast]:
    """Of one method, which has a run for each of its seeds."""
    columns_of = {}
    for design in DESIGNS:
        observed, *references = np.stack([design.measure(run) for run in runs], axis=1)
        columns_of[design.name] = [observed, *(observed - reference for reference in references)]
    resampled = iter(means([column for columns in columns_of.values() for column in columns], video, seed))
    return [
        Contrast(design, [next(resampled) for _ in columns_of[design.name]], columns_of[design.name])
        for design in DESIGNS
    ]
