"""The mean of a paired difference of recalls, with an error that allows for videos and for seeds."""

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
    """In points of recall. The errors are standard ones, from resampled videos and from the spread of the seeds."""

    value: float
    video_error: float
    seed_error: float
    queries: float
    videos: int
    seeds: int

    @property
    def error(self) -> float:
        """That of the sample of queries."""
        return math.sqrt(self.video_error**2 + UNSEEN_CHANGES * (100 / self.queries) ** 2)

    @property
    def total_error(self) -> float:
        return math.hypot(self.error, self.seed_error)

    @property
    def degrees(self) -> float:
        """Of freedom, after Welch and Satterthwaite."""
        parts = self.error**4 / max(self.videos - 1, 1) + self.seed_error**4 / max(self.seeds - 1, 1)
        return self.total_error**4 / parts

    @property
    def estimate(self) -> Estimate:
        """With its 95% interval. One video says nothing of how videos differ."""
        if self.videos < 2:
            return Estimate(self.value, -100.0, 100.0)
        half = t_quantile(self.degrees) * self.total_error
        return Estimate(self.value, self.value - half, self.value + half)

    def p(self, sign: int) -> float:
        """The one-sided p-value of the claim that the mean has this sign."""
        return float(stdtr(self.degrees, -sign * self.value / self.total_error)) if self.videos > 1 else 1.0

    def with_more_videos(self, factor: float) -> "Mean":
        """What a sample so many times as large would give, if the value stayed as it is."""
        video_error, videos = self.video_error / math.sqrt(factor), round(self.videos * factor)
        return replace(self, video_error=video_error, queries=self.queries * factor, videos=videos)


def means(columns: list[Floats], video: Ints, seed: int) -> list[Mean]:
    """Of each (seeds, queries) array. `video` is the source video of each query."""
    video = np.unique(video, return_inverse=True)[1]
    pooled = np.stack([column.mean(axis=0) for column in columns], axis=1)
    counts = np.bincount(video).astype(float)[:, None]
    errors = np.linalg.norm(deviations(video_sums(video, pooled), counts, seed), axis=0)
    return [
        Mean(float(column.mean()), float(error), seed_error(column), len(video), len(counts), len(column))
        for column, error in zip(columns, errors, strict=True)
    ]


def seed_error(column: Floats) -> float:
    seeds = len(column)
    return float(np.std(column.mean(axis=1), ddof=1) / seeds**0.5) if seeds > 1 else 0.0
