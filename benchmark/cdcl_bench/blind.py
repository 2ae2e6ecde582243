"""Baselines that see neither the video nor the query. They answer VMR only: they cannot rank videos."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.ranking import Predictions, Ranking
from cdcl_bench.spans import temporal_iou
from cdcl_bench.splits.density import density
from cdcl_bench.tasks import VMR

GRID = 50  # a fixed window begins and ends at a multiple of 1/GRID of the video
SAMPLE = 10_000  # at most so many evenly spaced moments choose it
DRAWS = 5

# From the videos' durations, a random stream and a number of draws: (queries, predictions, 2) fractions of the video.
# RandomState is the one stream that NumPy promises never to change.
Answer = Callable[[Floats, "np.random.RandomState", int], Floats]


class Blind(NamedTuple):
    learn: Callable[[Queries], Answer]  # from the training labels
    needs_training: bool


def _always(window: Floats) -> Answer:
    return lambda durations, stream, draws: np.tile(window, (len(durations), 1, 1))


def _whole_video(train: Queries) -> Answer:
    return _always(np.array([0.0, 1.0]))


def _random_span(train: Queries) -> Answer:
    """Two points drawn uniformly from the video."""
    return lambda durations, stream, draws: np.sort(stream.random_sample((len(durations), draws, 2)), axis=2)


def _fixed_window(train: Queries) -> Answer:
    """The relative window that most training moments overlap with an IoU of 0.5 or more."""
    moments = train.moments[0]
    windows = np.stack(np.triu_indices(GRID + 1, 1), axis=1) / GRID
    start, end = np.ascontiguousarray(moments[:: len(moments) // SAMPLE + 1].T)
    hits = [np.count_nonzero(temporal_iou(first, last, start, end) >= 0.5) for first, last in windows]
    return _always(windows[np.argmax(hits)])


def _prior(train: Queries) -> Answer:
    """Training moments drawn at random for each query, the most common first."""
    moments = train.moments[0]
    commonness = density(moments).astype(np.float32)

    def answer(durations: Floats, stream: np.random.RandomState, draws: int) -> Floats:
        drawn = stream.randint(len(moments), size=(len(durations), draws))
        order = np.argsort(-commonness[drawn], axis=1, kind="stable")
        return moments[np.take_along_axis(drawn, order, axis=1)]

    return answer


def _chance(train: Queries) -> Answer:
    """The length in seconds of a random training moment, placed at random. It knows lengths and no positions."""
    moments, query = train.moments
    seconds = (moments[:, 1] - moments[:, 0]) * train.duration[query]

    def answer(durations: Floats, stream: np.random.RandomState, draws: int) -> Floats:
        shape = (len(durations), draws)
        length = np.minimum(seconds[stream.randint(len(seconds), size=shape)] / durations[:, None], 1)
        start = stream.random_sample(shape) * (1 - length)
        return np.stack([start, start + length], axis=2)

    return answer


WHOLE_VIDEO, CHANCE = "whole-video", "chance"
BLIND = {
    WHOLE_VIDEO: Blind(_whole_video, needs_training=False),
    "random-span": Blind(_random_span, needs_training=False),
    CHANCE: Blind(_chance, needs_training=True),
    "fixed-window": Blind(_fixed_window, needs_training=True),
    "prior": Blind(_prior, needs_training=True),
}


def blind_predictions(
    name: str, queries: Queries, train: Queries | None = None, *, seed: int = 0, draws: int = DRAWS
) -> Predictions:
    """Answer `queries` from the durations of their videos and the labels of `train` alone."""
    if name not in BLIND:
        raise InputError(f"There is no blind baseline {name!r}. Choose from {', '.join(BLIND)}.")
    queries.require("place a blind prediction in", times=False, durations=True)
    if train is None:
        train = queries.take([])
    if BLIND[name].needs_training and not len(train.moments[0]):
        raise InputError(f"{name} learns from training labels. Pass a built split with --split.")
    return answered(name, BLIND[name].learn(train), queries, seed, draws)


def answered(name: str, answer: Answer, queries: Queries, seed: int = 0, draws: int = DRAWS) -> Predictions:
    spans = answer(queries.duration, np.random.RandomState(seed), draws) * queries.duration[:, None, None]
    depth = spans.shape[1]
    ranking = Ranking(
        queries.ids,
        np.arange(len(queries) + 1) * depth,
        np.repeat(queries.video, depth),
        spans[..., 0].ravel(),
        spans[..., 1].ravel(),
        np.tile(1 / np.arange(1, depth + 1), len(queries)),
    )
    return Predictions(queries.videos, {VMR.name: ranking}, name)
