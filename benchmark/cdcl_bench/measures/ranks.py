"""Where the right answer stands in a ranking, and the measures of that: recall at K, median rank and mean rank.

Tied candidates count at their expectation over all orders, so no order of a file can gain from them.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.measures.measure import Measure, Shown


def chance_in_top(k: int, above: Ints, tied: Ints, correct: Ints | int = 1) -> Floats:
    """The chance that a right answer is among the first k.

    `above` candidates rank higher than a block of `tied` candidates in random order, of which `correct` are right.
    """
    places = np.clip(k - above, 0, tied)  # of the block, among the first k
    if np.max(correct) <= 1:
        chance: Floats = places / np.maximum(tied, 1)
        return chance

    from scipy.stats import hypergeom

    chance = np.zeros(len(above))
    reached = places > 0
    chance[reached] = hypergeom.sf(0, tied[reached], np.asarray(correct)[reached], places[reached])
    return chance


@dataclass(frozen=True)
class Standing:
    """For each query, how many candidates rank `above` the true one, and how many are `tied` with it, itself included.

    Where a list is cut off before the true candidate, `tied` is 0 and `above` is the length of the list. Where a
    list is cut off within a tie, the tie may go on among the unlisted candidates, up to `tied_at_most`.
    """

    above: Ints
    tied: Ints
    tied_at_most: Ints
    candidates: int

    @property
    def best_rank(self) -> Floats:
        """The expected rank, from 1, if all that is unlisted goes in the model's favour."""
        rank: Floats = self.above + (np.maximum(self.tied, 1) + 1) / 2
        return rank

    @property
    def worst_rank(self) -> Floats:
        return np.where(self.tied > 0, self.above + (self.tied_at_most + 1) / 2, self.candidates)


def recall(standing: Standing, k: int) -> Floats:
    return chance_in_top(k, standing.above, standing.tied_at_most)


def rank_for_median(standing: Standing) -> Floats | None:
    is_known = np.median(standing.best_rank) == np.median(standing.worst_rank)
    return standing.best_rank if is_known else None


def rank_for_mean(standing: Standing) -> Floats | None:
    is_known = np.array_equal(standing.best_rank, standing.worst_rank)
    return standing.best_rank if is_known else None


def recall_at(k: int, shown: Shown = Shown.SUMMARY) -> Measure:
    description = f"The percentage of queries whose true answer is in the top {k}."
    return Measure(f"R@{k}", partial(recall, k=k), description=description, k=k, shown=shown)


MEDIAN_RANK = Measure(
    "MdR",
    rank_for_median,
    aggregate="median",
    higher_is_better=False,
    description="The median rank of the true answer.",
)
MEAN_RANK = Measure(
    "MnR",
    rank_for_mean,
    aggregate="mean",
    higher_is_better=False,
    description="The mean rank of the true answer.",
    lowest=1,
)
