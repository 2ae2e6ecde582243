"""The blind baselines that stand beside a model."""

from contextlib import suppress
from typing import NamedTuple

from cdcl_bench.blind import BLIND, CHANCE, WHOLE_VIDEO, Answer, answered
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.measures.moments import recall
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.scoring.views import moments_in_true_video
from cdcl_bench.splits.split import Split
from cdcl_bench.tasks import VMR


class Floor(NamedTuple):
    predictions: dict[str, Predictions]  # by name; the best, if one was chosen, is the first
    chosen_on: str | None = None  # the subset


def blind_floor(queries: Queries, split: Split | None, labels: Queries | None) -> Floor:
    """The one with the best R1@0.5 on val, or on train if there is no val; then chance and the whole video.

    The whole video is weak on val but often strong on the long moments of test-OOD. Without training labels there
    are only the baselines that need none.
    """
    if not queries.timed:
        return Floor({})
    train = split.queries("train", labels).with_moments() if split and split.size("train") else queries.take([])
    learned: dict[str, Answer] = {}
    for name, baseline in BLIND.items():
        if not baseline.needs_training or (train.timed and len(train.moments[0])):
            with suppress(InputError):  # training moments that have no density teach it nothing
                learned[name] = baseline.learn(train)
    if split is None or CHANCE not in learned:
        return Floor({name: answered(name, answer, queries) for name, answer in learned.items()})

    val = split.queries("val", labels).with_moments() if split.size("val") else train
    chooser = val if val.timed else train

    def recall_there(name: str) -> float:
        moments = moments_in_true_video(answered(name, learned[name], chooser), VMR.name, chooser)
        return float(recall(moments, 1, 0.5).mean())

    shown = dict.fromkeys([max(learned, key=recall_there), CHANCE, WHOLE_VIDEO])
    return Floor(
        {name: answered(name, learned[name], queries) for name in shown}, "train" if chooser is train else "val"
    )
