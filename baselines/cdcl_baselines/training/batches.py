"""The batches of a run. Each depends on the seed and its step alone, so workers and restarts change nothing."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from cdcl_baselines import ranks
from cdcl_baselines.devices import moved
from cdcl_baselines.models.batches import MomentBatch, TextVideoBatch
from cdcl_baselines.models.settings import TrainSettings
from cdcl_bench.arrays import Ints
from cdcl_bench.errors import InputError

Batch = MomentBatch | TextVideoBatch


class Examples(Protocol):
    def __len__(self) -> int: ...

    def batch(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> Batch: ...


@lru_cache(maxsize=2)
def _shuffled(count: int, seed: int, epoch: int) -> Ints:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Batches:
    """Ranks get equal parts of each batch, so an epoch leaves out fewer examples than there are ranks."""

    def __init__(self, examples: Examples, settings: TrainSettings) -> None:
        self.examples, self.settings = examples, settings
        world = ranks.world()
        if settings.batch_size % world or len(examples) < world:
            size = min(settings.batch_size, len(examples))
            raise InputError(f"A batch of {size} cannot be divided among {world} ranks.")
        self.used = len(examples) - len(examples) % world
        self.per_epoch = -(-self.used // settings.batch_size)
        self.steps = settings.max_steps or settings.epochs * self.per_epoch

    def at(self, step: int) -> Batch:
        epoch, place = divmod(step, self.per_epoch)
        size, seed = self.settings.batch_size, self.settings.seed
        rows = _shuffled(len(self.examples), seed, epoch)[: self.used][place * size : (place + 1) * size]
        return self.examples.batch(rows, ranks.own_part(len(rows)), np.random.default_rng([seed, 1, step]), epoch)

    def load(self, first: int, device: torch.device, workers: int) -> Iterator[Batch]:
        """The batches from a step on. Each worker reads one ahead, for CUDA into pinned memory.

        Workers are threads, as copying features and decoding video release Python's lock. Processes would need
        shared memory, of which containers have little, and would run a script without a main guard again.
        """
        steps = range(first, self.steps)
        if not workers:
            yield from (moved(self.at(step), device) for step in steps)
            return
        pinned = device.type == "cuda" and torch.accelerator.is_available()

        def read(step: int) -> Batch:
            if not pinned:
                return self.at(step)
            torch.cuda.set_device(device)  # a new thread would otherwise open the first GPU as well
            batch: Batch = tree_map_only(Tensor, Tensor.pin_memory, self.at(step))
            return batch

        with ThreadPoolExecutor(workers) as pool:
            ahead = deque(pool.submit(read, step) for step in steps[:workers])
            for step in steps:
                batch = ahead.popleft().result()
                if step + workers < self.steps:
                    ahead.append(pool.submit(read, step + workers))
                yield moved(batch, device)
