"""Measure CDCL's own claim: how well can a clip's position be read from each of a model's features?

    python experiments/position_in_features.py runs/charades-loc-test/xml-point0-seed0 [RUN]...

A linear map is fitted from the features of the training clips to their index in the video. The figure is the fraction
of the variance of that index which it explains on the test clips: 0 if it tells nothing, and 1 if it is exact.
"""

import click
import numpy as np
import torch

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.models.protocol import MomentModel
from cdcl_baselines.runs.building import Run
from cdcl_bench.arrays import Floats

RIDGE = 1e-3  # times the mean variance of the features


@torch.inference_mode()
def clip_features(run: Run, subset: str) -> tuple[dict[str, Floats], Floats]:
    """The named features of every clip of the subset, and each clip's index."""
    assert isinstance(run.model, MomentModel)
    durations = cdcl_bench.load_split(run.record.split).queries(subset).video_durations
    corpus = Corpus.of_stores(run.inputs, durations, run.model.settings)
    clips, count = corpus.clips(np.arange(len(durations))), corpus.counts.sum()
    encoded = run.model.encode_clips(clips)
    features = {"input": clips.features["video"], "backbone": encoded.hidden["localisation"][0]}
    if "content" in encoded.hidden:
        features |= {name: encoded.hidden[name][0] for name in ("content", "location")}
        features["start head's input"] = encoded.localisation[0]
    indices = clips.packing.position[:count].double().numpy()
    return {name: rows[:count].double().numpy() for name, rows in features.items()}, indices


def explained(train: Floats, train_index: Floats, test: Floats, test_index: Floats) -> float:
    centred = train - train.mean(axis=0)
    covariance = centred.T @ centred
    penalty = RIDGE * covariance.diagonal().mean() * np.eye(len(covariance))
    weights = np.linalg.solve(covariance + penalty, centred.T @ train_index)
    predicted = (test - train.mean(axis=0)) @ weights + train_index.mean()
    return float(1 - np.mean((predicted - test_index) ** 2) / test_index.var())


@click.command()
@click.argument("folders", nargs=-1, required=True)
def main(folders: tuple[str, ...]) -> None:
    for folder in folders:
        run = cdcl_baselines.load_run(folder, device="cpu")
        (train, train_index), (test, test_index) = clip_features(run, "train"), clip_features(run, "test")
        figures = [f"{name} {explained(train[name], train_index, test[name], test_index):.3f}" for name in train]
        click.echo(f"{folder}: {', '.join(figures)}")


if __name__ == "__main__":
    main()
