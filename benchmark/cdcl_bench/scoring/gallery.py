"""Tell from the videos that a submission names which gallery it searched."""

import numpy as np

from cdcl_bench.errors import InputError, some
from cdcl_bench.measures.guesses import query_rows
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.scoring.matching import Target
from cdcl_bench.scoring.result import Gallery


def searched_gallery(predictions: Predictions, target: Target) -> tuple[Gallery, list[str]]:
    """The gallery, and a warning if it is not the subset's own."""
    own = set(target.queries.videos)
    if predictions.videos and own.isdisjoint(predictions.videos):
        raise InputError(
            f"{predictions.source}: names none of the videos of {target.queries.source}. "
            f"It has {some(predictions.videos, 2)}; the labels have {some(target.queries.videos, 2)}."
        )
    searches = [task for task in predictions.tasks if task != "VMR"]
    named = np.zeros(len(predictions.videos), bool)
    for task in searches:
        named[predictions.tasks[task].video] = True
    if outside := [name for name, used in zip(predictions.videos, named, strict=True) if used and name not in own]:
        warning = (
            f"The gallery is non-standard: guesses name {len(outside):,} videos outside {target.queries.source} "
            f"({some(outside, 3)}). They count as misses, so corpus recall cannot be compared with other results."
        )
        return Gallery("non-standard", len(own) + len(outside), False), [warning]
    has_gap = target.split and target.split.has_gap(target.subset)
    if has_gap and any(_searched_apart(predictions, task, target) for task in searches):
        warning = (
            "test_iid and test_ood were searched apart: the queries of one never name a video of the other. "
            "Their galleries differ in size, so their corpus recalls cannot be compared. Search test.jsonl as one."
        )
        return Gallery("test_iid and test_ood apart", len(own), False), [warning]
    return Gallery(target.subset or "annotations", len(own), True), []


def _searched_apart(predictions: Predictions, task: str, target: Target) -> bool:
    assert target.split is not None
    ood, ranking = set(target.split.videos("test_ood")), predictions.tasks[task]
    asks = np.array([query.video in ood for query in target.queries])[query_rows(predictions, task, target.queries)]
    asks = np.repeat(asks, np.diff(ranking.offsets))
    names = np.array([name in ood for name in predictions.videos], bool)[ranking.video]
    return not ((asks & ~names).any() and (~asks & names).any())
