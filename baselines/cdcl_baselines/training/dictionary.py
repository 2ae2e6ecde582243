"""CVSE's confounder dictionary and its prior."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.acceleration.kernels import linear
from cdcl_baselines.models.cvse import CVSESettings
from cdcl_bench.errors import InputError
from cdcl_bench.features.packing import open_features

ROUNDS = 10


class Dictionary(NamedTuple):
    vectors: Tensor
    prior: Tensor
    origin: str


def make_dictionary(settings: CVSESettings, width: int, training_frames: Callable[[], Tensor]) -> Dictionary:
    """The same for every seed of a run."""
    generator = torch.Generator().manual_seed(0)
    if settings.dictionary == "random":
        vectors = functional.normalize(torch.randn(settings.dictionary_size, width, generator=generator), dim=1)
        return Dictionary(vectors, torch.ones(len(vectors)) / len(vectors), "random vectors")
    if settings.dictionary == "frames":
        vectors, counts = spherical_k_means(training_frames(), settings.dictionary_size, generator)
        return Dictionary(vectors, counts / counts.sum(), "k-means of training frames")
    store = open_features(settings.dictionary)
    if store.origin.kind != "dictionary":
        raise InputError(f"{store.name}: is not a dictionary. Make one with cdcl-bench extract dictionary.")
    counts = torch.tensor([float(entry.weight) for entry in store.entries.values()])
    vectors = torch.from_numpy(np.concatenate([store[name] for name in store.entries]))
    return Dictionary(vectors, counts / counts.sum(), f"Visual Genome, fingerprint {store.fingerprint}")


def spherical_k_means(points: Tensor, count: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Unit centres and their sizes. Clusters that end up empty are left out."""
    points = functional.normalize(points, dim=1)
    centres = points[torch.randperm(len(points), generator=generator)[:count]]
    for _ in range(ROUNDS):
        nearest = torch.cat([linear(part, centres).argmax(1) for part in points.split(8192)])
        sizes = torch.bincount(nearest, minlength=len(centres))
        centres = functional.normalize(torch.zeros_like(centres).index_add_(0, nearest, points)[sizes > 0], dim=1)
    return centres, sizes[sizes > 0].float()
