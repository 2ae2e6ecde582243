"""The blind baseline that stands beside a model: the best of them on val."""

from typing import NamedTuple

from cdcl_bench.analysis.blind import BLIND, blind_predictions
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.metrics.guesses import in_true_video
from cdcl_bench.metrics.recall import Columns
from cdcl_bench.metrics.registry import METRICS
from cdcl_bench.splits.split import Split


class Reference(NamedTuple):
    name: str
    values: Columns  # of VMR


def best_blind(split: Split, queries: Queries, ious: list[float], labels: Queries | None) -> Reference | None:
    """Chosen by VMR R1@0.5. None where the split lacks training or val moments, or durations."""
    if not (split.size("train") and split.size("val") and (split.built or labels)):
        return None

    def scored(name: str, asked: Queries, thresholds: list[float]) -> Columns:
        asked.require("score against", times=True)
        guesses = in_true_video(blind_predictions(name, asked, train), "VMR", asked)
        return {key: value for metric in METRICS["VMR"] for key, value in metric(asked, guesses, thresholds).items()}

    try:
        train, val = split.queries("train", labels), split.queries("val", labels)
        name = max(BLIND, key=lambda name: float(scored(name, val, [0.5])["R1@0.5"].mean()))
        return Reference(name, scored(name, queries, ious))
    except InputError:
        return None
