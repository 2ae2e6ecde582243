"""Work that is divided between the processes that `torchrun` starts. With one process, nothing here does anything."""

import gc
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, distributed

from cdcl_bench.errors import InputError


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Join the other ranks, unless there are none or the caller has joined them already.

    Nothing may hold the group when the block ends. Its threads would run on, and one that frees a tensor while
    Python shuts down aborts the process.
    """
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or distributed.is_initialized():
        yield
        return
    import_module("torch.distributed.nn")  # imported later, as optimisers do, its default arguments hold the group
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield
        distributed.barrier()
        gc.collect()  # DistributedDataParallel holds the group, and may lie in a cycle
    finally:
        distributed.destroy_process_group()


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def world() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def own_part(count: int) -> slice:
    """This rank's part of `count` items; parts are in order of rank, and may be empty."""
    return slice(count * rank() // world(), count * (rank() + 1) // world())


def from_all[T](value: T) -> list[T]:
    if world() == 1:
        return [value]
    values: list[Any] = [None] * world()
    distributed.all_gather_object(values, value)
    return values


def on_first(action: Callable[[], object]) -> None:
    """Do something in the first rank only. The others wait for it, and stop too if it meets bad input."""
    fault = None
    try:
        if rank() == 0:
            action()
    except InputError as error:
        fault = str(error)
    if fault := from_all(fault)[0]:
        raise InputError(fault)


def gathered(rows: Tensor) -> Tensor:
    """The rows of all ranks, which must have equally many. Gradients flow back to the rank that owns each."""
    if world() == 1:
        return rows
    from torch.distributed.nn.functional import all_gather

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # its successor is private
        whole = torch.cat(all_gather(rows, distributed.group.WORLD))
    if whole.requires_grad:
        whole.register_hook(Tensor.contiguous)  # on gloo, its backward pass silently misreads any other layout
    return whole


def rows_from(owner: int, rows: Tensor, count: int) -> Tensor:
    """The first `count` of the owner's rows, in every rank. The others' own rows give only the width and the type."""
    if world() == 1:
        return rows[:count]
    result = rows[:count].contiguous() if rank() == owner else rows.new_empty(count, rows.shape[1])
    distributed.broadcast(result, owner)
    return result
