"""Leans, does not lean, or cannot tell."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.probes.contrasts import Contrast, contrasts
from cdcl_bench.probes.means import Mean, means
from cdcl_bench.probes.probe import LEAST_VIDEOS
from cdcl_bench.probes.references import Answers
from cdcl_bench.statistics.significance import LEVEL

MARGIN = 5.0  # points of recall
MARGIN_FRACTION = 0.25  # of recall anywhere: five points are no small effect for a model that scores ten
# Rounding to clips and the habits of a decoder move recall by a point or so, which a large sample would detect.
LEAST_LEAN = 0.4  # of the margin
LARGER_SAMPLES = np.geomspace(1.1, 100, 60)

Verdict = Literal["leans", "does not lean", "cannot tell"]
Doubt = Literal["weak", "few videos", "wide", "strays", "dip", "seeds"]


@dataclass(frozen=True)
class Findings:
    """All that the verdict on the move probe rests on, in points of recall.

    `leads` are the model's recall anywhere less that of each blind answer, and `strays` is described in `Answers`.
    """

    contrasts: list[Contrast]
    strays: Mean
    leads: list[Mean]
    blind: float  # the recall anywhere of the better blind answer
    margin: float
    queries: int

    @property
    def verdict(self) -> Verdict:
        if self.leaning:
            return "leans"
        return "cannot tell" if self.doubt else "does not lean"

    @property
    def leaning(self) -> list[Contrast]:
        """The contrasts that no model without a prior explains, the largest first."""
        found = [each for each in self.contrasts if each.p < LEVEL and each.lean.mean() >= LEAST_LEAN * self.margin]
        return sorted(found, key=lambda each: -each.lean.mean())

    @property
    def doubt(self) -> Doubt | None:
        """What keeps the model from being cleared. All conditions must hold, so they need no correction."""
        if any(lead.estimate.low <= 0 for lead in self.leads):
            return "weak"
        if any(each.dips(self.margin) for each in self.contrasts):
            return "dip"
        if self.strays.estimate.low > 0 and self.strays.value >= LEAST_LEAN * self.margin:
            return "strays"
        if self.strays.estimate.high > self.margin or not all(each.within(self.margin) for each in self.contrasts):
            return "wide"
        if not all(each.seeds_within(self.margin) for each in self.contrasts):
            return "seeds"
        return "few videos" if self.strays.videos < LEAST_VIDEOS else None

    @property
    def lean(self) -> Floats:
        """(seeds, queries) points by which the largest contrast goes beyond models with no prior."""
        return max((contrast.lean for contrast in self.contrasts), key=lambda column: float(column.mean()))

    @cached_property
    def queries_needed(self) -> int | None:
        """About how many queries would give a verdict, if the figures stayed; None if 100 times as many would not."""
        if self.verdict != "cannot tell" or self.doubt == "dip":
            return None
        for factor in LARGER_SAMPLES.tolist():
            larger = replace(
                self,
                contrasts=[contrast.with_more_videos(factor) for contrast in self.contrasts],
                strays=self.strays.with_more_videos(factor),
                leads=[lead.with_more_videos(factor) for lead in self.leads],
            )
            if larger.verdict != "cannot tell":
                return _rounded_up(self.queries * factor)
        return None


def findings(runs: list[Answers], margin: float | None, seed: int) -> Findings:
    """Of one method, which has a run for each of its seeds."""
    probe = runs[0].probe
    video = probe.source_video[probe.moved[:, 0]]
    recall = np.stack([run.recall for run in runs])
    blind_answers = [runs[0].fixed_window, np.stack([run.scattered for run in runs])]
    leads = [(recall - blind).mean(axis=2) for blind in blind_answers]
    strays, *lead_means = means([np.stack([run.strays for run in runs]), *leads], video, seed)
    return Findings(
        contrasts=contrasts(runs, video, seed),
        strays=strays,
        leads=lead_means,
        blind=max(float(blind.mean()) for blind in blind_answers),
        margin=min(MARGIN, MARGIN_FRACTION * float(recall.mean())) if margin is None else margin,
        queries=len(video),
    )


def _rounded_up(number: float) -> int:
    """To two significant figures."""
    step: int = 10 ** max(0, math.floor(math.log10(number)) - 1)
    return math.ceil(number / step) * step
