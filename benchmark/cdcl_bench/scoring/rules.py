"""The options that every command which scores takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.scoring.units import Unit
from cdcl_bench.tasks import IOUS


class ScoringOptions(TypedDict, total=False):
    """The fields of `Rules`, as keywords."""

    units: str | None
    ious: Sequence[float]
    strict_iou: bool
    clip_labels: bool


@dataclass(frozen=True)
class Rules:
    units: str | None = None  # of the predicted times; None means seconds, unless they clearly are not
    ious: Sequence[float] = IOUS
    strict_iou: bool = False  # a hit must lie above the threshold, not on it
    clip_labels: bool = False

    def __post_init__(self) -> None:
        ious = np.ravel(self.ious)
        if ious.dtype.kind not in "fi" or not len(ious) or not ((ious > 0) & (ious <= 1)).all():
            raise InputError("IoU thresholds must be numbers above 0 and at most 1.")
        object.__setattr__(self, "ious", tuple(dict.fromkeys(ious.astype(float).tolist())))
        if self.units is not None:
            Unit.parse(str(self.units))
