"""Make the moment runs of docs/results.md. Run it again to finish what was stopped.

    python experiments/charades.py --queries features/queries --video features/clips [METHOD]...

Each method gets the folder results/METHOD, with one prediction file a seed, and results/METHOD-probe likewise.
"""

import json
import logging
from pathlib import Path
from typing import Any, NamedTuple

import click

import cdcl_baselines
from cdcl_bench.blind import BLIND
from cdcl_bench.probes.running import run_probe

SPLIT, SEEDS, DEPTH = "charades-loc-test@v1", (0, 1, 2), 10
SIZE = {"width": 64, "heads": 4, "epochs": 8}
GRID = [
    {"learning_rate": 1e-3, "span_weight": 0.1},
    {"learning_rate": 3e-3, "span_weight": 0.1},
    {"learning_rate": 3e-3, "span_weight": 0.01},
]


class Method(NamedTuple):
    model: str
    tuned_as: str | None = None  # the method whose point of the grid it takes
    presets: tuple[str, ...] = ()
    settings: tuple[tuple[str, Any], ...] = ()


TUNED = ("xml", "xml-cdcl", "xml-rotation", "reloclnet", "reloclnet-cdcl", "reloclnet-rotation")
METHODS = {
    "position-free": Method("position-free"),
    **{name: Method(name, name) for name in TUNED},
    "xml-cosine": Method("xml-cosine", "xml"),
    "xml-cdcl-no-tcl": Method("xml-cdcl", "xml-cdcl", ("no-tcl",)),
    "xml-cdcl-no-losses": Method("xml-cdcl", "xml-cdcl", ("no-losses",)),
    # The paper's number of epochs, in case the deeper model only learns more slowly.
    "xml-long": Method("xml", "xml", settings=(("epochs", 20),)),
    "xml-cdcl-long": Method("xml-cdcl", "xml-cdcl", settings=(("epochs", 20),)),
    # Other readings of the paper. In the second, equations 9 and 11 are summed over a video's 30 or so clips, and
    # equation 10 is a mean over the 64 channels.
    "xml-cdcl-both-layers": Method("xml-cdcl", "xml-cdcl", settings=(("retrieval_layer", "first"),)),
    "xml-cdcl-summed": Method(
        "xml-cdcl",
        "xml-cdcl",
        settings=(("location_weight", 0.03), ("independence_weight", 0.03), ("content_weight", 0.0001 / 64)),
    ),
}
UNTRAINED = {"chance": SEEDS, "prior": SEEDS, "fixed-window": (0,), "whole-video": (0,), "similarity": (0,)}


def trained(name: str, point: int | None, seed: int, features: dict[str, str]) -> Path:
    method = METHODS[name]
    settings = ({} if point is None else SIZE | GRID[point]) | dict(method.settings)
    folder = Path("runs", f"{name}-seed{seed}" if point is None else f"{name}-point{point}-seed{seed}")
    cdcl_baselines.train(
        method.model, folder, split=SPLIT, presets=method.presets, settings=settings, seed=seed, **features
    )
    return folder


def best_point(name: str, features: dict[str, str]) -> int:
    """Seed 0 is trained at every point of the grid, and judged on val by the sum that also selects its epoch."""

    def merit(point: int) -> float:
        record = json.loads((trained(name, point, 0, features) / "run.json").read_text())
        return float(record["progress"]["best_score"])

    return max(range(len(GRID)), key=merit)


def evaluate(name: str, model: str | Path, seed: int, **inputs: Any) -> None:
    predictions, probe = Path("results", name, f"seed{seed}.parquet"), Path("results", f"{name}-probe", f"seed{seed}")
    if not predictions.exists():
        settings = {"seed": seed} if model in BLIND else {}
        cdcl_baselines.predict(model, predictions, split=SPLIT, settings=settings, depth=DEPTH, scores=False, **inputs)
    # A probe's seed also makes the probe, so a blind baseline is probed once.
    if not (probe / "predictions.parquet").exists() and not (model in BLIND and seed):
        run_probe(model, probe, split=SPLIT, kinds=["move", "swap"], **inputs)


@click.command()
@click.argument("methods", nargs=-1, type=click.Choice([*UNTRAINED, *METHODS]))
@click.option("--queries", required=True, help="Query features.")
@click.option("--video", required=True, help="Clip features.")
def main(methods: tuple[str, ...], **features: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    for name in methods or [*UNTRAINED, *METHODS]:
        if name in UNTRAINED:
            for seed in UNTRAINED[name]:
                evaluate(name, name, seed, **({} if name in BLIND else features))
            continue
        tuned_as = METHODS[name].tuned_as
        point = best_point(tuned_as, features) if tuned_as else None
        for seed in SEEDS:
            evaluate(name, trained(name, point, seed, features), seed)


if __name__ == "__main__":
    main()
