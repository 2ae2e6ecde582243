"""The blind baselines that stand beside a model."""

from contextlib import suppress

from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.measures.guesses import in_true_video
from cdcl_bench.measures.recall import Columns
from cdcl_bench.measures.registry import task_values
from cdcl_bench.splits.split import Split


def blind_values(split: Split, queries: Queries, ious: list[float], labels: Queries | None) -> dict[str, Columns]:
    """The VMR values of the one with the best R1@0.5 on val, and then of the whole video.

    That one is always there, as it is weak on val and often strong on the long moments of test-OOD.
    There are none where the split lacks training or val moments, or durations.
    """
    if not (split.size("train") and split.size("val") and (split.built or labels)):
        return {}
    train, val = split.queries("train", labels), split.queries("val", labels)
    if not (train.timed and val.timed and queries.timed):
        return {}

    def scored(name: str, asked: Queries, thresholds: list[float]) -> Columns:
        guesses = in_true_video(blind_predictions(name, asked, train), "VMR", asked)
        return task_values("VMR", asked, guesses, thresholds)

    on_val = {}
    for name in BLIND:
        with suppress(InputError):  # training moments that have no length, or no density, teach it nothing
            on_val[name] = scored(name, val, [0.5])["R1@0.5"].mean()
    best = max(on_val, key=on_val.__getitem__)
    return {name: scored(name, queries, ious) for name in dict.fromkeys([best, "whole-video"])}
