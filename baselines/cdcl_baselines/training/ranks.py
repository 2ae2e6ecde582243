"""Work that is shared between the processes that `torchrun` starts. With one process, nothing here does anything."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from cdcl_bench.errors import InputError

T = TypeVar("T")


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


def share(count: int) -> slice:
    """This rank's part of `count` items; parts are in order of rank, and may be empty."""
    return slice(count * rank() // world(), count * (rank() + 1) // world())


def from_all(value: T) -> list[T]:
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


class _Gather(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        parts = [torch.empty_like(rows) for _ in range(world())]
        distributed.all_gather(parts, rows)
        return torch.cat(parts)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        total = gradients[0].clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(total)
        return total[share(len(total))]


def gathered(rows: Tensor) -> Tensor:
    """The rows of all ranks, which must have equally many. Gradients flow back to the rank that owns each."""
    result: Tensor = rows if world() == 1 else _Gather.apply(rows.contiguous())  # type: ignore[no-untyped-call]
    return result
