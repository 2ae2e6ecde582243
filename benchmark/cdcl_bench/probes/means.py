"""The mean of a paired difference of recalls, with an error that allows for the videos."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.statistics.resampling import Estimate, deviations, t_quantile, video_sums

# A sample in which no query changes has no variance, yet proves little if it is small. So the error counts this many
# more queries that change, as the rule of three does.
UNSEEN_CHANGES = 3


@dataclass(frozen=True)
class Mean:
    """In points of recall. `video_error` is the standard error from resampling videos."""

    value: float
    video_error: float
    queries: float
    videos: int

    @property
    def error(self) -> float:
        return math.sqrt(self.video_error**2 + UNSEEN_CHANGES * (100 / self.queries) ** 2)

    @property
    def estimate(self) -> Estimate:
        """With its 95% interval. One video says nothing of how videos differ."""
        if self.videos < 2:
            return Estimate(self.value, -100.0, 100.0)
        half = t_quantile(self.videos - 1) * self.error
        limit = max(100.0, abs(self.value))  # two recalls differ by no more, however few the videos are
        return Estimate(self.value, max(self.value - half, -limit), min(self.value + half, limit))

    def p(self, sign: int) -> float:
        """The one-sided p-value of the claim that the mean has this sign."""
        return float(stdtr(self.videos - 1, -sign * self.value / self.error)) if self.videos > 1 else 1.0

    def with_more_videos(self, factor: float) -> Mean:
        """What a sample so many times as large would give, if the value stayed as it is."""
        video_error, videos = self.video_error / math.sqrt(factor), round(self.videos * factor)
        return replace(self, video_error=video_error, queries=self.queries * factor, videos=videos)


def means(columns: list[Floats], video: Ints, seed: int) -> list[Mean]:
    """Of each (seeds, queries) array, with the seeds averaged. `video` is the source video of each query."""
    video = np.unique(video, return_inverse=True)[1]
    pooled = np.stack([column.mean(axis=0) for column in columns], axis=1)
    counts = np.bincount(video).astype(float)[:, None]
    errors = np.linalg.norm(deviations(video_sums(video, pooled), counts, seed), axis=0)
    return [
        Mean(float(column.mean()), float(error), len(video), len(counts))
        for column, error in zip(columns, errors, strict=True)
    ]
