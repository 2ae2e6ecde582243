"""What every kind of extraction has in common."""

from typing import Any

from cdcl_baselines.devices import choose_device, choose_precision
from cdcl_baselines.features.pretrained import canonical, weights_digest
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.store import Store
from cdcl_bench.features.writing import Producer, write_store
from cdcl_bench.files.content import PathLike


def origin_of(kind: str, encoder: str, device: str, precision: str, **fields: Any) -> Origin:
    dtype = str(choose_precision(choose_device(device), precision)).removeprefix("torch.")
    return Origin(kind, canonical(encoder), precision=dtype, weights=weights_digest(encoder), **fields)


def extract(output: PathLike, origin: Origin, stamps: dict[str, str], produce: Producer) -> Store:
    return write_store(output, origin, stamps, produce)
