"""Make the text-video runs of docs/results.md, and print their comparisons. Run it again to finish what was stopped.

    python experiments/msrvtt.py test_videodatainfo.json MSRVTT_JSFUSION_test.csv --queries texts --video frames

The 1,000 videos of MSR-VTT 1k-A are divided into five folds. Each fold is the test set once, with all its captions,
and a tenth of the other videos are val. Settings are chosen anew for each fold, so no test video has a say in them.
"""

import logging
import random
from pathlib import Path

import click
import numpy as np
from trials import SEEDS, Method, Trial, make_fold, run_all

import cdcl_baselines
import cdcl_bench
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.predictions.matrix import Similarities

FOLDS = 5
BELOW_ANY_COSINE = -2.0
RECIPE = {"max_steps": 96, "batch_size": 32, "layers": 1, "frames": 6, "scale": 20}  # sized for a CPU
GRID = [RECIPE | {"learning_rate": rate} for rate in (3e-5, 1e-4, 3e-4)]
# Other readings of the paper, and a control for its dictionary.
READINGS = {
    "cvse-no-paragraphs": Method("cvse", "cvse", settings={"paragraphs": False}),
    "cvse-literal-prior": Method("cvse", "cvse", settings={"prior": "literal"}),
    "cvse-random-dictionary": Method("cvse", "cvse", settings={"dictionary": "random"}),
}
METHODS = {
    "clip4clip": Method("clip4clip", tuned_as="clip4clip"),
    "cvse": Method("cvse", tuned_as="cvse"),
    "cvse-neither": Method("cvse", "cvse", ("no-intervention", "no-conditioning")),
    "cvse-no-conditioning": Method("cvse", "cvse", ("no-conditioning",)),
    "cvse-no-intervention": Method("cvse", "cvse", ("no-intervention",)),
    **READINGS,
}
UNTRAINED = "pooled-similarity"
ONE_SEED = (UNTRAINED, *READINGS)


def seeds_of(name: str) -> tuple[int, ...]:
    return (0,) if name in ONE_SEED else SEEDS


def make_folds(annotations: str, videos: list[str]) -> list[cdcl_bench.Split]:
    shuffled = random.Random(0).sample(sorted(videos), len(videos))
    return [
        make_fold(f"msrvtt-fold{fold}", videos, shuffled[fold::FOLDS], annotations=annotations, hold_out=0.1)
        for fold in range(FOLDS)
    ]


def matrix_path(trial: Trial, name: str, seed: int) -> Path:
    return Path("results", trial.split, name, f"seed{seed}.npz")


def evaluate(trial: Trial, name: str, seed: int) -> None:
    if not matrix_path(trial, name, seed).exists():
        model = name if name == UNTRAINED else trial.trained(name, seed)
        cdcl_baselines.predict(model, matrix_path(trial, name, seed), split=trial.split, **trial.inputs)


def over_all_folds(trials: list[Trial], name: str, seed: int, captions: Queries) -> Similarities:
    """One matrix in which a caption ranks the videos of its own fold first, so that all folds are scored as one."""
    column_of = {video: column for column, video in enumerate(captions.videos)}
    matrix = np.full((len(captions), len(column_of)), BELOW_ANY_COSINE, np.float32)
    for trial in trials:
        with np.load(matrix_path(trial, name, seed)) as fold:
            rows = [captions.row_of[key] for key in fold["query_ids"].astype(str)]
            columns = [column_of[video] for video in fold["video_ids"]]
            matrix[np.ix_(rows, columns)] = fold["similarity"]
    return Similarities(matrix, captions.ids, captions.videos)


@click.command()
@click.argument("annotations")
@click.argument("list_1k_a")
@click.option("--queries", required=True, help="From extract sentences.")
@click.option("--video", required=True, help="From extract videos.")
@click.option("--device", default="auto")
@click.option("--jobs", default=1, help="Runs at a time.")
def main(annotations: str, list_1k_a: str, jobs: int, **inputs: str) -> None:
    folds = make_folds(annotations, cdcl_bench.read_annotations(list_1k_a).videos)
    trials, names = [Trial(str(fold), METHODS, GRID, inputs) for fold in folds], [*METHODS, UNTRAINED]
    run_all(Trial.trained_at, [call for trial in trials for call in trial.tuning_runs(names)], jobs)
    run_all(evaluate, [(trial, name, seed) for name in names for trial in trials for seed in seeds_of(name)], jobs)

    logging.disable(logging.WARNING)  # of the ties between the videos of other folds
    captions = folds[0].queries()
    runs = {name: [over_all_folds(trials, name, seed, captions) for seed in seeds_of(name)] for name in names}
    for rivals in (["clip4clip", "cvse"], [name for name in names if "cvse" in name], [UNTRAINED, "clip4clip"]):
        comparison = cdcl_bench.compare({name: runs[name] for name in rivals}, annotations=captions)
        click.echo(cdcl_bench.format_comparison(comparison))


if __name__ == "__main__":
    main()
