"""Score videos by how common their moments are, and assign them to subsets."""

import hashlib
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.columns import pick
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.splits.density import density, spanning_axes

SUBSETS = ("train", "val", "test_iid", "test_ood")
TRAIN, VAL, TEST_IID, TEST_OOD = range(len(SUBSETS))
PERCENTAGES = (70.0, 5.0, 5.0, 20.0)  # of the videos in each subset, as in the paper
LENGTH_GROUPS = 20
MIN_GROUP = 5  # videos, of which the paper's fifth is one
DIGITS = 11  # scores are ranked as they are stored, so a machine's rounding noise cannot break a tie

Groups = list[list[int]]


class Assignment(NamedTuple):
    subset: Ints  # each query's index into SUBSETS
    scores: dict[str, float]  # by video, in order of id; NaN where none of its moments has a length


class Moments(NamedTuple):
    """Relative (start, end) points in order of their query's id, so that no order of the file changes a sum."""

    points: Floats
    video: Ints  # each point's index into `videos`
    videos: list[str]  # in order of id, by which a stable sort then breaks ties

    @classmethod
    def of(cls, queries: Queries) -> Moments:
        points, query = queries.moments
        place = np.empty(len(queries), np.int64)
        place[queries.id_order] = np.arange(len(queries))
        order = np.argsort(place[query], kind="stable")
        return cls(points[order], queries.video_rank[query[order]], queries.sorted_videos)

    def video_means(self, values: Floats) -> Floats:
        counts = np.bincount(self.video, minlength=len(self.videos))
        with np.errstate(invalid="ignore"):
            return np.bincount(self.video, values, len(self.videos)) / counts


def _by_density(moments: Moments, reference: Moments) -> tuple[Floats, Groups]:
    """The paper's criterion: the density of relative (start, end), with all videos competing."""
    axes = spanning_axes(reference.points)
    scores = moments.video_means(density(reference.points @ axes, moments.points @ axes))
    return scores, [list(range(len(moments.videos)))]


