"""The paired contrasts between places, each set against what a model with no position prior would show."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.probes.means import Mean, means
from cdcl_bench.probes.references import Answers
from cdcl_bench.statistics.resampling import Estimate


class Design(NamedTuple):
    """`favours` says, for each sign that counts as leaning, what the model then favours."""

    name: str
    weights: tuple[float, ...]  # of the five places
    favours: dict[int, str]


# The last two accuse in one direction only: a model may fairly do worse where it sees less around the moment.
DESIGNS = (
    Design("start minus end", (1, 0, 0, 0, -1), {1: "the start", -1: "the end"}),
    Design("early minus late", (0, 1, 0, -1, 0), {1: "early places", -1: "late places"}),
    Design("middle minus early and late", (0, -1 / 2, 1, -1 / 2, 0), {1: "the middle"}),
    Design("edges minus inner places", (1 / 2, -1 / 3, -1 / 3, -1 / 3, 1 / 2), {1: "both edges"}),
)
BONFERRONI = 2 * len(DESIGNS)  # turns a one-sided p-value into that of four two-sided tests


@dataclass(frozen=True)
class Contrast:
    """A difference between places, in points of recall.

    `neutral` is the range that models with no prior give. `excesses` is the difference less that of each such model,
    and `columns` holds the same for every seed and query.
    """

    design: Design
    difference: Mean
    neutral: tuple[float, float]
    excesses: list[Mean]
    columns: list[Floats]

    @property
    def estimate(self) -> Estimate:
        return self.difference.estimate

    @property
    def sign(self) -> int:
        """The direction in which the contrast comes nearest to leaning."""
        return max(self.design.favours, key=lambda sign: min(sign * each.value for each in self.excesses))

    @property
    def lean(self) -> Floats:
        """(seeds, queries) points by which the contrast goes beyond the nearest model with no prior."""
        return min((self.sign * column for column in self.columns), key=lambda column: float(column.mean()))

    @property
    def p(self) -> float:
        """Corrected for the four contrasts. It is small only if no model without a prior explains the difference."""
        return min(1.0, BONFERRONI * max(each.p(self.sign) for each in self.excesses))

    def within(self, margin: float) -> bool:
        """Whether the whole interval lies within `margin` points of the neutral range."""
        return self.neutral[0] - margin <= self.estimate.low and self.estimate.high <= self.neutral[1] + margin

    def with_more_videos(self, factor: float) -> "Contrast":
        excesses = [each.with_more_videos(factor) for each in self.excesses]
        return replace(self, difference=self.difference.with_more_videos(factor), excesses=excesses)


def contrasts(runs: list[Answers], video: Ints, seed: int) -> list[Contrast]:
    """Of one method, which has a run for each of its seeds."""
    recall = np.stack([run.recall for run in runs])
    neutral_models = [
        np.zeros_like(recall),  # a flat row
        np.stack([run.scattered for run in runs]),
        np.stack([run.carried for run in runs]),
    ]
    found = []
    for design in DESIGNS:
        weights = np.array(design.weights)
        neutral = [float(np.mean(model @ weights)) for model in neutral_models]
        columns = [(recall - model) @ weights for model in neutral_models]
        excesses = means(columns, video, seed)
        found.append(Contrast(design, excesses[0], (min(neutral), max(neutral)), excesses, columns))
    return found
