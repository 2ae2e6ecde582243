"""Judge settings of `position-free` without test: on three folds of the videos of a split's train and val.

    python experiments/position_free_folds.py --queries queries --video clips "" "epochs=16" "width=128 heads=4"

Each argument is one candidate. The figures are VMR recall anywhere, as a mean over folds and seeds.
"""

import logging
from pathlib import Path

import click
import numpy as np
from trials import Method, Trial, make_fold, run_all

import cdcl_bench

FOLDS = 3


def make_folds(name: str) -> list[cdcl_bench.Split]:
    split = cdcl_bench.load_split(name)
    videos = sorted([*split.videos("train"), *split.videos("val")])
    labels = [split.folder / "train.jsonl", split.folder / "val.jsonl"]
    return [make_fold(f"{name}-fold{fold}", videos, videos[fold::FOLDS], annotations=labels) for fold in range(FOLDS)]


def probe_folder(trial: Trial, name: str, seed: int) -> Path:
    return Path("results", trial.split, name, f"seed{seed}")


def evaluate(trial: Trial, name: str, seed: int) -> None:
    logging.disable(logging.WARNING)  # that a fold has no val
    if not (probe_folder(trial, name, seed) / "predictions.parquet").exists():
        cdcl_bench.run_probe(trial.trained(name, seed), probe_folder(trial, name, seed), **trial.inputs)


@click.command()
@click.argument("candidates", nargs=-1, required=True)
@click.option("--split", default="charades-loc-test")
@click.option("--queries", required=True, help="Query features.")
@click.option("--video", required=True, help="Clip features.")
@click.option("--device", default="auto")
@click.option("--seeds", default=1)
@click.option("--jobs", default=1, help="Runs at a time.")
def main(candidates: tuple[str, ...], split: str, seeds: int, jobs: int, **inputs: str) -> None:
    methods = {
        candidate or "defaults": Method("position-free", settings=dict(pair.split("=") for pair in candidate.split()))
        for candidate in candidates
    }
    trials = [Trial(str(fold), methods, [], inputs) for fold in make_folds(split)]
    calls = {name: [(trial, name, seed) for trial in trials for seed in range(seeds)] for name in methods}
    run_all(evaluate, [call for own in calls.values() for call in own], jobs)
    for name, own in calls.items():
        folders = [probe_folder(*call) for call in own]
        recalls = [cdcl_bench.score_probe(folder, folder / "predictions.parquet").anywhere for folder in folders]
        means = [f"{metric} {np.mean([recall[metric] for recall in recalls]):.1f}" for metric in ("R1@0.5", "R1@0.7")]
        click.echo(f"{name}: {', '.join(means)}")


if __name__ == "__main__":
    main()
