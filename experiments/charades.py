"""Make the moment runs of docs/results.md. Run it again to finish what was stopped.

    python experiments/charades.py --queries features/queries --video features/clips [METHOD]...

Each method gets the folder results/METHOD, with one prediction file a seed, and results/METHOD-probe likewise.
"""

from pathlib import Path

import click
from trials import DEPTH, SEEDS, Method, Trial, run_all

import cdcl_baselines
import cdcl_bench
from cdcl_bench.blind import BLIND

SPLIT = "charades-loc-test"
SIZE = {"width": 64, "heads": 4, "epochs": 8}
GRID = [
    SIZE | {"learning_rate": 1e-3, "span_weight": 0.1},
    SIZE | {"learning_rate": 3e-3, "span_weight": 0.1},
    SIZE | {"learning_rate": 3e-3, "span_weight": 0.01},
]
TUNED = ("xml", "xml-cdcl", "xml-rotation", "reloclnet", "reloclnet-cdcl", "reloclnet-rotation")
METHODS = {
    "position-free": Method("position-free"),
    **{name: Method(name, tuned_as=name) for name in TUNED},
    "xml-cosine": Method("xml-cosine", "xml"),
    "xml-cdcl-no-tcl": Method("xml-cdcl", "xml-cdcl", ("no-tcl",)),
    "xml-cdcl-no-losses": Method("xml-cdcl", "xml-cdcl", ("no-losses",)),
    # Other readings of the paper. In the second, equations 9 and 11 are summed over a video's 30 or so clips, and
    # equation 10 is a mean over the 64 channels.
    "xml-cdcl-both-layers": Method("xml-cdcl", "xml-cdcl", settings={"retrieval_layer": "first"}),
    "xml-cdcl-summed": Method(
        "xml-cdcl",
        "xml-cdcl",
        settings={"location_weight": 0.03, "independence_weight": 0.03, "content_weight": 0.0001 / 64},
    ),
    # The paper's number of epochs, in case the deeper model only learns more slowly.
    "xml-long": Method("xml", "xml", settings={"epochs": 20}),
    "xml-cdcl-long": Method("xml-cdcl", "xml-cdcl", settings={"epochs": 20}),
}
UNTRAINED = {"chance": SEEDS, "prior": SEEDS, "fixed-window": (0,), "whole-video": (0,), "similarity": (0,)}


def evaluate(trial: Trial, name: str, seed: int) -> None:
    model = trial.trained(name, seed) if name in METHODS else name
    inputs = {} if name in BLIND else trial.inputs
    predictions, probe = Path("results", name, f"seed{seed}.parquet"), Path("results", f"{name}-probe", f"seed{seed}")
    if not predictions.exists():
        settings = {"seed": seed} if name in BLIND else {}
        cdcl_baselines.predict(model, predictions, split=SPLIT, settings=settings, depth=DEPTH, scores=False, **inputs)
    # A probe's seed also makes the probe, so a blind baseline is probed once.
    if not (probe / "predictions.parquet").exists() and not (name in BLIND and seed):
        cdcl_bench.run_probe(model, probe, split=SPLIT, kinds=["move", "swap"], **inputs)


@click.command()
@click.argument("methods", nargs=-1, type=click.Choice([*UNTRAINED, *METHODS]))
@click.option("--queries", required=True, help="Query features.")
@click.option("--video", required=True, help="Clip features.")
@click.option("--device", default="auto")
@click.option("--jobs", default=1, help="Runs at a time.")
def main(methods: tuple[str, ...], jobs: int, **inputs: str) -> None:
    trial, names = Trial(SPLIT, METHODS, GRID, inputs), methods or (*UNTRAINED, *METHODS)
    run_all(Trial.trained_at, trial.tuning_runs(names), jobs)
    run_all(evaluate, [(trial, name, seed) for name in names for seed in UNTRAINED.get(name, SEEDS)], jobs)


if __name__ == "__main__":
    main()
