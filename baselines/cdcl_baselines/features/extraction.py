"""What every kind of extraction has in common: its origin, and its division among the ranks of `torchrun`."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from cdcl_baselines import ranks
from cdcl_baselines.devices import choose_device, choose_precision
from cdcl_baselines.features.pretrained import canonical, weights_digest
from cdcl_bench.errors import InputError
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.store import Item, Store
from cdcl_bench.features.writing import Producer, write_store
from cdcl_bench.files.content import PathLike

ROUND_SECONDS, ROUND_ITEMS = 30, 256  # a rank hands over its arrays after either


def origin_of(kind: str, encoder: str, device: str, precision: str, **fields: Any) -> Origin:
    dtype = str(choose_precision(choose_device(device), precision)).removeprefix("torch.")
    return Origin(kind, canonical(encoder), precision=dtype, weights=weights_digest(encoder), **fields)


def extract(output: PathLike, origin: Origin, stamps: dict[str, str], produce: Producer, **options: Any) -> Store:
    """Add to a store, as `write_store` does. Every rank encodes a part of what it lacks, and the first alone writes."""
    with ranks.joined(torch.device("cpu")):  # what the ranks exchange is on the host
        if ranks.world() == 1:
            return write_store(output, origin, stamps, produce, **options)
        rounds = _Rounds(produce)

        def write() -> None:
            try:
                write_store(output, origin, stamps, rounds.lead, **options)
            finally:
                rounds.stop()

        if ranks.rank() > 0:
            rounds.follow()
        ranks.on_first(write)
        return Store(Path(output))


class _Delivery(NamedTuple):
    items: list[Item]
    fault: str = ""


class _Rounds:
    """In each round the first rank gives an order, and then all deliver what they have encoded since the last.

    The first order holds the keys to divide, later ones are empty, and None ends the work.
    """

    def __init__(self, produce: Producer) -> None:
        self.produce = produce
        self.own: Iterator[Item] = iter(())

    def lead(self, keys: list[str]) -> Iterator[Item]:
        """The items of all ranks. Bad input in one rank is raised once the others are done, so their work is kept."""
        faults, order = [], keys
        while True:
            ranks.from_all(order)
            deliveries = self._deliver(order)
            faults += [delivery.fault for delivery in deliveries if delivery.fault]
            items = [item for delivery in deliveries for item in delivery.items]
            if not items:
                break
            yield from items
            order = []
        if faults:
            raise InputError("\n".join(dict.fromkeys(faults)))

    def stop(self) -> None:
        ranks.from_all(None)

    def follow(self) -> None:
        no_order: list[str] | None = None
        while (order := ranks.from_all(no_order)[0]) is not None:
            self._deliver(order)

    def _deliver(self, order: list[str]) -> list[_Delivery]:
        items, fault, began = [], "", time.monotonic()
        try:
            if keys := order[ranks.rank() :: ranks.world()]:
                self.own = iter(self.produce(keys))
            for item in self.own:
                items.append(item)
                if len(items) == ROUND_ITEMS or time.monotonic() - began > ROUND_SECONDS:
                    break
        except InputError as error:
            fault = str(error)
        return ranks.from_all(_Delivery(items, fault))
