"""The batches of a run. Each depends on the seed and its step alone, so workers and restarts change nothing."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from cdcl_baselines.devices import moved
from cdcl_baselines.training import ranks
from cdcl_baselines.training.settings import TrainSettings
from cdcl_bench.arrays import Ints
from cdcl_bench.errors import InputError


class Examples(Protocol):
    def __len__(self) -> int: ...

    def batch(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> Any: ...


@lru_cache(maxsize=1)
def _shuffled(count: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Batches(Dataset[Any]):
    """Ranks get equal parts of each batch, so an epoch leaves out fewer examples than there are ranks."""

    def __init__(self, examples: Examples, settings: TrainSettings) -> None:
        self.examples, self.settings, self.rank, self.world = examples, settings, ranks.rank(), ranks.world()
        if settings.batch_size % self.world or len(examples) < self.world:
            raise InputError(
                f"A batch of {min(settings.batch_size, len(examples))} cannot be shared by {self.world} ranks."
            )
        self.used = len(examples) - len(examples) % self.world
        self.per_epoch = -(-self.used // settings.batch_size)
        self.steps = settings.max_steps or settings.epochs * self.per_epoch

    def __getitem__(self, step: int) -> Any:
        (epoch, place), size, seed = divmod(step, self.per_epoch), self.settings.batch_size, self.settings.seed
        rows = _shuffled(len(self.examples), seed, epoch)[: self.used][place * size : (place + 1) * size]
        part = len(rows) // self.world
        own = slice(self.rank * part, (self.rank + 1) * part)
        try:
            return self.examples.batch(rows, own, np.random.default_rng([seed, 1, step]), epoch)
        except InputError as error:
            return error  # raised in a worker, it would reach the user wrapped in a traceback

    def load(self, first: int, device: torch.device, workers: int) -> Iterator[Any]:
        """The batches from a step on. For CUDA they are read ahead into pinned memory."""
        steps = range(first, self.steps)
        for batch in DataLoader(self, None, sampler=steps, num_workers=workers, pin_memory=device.type == "cuda"):
            if isinstance(batch, InputError):
                raise batch
            yield moved(batch, device)
