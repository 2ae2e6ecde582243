"""Score videos by how common their moments are, and deal them into subsets."""

import hashlib
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.splits.density import density

SUBSETS = ("train", "val", "test_iid", "test_ood")
MIN_VIDEOS = 11  # the fewest of which 5% rounds to one
LENGTH_GROUPS = 20
DIGITS = 11  # scores are ranked as they are stored, so a machine's rounding noise cannot break a tie


class Placed(NamedTuple):
    """A video's subset and its frequency score, which is None if none of its moments has a length."""

    subset: str
    score: float | None


def _video_means(queries: Queries, values: Floats) -> Floats:
    video = queries.video[queries.moments[1]]
    with np.errstate(invalid="ignore"):
        return np.bincount(video, values, len(queries.videos)) / np.bincount(video, minlength=len(queries.videos))


def _by_density(queries: Queries) -> tuple[Floats, list[list[int]]]:
    """The paper's criterion: the density of relative (start, end), with all videos competing."""
    return _video_means(queries, density(queries.moments[0])), [list(range(len(queries.videos)))]


def _by_location(queries: Queries) -> tuple[Floats, list[list[int]]]:
    """The density of relative centres, with videos competing only against those whose moments are as long."""
    points = queries.moments[0]
    length = np.nan_to_num(_video_means(queries, points[:, 1] - points[:, 0])).round(DIGITS).tolist()
    order = sorted(range(len(length)), key=lambda i: (length[i], queries.videos[i]))
    groups = np.array_split(order, min(LENGTH_GROUPS, len(order) // 5))
    return _video_means(queries, density(points.mean(axis=1, keepdims=True))), [group.tolist() for group in groups]


# A criterion gives each video a score, and the groups within which the lowest fifth becomes test_ood.
CRITERIA: dict[str, Callable[[Queries], tuple[Floats, list[list[int]]]]] = {
    "density": _by_density,
    "location": _by_location,
}


def assign(queries: Queries, criterion: str, seed: int) -> dict[str, Placed]:
    """Place every video, in order of id."""
    if criterion not in CRITERIA:
        raise InputError(f"There is no criterion {criterion!r}. Choose from {', '.join(CRITERIA)}.")
    queries.require("split", times=True, durations=True)
    queries = queries.sorted()
    videos = queries.videos
    if len(videos) < MIN_VIDEOS:
        raise InputError(f"{queries.source}: has {len(videos)} videos, too few: the subsets need {MIN_VIDEOS} or more.")
    try:
        exact, groups = CRITERIA[criterion](queries)
    except InputError as error:
        raise InputError(f"{queries.source}: {error}") from None
    scores = [None if math.isnan(score) else float(f"{score:.{DIGITS}g}") for score in exact.tolist()]

    subset: dict[int, str] = {}
    seen = 0
    for group in groups:
        seen += len(group)
        rarest = sorted(group, key=lambda i: (math.inf if scores[i] is None else scores[i], videos[i]))
        subset |= dict.fromkeys(rarest[: seen // 5 - len(subset)], "test_ood")
    rest = [queries.video_of[name] for name in shuffled([v for i, v in enumerate(videos) if i not in subset], seed)]
    held = round(len(videos) / 20)
    subset |= dict.fromkeys(rest[:held], "val") | dict.fromkeys(rest[held : 2 * held], "test_iid")
    return dict(sorted((name, Placed(subset.get(i, "train"), scores[i])) for i, name in enumerate(videos)))


def shuffled(videos: list[str], seed: int) -> list[str]:
    """An order that depends on no library version, file order or machine."""
    return sorted(videos, key=lambda name: hashlib.sha256(f"{seed}:{name}".encode()).digest())


def assignment_digest(videos: dict[str, Placed]) -> str:
    return hashlib.sha256("".join(f"{name}\t{videos[name].subset}\n" for name in sorted(videos)).encode()).hexdigest()
