"""Make one store of several: side by side if they describe the same videos, and pooled if each has its own."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.origin import Origin, Part
from cdcl_bench.features.store import Item, Store
from cdcl_bench.features.writing import write_store

EPSILON = 1e-5  # Moment-DETR's, added to each norm
SPARE_ROWS, SPARE_FRACTION = 3, 0.1  # by which two encoders' counts of a video's clips may differ


def write_combined(stores: list[Store], folder: Path, name: str) -> Store:
    owners = {key: store for store in stores for key in store.entries}
    if not any(key in other.entries for store, other in combinations(stores, 2) for key in store.entries):
        return _write_pooled(stores, owners, folder, name)
    return _write_joined(stores, folder, name)


def _write_pooled(stores: list[Store], owners: dict[str, Store], folder: Path, name: str) -> Store:
    first = stores[0]
    for store in stores[1:]:
        differences = store.origin.differences(first.origin)
        if store.width != first.width:
            differences.append(f"width {store.width}, not {first.width}")
        if store.origin.kind != first.origin.kind and not differences:
            differences.append("only one of them was made by cdcl-bench extract")
        if differences:
            raise InputError(
                f"{store.name}: has no id in common with {first.name}, so cannot be joined to it, and cannot be "
                f"pooled with it either: {'; '.join(differences)}. Their ids look like "
                f"{next(iter(store.entries))} and {next(iter(first.entries))}."
            )
    stamps = {key: store.entries[key].stamp for key, store in owners.items()}
    return write_store(folder, first.origin, stamps, lambda keys: (owners[key].item(key) for key in keys), name)


def _write_joined(stores: list[Store], folder: Path, name: str) -> Store:
    keys = [key for key in stores[0].entries if all(key in store.entries for store in stores)]
    if not keys:
        raise InputError(f"{name}: some of these have ids in common, but no id is in all of them.")
    if any(store.knows_sentences for store in stores):
        raise InputError(f"{name}: only clip features can be joined. Give one source of query features.")
    lengths = {store.origin.clip_seconds for store in stores} - {None}
    counts = np.array([[store.entries[key].count for store in stores] for key in keys])
    apart = np.ptp(counts, axis=1) > np.maximum(SPARE_ROWS, SPARE_FRACTION * counts.max(axis=1))
    if len(lengths) > 1 or apart.mean() > 0.5:
        example = int(apart.argmax())
        raise InputError(
            f"{name}: cannot be joined, as their clips differ in length: {keys[example]} has "
            f"{some(counts[example])} rows in them. Give features with the same clip length."
        )

    def joined(wanted: list[str]) -> Iterator[Item]:
        for key in wanted:
            rows = join_clips([store[key] for store in stores])
            yield Item(key, rows, max(store.entries[key].seconds for store in stores))

    origin = Origin(
        "joined",
        clip_seconds=next(iter(lengths), None),
        max_frames=max(store.origin.max_frames or 0 for store in stores) or None,
        parts=tuple(Part(store.origin, store.width) for store in stores),
    )
    return write_store(folder, origin, dict.fromkeys(keys, ""), joined, name)


def join_clips(arrays: list[Floats]) -> Floats:
    """As Moment-DETR joins SlowFast and CLIP: each row is normalised, and the video is cut to its shortest array."""
    shortest = min(map(len, arrays))
    unit = [rows / (np.linalg.norm(rows, axis=1, keepdims=True) + EPSILON) for rows in arrays]
    return np.concatenate([rows[:shortest] for rows in unit], axis=1)
