"""How a submission's top moments relate to where the training moments lie."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.reading import Annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.measures.guesses import in_true_video, located
from cdcl_bench.measures.registry import HEADLINE
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.reading import Given
from cdcl_bench.scoring.evaluation import evaluate, read_and_match, warned
from cdcl_bench.scoring.result import Result
from cdcl_bench.splits.density import density
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.statistics.gaps import quantile_bins
from cdcl_bench.statistics.intervals import estimates
from cdcl_bench.statistics.resampling import Estimate, deviations, t_quantile, video_sums

BINS = 5
BREAKDOWNS = ("position", "length", "type")


class Commonness(NamedTuple):
    """For each answered query, the per cent of training moments that are rarer than its true and its top moment."""

    true: Floats
    predicted: Floats
    pull: Estimate  # the mean of predicted minus true


@dataclass(frozen=True)
class Diagnosis:
    """Spans are relative to their videos. `answered` are the queries that have a guess in their true video."""

    result: Result
    source: str
    task: str
    prior: Floats
    prior_name: str
    answered: Ints
    predicted: Floats

    @property
    def metric(self) -> str:
        return HEADLINE[self.task]

    def recall(self, by: str) -> dict[str, Estimate]:
        """The headline recall within each group of queries."""
        values, video = (
            {self.task: {self.metric: self.result.values[self.task][self.metric]}},
            self.result.queries.video_rank,
        )
        return {
            name: estimates(values, video, rows, 0)[self.task][self.metric] for name, rows in self._groups(by).items()
        }

    def _groups(self, by: str) -> dict[str, Bools]:
        truth = self.result.queries.main_moments
        if by == "type":
            return self.result.types
        if by == "position":  # by the centre alone, so that length has no part in it
            rarity = -density(self.prior.mean(axis=1, keepdims=True), truth.mean(axis=1, keepdims=True)).round(9)
            groups = [bins == each for bins in [quantile_bins(rarity, BINS)] for each in np.unique(bins)]
            ends = {0: "1\ncommon", len(groups) - 1: f"{len(groups)}\nrare"}
            return {ends.get(i, str(i + 1)): rows for i, rows in enumerate(groups)}
        seconds = (np.diff(truth).ravel() * self.result.queries.duration).round(6)
        groups = [bins == each for bins in [quantile_bins(seconds, BINS)] for each in np.unique(bins)]
        return {f"{seconds[rows].min():.3g} to\n{seconds[rows].max():.3g} s": rows for rows in groups}

    @cached_property
    def commonness(self) -> Commonness:
        ladder = np.sort(density(self.prior))
        true, predicted = (
            100 * np.searchsorted(ladder, density(self.prior, spans)) / len(ladder)
            for spans in (self.result.queries.main_moments[self.answered], self.predicted)
        )
        video = np.unique(self.result.queries.video_rank[self.answered], return_inverse=True)[1]
        sums, counts = video_sums(video, np.stack([predicted - true, np.ones(len(true))], axis=1)).T[..., None]
        pull, half = (
            float(np.mean(predicted - true)),
            t_quantile(len(sums) - 1) * float(np.linalg.norm(deviations(sums, counts, 0))),
        )
        return Commonness(true, predicted, Estimate(pull, pull - half, pull + half))


def diagnose(
    predictions: Given,
    *,
    split: str | Split | None = None,
    subset: str | None = None,
    annotations: Annotations = (),
    splits_dir: PathLike = DEFAULT_DIR,
) -> Diagnosis:
    """Score moment predictions and set them against the training labels, or without a split against the scored ones."""
    given, target = read_and_match(predictions, split, subset, annotations, splits_dir)
    if isinstance(given, Similarities) or not {"VMR", "VCMR"} & given.tasks.keys():
        raise InputError(f"{given.source}: has no moments to analyse. Use score or compare for whole videos.")
    queries = target.queries
    queries.require("analyse", times=True, durations=True)
    result, given = warned(evaluate(given, target)), located(given, queries)
    task = "VMR" if "VMR" in given.tasks else "VCMR"
    guesses = in_true_video(given, task, queries)
    answered, first = np.unique(guesses.query, return_index=True)
    if not len(answered):
        raise InputError(f"{given.source}: has no guess in any query's true video, so there is nothing to analyse.")
    spans = np.clip(
        np.stack([guesses.start[first], guesses.end[first]], axis=1) / queries.duration[answered, None], 0, 1
    )
    trained = target.split is not None and target.split.size("train")
    prior = target.split.queries("train", target.labels) if target.split and trained else queries
    prior.require("analyse", times=True, durations=True)
    return Diagnosis(result, given.source, task, prior.moments[0], "training" if trained else "scored", answered, spans)
