"""Tell from the videos that a file names which gallery it searched.

A smaller gallery makes every recall higher. Only what an honest search would almost never do counts as a sign of
one, so a list that is short, or right, is never held against a file.
"""

import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cdcl_bench.arrays import Bools, Ints, offsets_of, owners, ranges
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import some
from cdcl_bench.findings import Finding
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import Predictions, Ranking, concatenated
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.matching import candidate_videos, true_videos
from cdcl_bench.scoring.targets import Target
from cdcl_bench.tasks import T2V, TASKS

NON_STANDARD = "non-standard"
UNLIKELY = math.log(1e-4)  # the log of the chance below which a pattern is no accident
TOP = 30  # of a list, where videos that were searched stand even if the others were appended
SAMPLED_VALUES = 1 << 21  # of a matrix
LARGEST_BATCH, MOST_SHARDS = 2048, 64


@dataclass(frozen=True)
class Gallery:
    """The videos that were searched. Only results in the standard gallery of one subset can be compared."""

    name: str
    videos: int
    standard: bool


class _Search(NamedTuple):
    """One task's lists. Videos are indices into `queries.videos`."""

    true_video: Ints  # of each list
    lists: Ranking
    videos: int

    def rivals(self, depth: int) -> tuple[Ints, Ints]:
        """The list and the video of each of the first predictions that names a wrong video."""
        lists = self.lists.first(depth)
        number = owners(lists.offsets)
        is_wrong = (lists.video != np.repeat(self.true_video, lists.lengths)) & (lists.video >= 0)
        return number[is_wrong], lists.video[is_wrong]


def searched_gallery(
    given: AnyPredictions, target: Target, queries: Queries, gallery: Collection[str]
) -> tuple[Gallery, list[Finding]]:
    """`queries` are those that are scored, and `gallery` the videos that should have been searched."""

    def non_standard(name: str, videos: int, cause: str) -> tuple[Gallery, list[Finding]]:
        text = f"{given.source}: the gallery is non-standard: {cause}"
        return Gallery(name, videos, False), [Finding("gallery", text)]

    if outside := _outside(given, target.queries, gallery):
        cause = (
            f"it names {len(outside):,} videos or texts that are not in {queries.source} ({some(outside, 3)}). "
            "They count as misses, so its recall cannot be compared with other results."
        )
        return non_standard(NON_STANDARD, len(gallery) + len(outside), cause)
    has_gap = target.split is not None and target.split.has_gap(target.subset)
    searches = _searches(given, queries, has_gap)
    if target.split is not None and has_gap:
        ood_videos = set(target.split.videos("test_ood"))
        is_ood = np.array([name in ood_videos for name in queries.videos])
        if any(_searched_apart(search, is_ood) for search in searches):
            cause = (
                "test_iid and test_ood were searched apart, as the queries of one never name a video of the other. "
                "Their galleries differ in size, so their recalls cannot be compared. Search test.jsonl as one."
            )
            return non_standard("test_iid and test_ood apart", len(gallery), cause)
    if any(test(search) for search in searches for test in (_same_few_videos, _within_batches, _equal_closed_groups)):
        cause = (
            "groups of queries name only the videos of their own group, as if each batch had been searched alone. "
            f"That raises recall. Search all {len(gallery):,} videos for every query."
        )
        return non_standard(f"{NON_STANDARD}, in batches", len(gallery), cause)
    return Gallery(target.subset or "annotations", len(gallery), True), []


def _corpus_tasks(predictions: Predictions) -> list[str]:
    return [task for task in predictions.tasks if TASKS[task].searches_gallery]


def _outside(given: AnyPredictions, queries: Queries, gallery: Collection[str]) -> list[str]:
    if isinstance(given, Similarities):
        return [name for name in given.ids()[1] if name not in gallery]
    outside: dict[str, None] = {}
    for task in _corpus_tasks(given):
        names, known = given.candidates(task), queries.row_of if TASKS[task].ranks == "texts" else gallery
        strangers = [number for number, name in enumerate(names) if name not in known]
        if strangers:
            is_named = np.bincount(given.tasks[task].video, minlength=len(names)) > 0
            outside |= {names[number]: None for number in strangers if is_named[number]}
    return list(outside)


def _searches(given: AnyPredictions, queries: Queries, has_gap: bool) -> list[_Search]:
    if isinstance(given, Similarities):
        return _searches_of_matrix(given, queries, has_gap)
    searches = []
    for task in _corpus_tasks(given):
        ranking = given.tasks[task]
        if given.has_ties(task):
            ranking = _without_masked(ranking)
        lists = Ranking(ranking.query_ids, ranking.offsets, candidate_videos(given, task, queries).take(ranking.video))
        searches.append(_Search(true_videos(given, task, queries), lists, len(queries.videos)))
    return searches


def _without_masked(ranking: Ranking) -> Ranking:
    """Videos that tie at the very bottom of a list were masked, not searched."""
    filled = np.flatnonzero(ranking.lengths)
    tie_start, size = ranking.tie_blocks(ranking.offsets[filled + 1] - 1)
    ends = ranking.offsets[1:].copy()
    ends[filled] = np.where(size > 1, tie_start, ends[filled])
    return ranking.where(np.arange(len(ranking.video)) < np.repeat(ends, ranking.lengths))


