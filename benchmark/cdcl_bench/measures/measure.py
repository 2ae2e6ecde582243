"""What a measure is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Literal

import numpy as np

from cdcl_bench.arrays import Floats

Aggregate = Literal["percentage", "mean", "median"]


class Shown(IntEnum):
    """The shortest output in which a measure appears."""

    SUMMARY = 0
    FULL_TABLES = 1
    EXPORTS = 2  # JSON, CSV and per-query files only


@dataclass(frozen=True)
class Measure:
    """One named figure.

    `per_query` takes the task's view of the answers: `Moments`, a `Standing` or `ClipScores`. It gives one value a
    query, with NaN for a query that does not count, or None if the measure does not apply to these labels at all.
    A percentage is 100 times the mean of values that lie between 0 and 1.
    """

    name: str
    per_query: Callable[[Any], Floats | None]
    aggregate: Aggregate = "percentage"
    higher_is_better: bool = True
    description: str = ""  # one plain sentence, for pages that show it
    k: int = 1  # the K of a recall at K
    iou: float | None = None  # the threshold, where it has one
    lowest: float = -math.inf  # that a mean can be, where its interval stops
    shown: Shown = Shown.SUMMARY

    @property
    def scale(self) -> float:
        return 100.0 if self.aggregate == "percentage" else 1.0

    @property
    def is_mean(self) -> bool:
        """Gaps, paired tests and averages over seeds are defined for means only."""
        return self.aggregate != "median"

    def figure(self, values: Floats) -> float:
        """The figure of these per-query values, none of which is NaN."""
        return self.scale * float(values.mean() if self.is_mean else np.median(values))