def _by_location(moments: Moments, reference: Moments) -> tuple[Floats, Groups]:
    """The density of relative centres, with videos competing only against those whose moments are as long."""
    centres, reference_centres = (each.points.mean(axis=1, keepdims=True) for each in (moments, reference))
    scores = moments.video_means(density(reference_centres, centres))
    start, end = moments.points.T
    length = np.nan_to_num(moments.video_means(end - start)).round(DIGITS)
    by_length = np.argsort(length, kind="stable")
    groups = np.array_split(by_length, np.clip(len(by_length) // MIN_GROUP, 1, LENGTH_GROUPS))
    return scores, [group.tolist() for group in groups]


# A criterion scores each video by the density of the reference moments, and says which videos compete for test_ood.
CRITERIA: dict[str, Callable[[Moments, Moments], tuple[Floats, Groups]]] = {
    "density": _by_density,
    "location": _by_location,
}


def assign(queries: Queries, criterion: str, seed: int, percentages: Sequence[float] | None = None) -> Assignment:
    """Assign every video to a subset."""
    queries.with_moments().require("split", times=True, durations=True)
    count = len(queries.videos)
    fractions = _fractions(percentages or PERCENTAGES)
    if not _fills_every_subset(count, fractions):
        fewest = next(enough for enough in range(count, 10**6) if _fills_every_subset(enough, fractions))
        raise InputError(f"{queries.source}: has {count} videos, too few: the subsets need {fewest} or more.")
    scores, rare = _rare_videos(queries, queries, criterion, fractions[TEST_OOD])

    sizes = _sizes(count, fractions)
    common = np.flatnonzero(~rare)
    order = common[random_order(pick(queries.sorted_videos, common.tolist()), seed)]
    subset = np.where(rare, TEST_OOD, TRAIN)
    subset[order[: sizes[VAL]]] = VAL
    subset[order[sizes[VAL] : sizes[VAL] + sizes[TEST_IID]]] = TEST_IID
    return Assignment(subset[queries.video_rank], scores)


def divide_test(test: Queries, train: Queries, criterion: str) -> Assignment:
    """The fifth of the test videos that is rarest under the training moments is test_ood, and the rest test_iid."""
    for queries in (train, test):
        queries.with_moments().require("apply a criterion", times=True, durations=True)
    if len(test.videos) < MIN_GROUP:
        raise InputError(f"{test.source}: has {len(test.videos)} videos, too few: a criterion needs {MIN_GROUP}.")
    scores, rare = _rare_videos(test, train, criterion, _fractions(PERCENTAGES)[TEST_OOD])
    return Assignment(np.where(rare, TEST_OOD, TEST_IID)[test.video_rank], scores)


def _rare_videos(
    queries: Queries, reference: Queries, criterion: str, fraction: Fraction
) -> tuple[dict[str, float], Bools]:
    """Each video's score, and whether it is among the lowest `fraction` of its group. Ties go by id."""
    if criterion not in CRITERIA:
        raise InputError(f"There is no criterion {criterion!r}. Choose from {', '.join(CRITERIA)}.")
    moments = Moments.of(queries)
    try:
        exact, groups = CRITERIA[criterion](moments, moments if reference is queries else Moments.of(reference))
    except InputError as error:
        raise InputError(f"{reference.source}: {error}") from None
    scores = [float(f"{score:.{DIGITS}g}") for score in exact.tolist()]
    rank = np.argsort(np.argsort(scores, kind="stable"))  # NaN comes last

    rare = np.zeros(len(scores), bool)
    seen = taken = 0
    for group in map(np.array, groups):
        seen += len(group)
        due = math.floor(seen * fraction)  # what one group loses by rounding down, a later one makes up
        rare[group[np.argsort(rank[group])[: due - taken]]] = True
        taken = due
    return dict(zip(moments.videos, scores, strict=True)), rare


def parse_percentages(shares: str | Sequence[float]) -> tuple[float, ...]:
    """`60/10/10/20`, or fractions that add up to 1, as the percentage of the videos in each subset."""
    try:
        values = [float(str(part).strip(" %")) for part in (shares.split("/") if isinstance(shares, str) else shares)]
    except ValueError:
        values = []
    if math.isclose(sum(values), 1):
        values = [round(100 * value, 9) for value in values]
    if len(values) != len(SUBSETS) or not math.isclose(sum(values), 100) or min(values) < 0:
        raise InputError(f"--shares takes four percentages that add up to 100, such as 60/10/10/20, not {shares}.")
    if not values[TRAIN] or not values[TEST_OOD] or any(0 < value < 0.01 for value in values):
        raise InputError("--shares must give a subset 0.01% of the videos or more. Only val and test_iid may have 0.")
    return tuple(values)


def _fractions(percentages: Sequence[float]) -> list[Fraction]:
    """Exact, since 29% of 100 videos would round down to 28 in floating point."""
    return [Fraction(str(percentage)) / 100 for percentage in percentages]


def _sizes(videos: int, fractions: list[Fraction]) -> list[int]:
    tested = [round(videos * fractions[VAL]), round(videos * fractions[TEST_IID])]
    tested.append(math.floor(videos * fractions[TEST_OOD]))
    return [videos - sum(tested), *tested]


def _fills_every_subset(videos: int, fractions: list[Fraction]) -> bool:
    return all(size > 0 for size, fraction in zip(_sizes(videos, fractions), fractions, strict=True) if fraction)


def random_order(videos: list[str], seed: int) -> list[int]:
    """The videos' indices in an order that depends on no library version, file order or machine."""
    keys = [hashlib.sha256(f"{seed}:{name}".encode()).digest() for name in videos]
    return sorted(range(len(videos)), key=keys.__getitem__)


def subset_of_videos(queries: Queries, subset: Ints) -> dict[str, str]:
    """Each video's subset, in order of id. A video of an imported split may be in several: `train+val`."""
    names = np.full(len(queries.videos), "", object)
    for index, name in enumerate(SUBSETS):
        names[np.flatnonzero(np.bincount(queries.video_rank[subset == index]))] += f"+{name}"
    return {video: name.removeprefix("+") for video, name in zip(queries.sorted_videos, names, strict=True)}


def assignment_digest(subset_of: dict[str, str]) -> str:
    return hashlib.sha256("".join(f"{name}\t{subset_of[name]}\n" for name in sorted(subset_of)).encode()).hexdigest()
