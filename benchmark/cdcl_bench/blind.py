"""Baselines that see neither the video nor the query. They answer VMR only: they cannot rank videos."""

from collections.abc import Callable

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.ranking import Predictions, Ranking
from cdcl_bench.spans import temporal_iou
from cdcl_bench.splits.density import density

GRID = 50  # a fixed window begins and ends at a multiple of 1/GRID of the video
SAMPLE = 10_000  # at most so many evenly spaced moments choose it
DRAWS = 5


def _whole_video(train: Floats, count: int, seed: int, draws: int) -> Floats:
    return np.tile([0.0, 1.0], (count, 1, 1))


def _fixed_window(train: Floats, count: int, seed: int, draws: int) -> Floats:
    """The relative window that most training moments overlap with an IoU of 0.5 or more."""
    windows = np.stack(np.triu_indices(GRID + 1, 1), axis=1) / GRID
    start, end = np.ascontiguousarray(train[:: len(train) // SAMPLE + 1].T)
    hits = [np.count_nonzero(temporal_iou(a, b, start, end) >= 0.5) for a, b in windows]
    return np.tile(windows[np.argmax(hits)], (count, 1, 1))


def _prior(train: Floats, count: int, seed: int, draws: int) -> Floats:
    """Training moments drawn at random for each query, the most common first."""
    drawn = np.random.RandomState(seed).randint(len(train), size=(count, draws))  # a stream that NumPy keeps fixed
    order = np.argsort(-density(train).astype(np.float32)[drawn], axis=1, kind="stable")
    return train[np.take_along_axis(drawn, order, axis=1)]


# Each gives (queries, guesses, 2) relative spans from the relative spans of the training moments.
BLIND: dict[str, Callable[[Floats, int, int, int], Floats]] = {
    "whole-video": _whole_video,
    "fixed-window": _fixed_window,
    "prior": _prior,
}


def blind_predictions(
    name: str, queries: Queries, train: Queries | None = None, *, seed: int = 0, draws: int = DRAWS
) -> Predictions:
    """Answer `queries` from the durations of their videos and the labels of `train` alone."""
    if name not in BLIND:
        raise InputError(f"There is no blind baseline {name!r}. Choose from {', '.join(BLIND)}.")
    queries.require("place a blind guess in", times=False, durations=True)
    moments = np.empty((0, 2)) if train is None else train.moments[0]
    if not len(moments) and name != "whole-video":
        raise InputError(f"{name} learns from training labels. Pass a built split with --split.")
    spans = BLIND[name](moments, len(queries), seed, draws) * queries.duration[:, None, None]
    depth = spans.shape[1]
    ranking = Ranking(
        queries.ids,
        np.arange(len(queries) + 1) * depth,
        np.repeat(queries.video, depth),
        spans[..., 0].ravel(),
        spans[..., 1].ravel(),
        np.tile(1 / np.arange(1, depth + 1), len(queries)),
    )
    return Predictions(queries.videos, {"VMR": ranking}, name)