def _searches_of_matrix(given: Similarities, queries: Queries, has_gap: bool) -> list[_Search]:
    """Of the entries above a mask, where the lowest value fills much of the matrix; or else of the best entries."""
    query_ids, video_ids = given.ids()
    step = given.matrix.size // SAMPLED_VALUES + 1
    probe = given.matrix[:: len(query_ids) // 50 + 1]
    floor = probe.min()
    if np.mean(probe == floor) > 0.1:
        is_searched = given.matrix > floor
        lists = Ranking(query_ids, offsets_of(is_searched.sum(axis=1)), is_searched.nonzero()[1])
    elif has_gap:
        sample = Similarities(given.matrix[::step], query_ids[::step], video_ids)
        lists = concatenated(sample.lists_in_blocks(TOP)[T2V.name])
    else:
        return []
    video_of_column = np.array([queries.video_of[name] for name in video_ids])
    true_video = queries.video[[queries.row_of[name] for name in lists.query_ids]]
    return [_Search(true_video, Ranking(lists.query_ids, lists.offsets, video_of_column[lists.video]), len(video_ids))]


def _searched_apart(search: _Search, is_ood: Bools) -> bool:
    """Whether the wrong videos of one side's queries all lie on that side, beyond chance."""
    number, video = search.rivals(TOP)
    asks_ood = is_ood[search.true_video][number]
    chances_by_list, chances_by_video = [], []
    for side in (False, True):
        own = asks_ood == side
        if own.any() and (is_ood[video[own]] == side).all():
            log_chance = math.log(np.mean(is_ood == side))
            pairs = np.unique(number[own].astype(np.int64) * search.videos + video[own])
            chances_by_list.append(len(pairs) * log_chance)
            chances_by_video.append(len(np.unique(video[own])) * log_chance)
    if len(chances_by_list) == 2:
        return sum(chances_by_list) < UNLIKELY
    # A poor model gives every query the same few videos, so one side alone is judged by its distinct videos.
    return any(chance < UNLIKELY for chance in chances_by_video)


def _same_few_videos(search: _Search) -> bool:
    """Whether queries on different videos list the very same small set of videos, which always holds their own."""
    lists = search.lists
    if lists.lengths.min() == 0 or not 5 <= np.median(lists.lengths) <= search.videos / 2:
        return False
    is_true = lists.video == np.repeat(search.true_video, lists.lengths)
    if not np.logical_or.reduceat(is_true, lists.offsets[:-1]).all():
        return False
    weights = np.random.default_rng(0).integers(1 << 40, size=search.videos + 1)
    content = np.add.reduceat(weights[lists.video], lists.offsets[:-1])  # equal for equal sets, in any order
    group = np.unique(content, return_inverse=True)[1]
    group_of_pair = np.unique(group.astype(np.int64) * search.videos + search.true_video) // search.videos
    return bool(np.mean(np.bincount(group_of_pair)[group] >= 3) >= 0.8)


def _in_batches(number: Ints, size: Ints, count: int) -> Ints:
    return number // size


def _in_even_shards(number: Ints, shards: Ints, count: int) -> Ints:
    size, larger = np.maximum(count // shards, 1), count % shards  # the first shards take one more each
    shard: Ints = np.maximum(number // (size + 1), (number - larger) // size)
    return shard


def _in_turn(number: Ints, shards: Ints, count: int) -> Ints:
    return number % shards


def _within_batches(search: _Search) -> bool:
    """Whether, for some usual way to divide the file, every wrong video belongs to a query of the same group."""
    number, video = search.rivals(10)
    count = len(search.true_video)
    if len(number) < 100:
        return False
    # A few wrong videos rule out almost every way: none of the queries on such a video is in the asking group.
    few = slice(None, None, len(number) // 20)
    on_video = np.bincount(search.true_video, minlength=search.videos)
    others = np.argsort(search.true_video)[ranges(offsets_of(on_video)[video[few]], on_video[video[few]])]
    askers = np.repeat(number[few], on_video[video[few]])
    firsts = offsets_of(on_video[video[few]])[:-1]
    shards = np.arange(2, MOST_SHARDS + 1)
    ways = {
        _in_batches: np.arange(4, min(LARGEST_BATCH, (count + 1) // 2) + 1),
        _in_even_shards: shards,
        _in_turn: shards,
    }
    for group_of, sizes in ways.items():
        is_together = group_of(others, sizes[:, None], count) == group_of(askers, sizes[:, None], count)
        for size in sizes[np.logical_or.reduceat(is_together, firsts, axis=1).all(axis=1)]:
            group = group_of(np.arange(count), size, count)
            pairs = np.unique(group * search.videos + search.true_video)
            fraction_searched = np.bincount(pairs // search.videos)[group].mean() / search.videos
            if fraction_searched < 0.9 and np.isin(group[number] * search.videos + video, pairs).all():
                return len(np.unique(video)) * math.log(fraction_searched) < UNLIKELY
    return False


def _equal_closed_groups(search: _Search) -> bool:
    """Whether long lists fall into groups that never name each other's videos, and that are equally large.

    A gallery's natural groups, such as the programmes of TVR, may be closed too, but differ in size.
    """
    number, video = search.rivals(10)
    if len(video) < 5 * len(search.true_video):
        return False
    true_video, sizes = search.true_video[number], list[int]()
    while len(video) and len(sizes) < 4:
        is_reached, reached = np.arange(search.videos) == true_video[0], 0
        while reached < is_reached.sum() <= search.videos / 2:
            reached = is_reached.sum()
            touches = is_reached[video] | is_reached[true_video]
            is_reached[video[touches]] = is_reached[true_video[touches]] = True
        if is_reached.sum() > search.videos / 2:
            return False
        sizes.append(int(is_reached[search.true_video].sum()))
        video, true_video = video[~touches], true_video[~touches]
    return max(Counter(sizes).values()) >= 3
