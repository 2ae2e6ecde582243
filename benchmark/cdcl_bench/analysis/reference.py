"""The blind baselines that stand beside a model."""

from cdcl_bench.analysis.blind import BLIND, blind_predictions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.metrics.guesses import in_true_video
from cdcl_bench.metrics.recall import Columns
from cdcl_bench.metrics.registry import task_values
from cdcl_bench.splits.split import Split


def blind_values(split: Split, queries: Queries, ious: list[float], labels: Queries | None) -> dict[str, Columns]:
    """The VMR values of the one with the best R1@0.5 on val, and then of the whole video.

    That one is always there, as it is weak on val and often strong on the long moments of test-OOD.
    There are none where the split lacks training or val moments, or durations.
    """
    if not (split.size("train") and split.size("val") and (split.built or labels)):
        return {}

    def scored(name: str, asked: Queries, thresholds: list[float]) -> Columns:
        asked.require("score against", times=True)
        guesses = in_true_video(blind_predictions(name, asked, train), "VMR", asked)
        return task_values("VMR", asked, guesses, thresholds)

    try:
        train, val = split.queries("train", labels), split.queries("val", labels)
        name = max(BLIND, key=lambda name: float(scored(name, val, [0.5])["R1@0.5"].mean()))
        return {each: scored(each, queries, ious) for each in dict.fromkeys([name, "whole-video"])}
    except InputError:
        return {}
