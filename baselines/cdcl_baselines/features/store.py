"""A feature store: `rows.f32`, a memory-mapped float32 matrix, and `store.json`, which says whose rows are where."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import read_content
from cdcl_bench.files.json_text import decode_versioned

FORMAT_VERSION = 1
INDEX, ROWS = "store.json", "rows.f32"


class Origin(msgspec.Struct, frozen=True):
    """How features were made. All is unknown for those that a user brings."""

    kind: str = ""
    encoder: str = ""
    layer: int = -1
    clip_seconds: float | None = None
    max_frames: int | None = None


class Entry(msgspec.Struct, array_like=True, gc=False):
    first: int
    count: int
    seconds: float = 0.0  # of a video, where known
    weight: int = 0  # of a dictionary's class


class Index(msgspec.Struct):
    format_version: int
    origin: Origin
    width: int
    fingerprint: str  # of the keys and values, whatever their order and source
    entries: dict[str, Entry]


class Store:
    """Maps a video id or a query id to a (rows, width) array. `name` is what the user called it."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        index = decode_versioned(read_content(folder / INDEX), Index, FORMAT_VERSION)
        self.folder, self.name = folder, name or str(folder)
        self.origin, self.width, self.fingerprint = index.origin, index.width, index.fingerprint
        self.entries = index.entries
        self.length = max((entry.first + entry.count for entry in self.entries.values()), default=0)
        if (folder / ROWS).stat().st_size < 4 * self.length * self.width:
            raise InputError(f"{folder / ROWS}: is cut off. Copy the store again, or remove it and make it anew.")

    def __repr__(self) -> str:
        return f"<{len(self.entries):,} arrays of width {self.width} in {self.name}>"

    def __getstate__(self) -> dict[str, Any]:
        """A worker process maps the file itself."""
        return {key: value for key, value in vars(self).items() if key != "rows"}

    @cached_property
    def rows(self) -> Floats:
        return np.asarray(np.memmap(self.folder / ROWS, "<f4", "r", shape=(self.length, self.width)))

    def __getitem__(self, key: str) -> Floats:
        entry = self.entries[key]
        return self.rows[entry.first : entry.first + entry.count]

    def sentence(self, key: str) -> Floats:
        """One vector for a text: the first row in our own query stores, and otherwise the mean of its rows."""
        vector: Floats = self[key][0] if self.origin.kind == "queries" else self[key].mean(axis=0)
        return vector

    def require(self, keys: Iterable[str], what: str) -> None:
        if missing := [key for key in keys if key not in self.entries]:
            raise InputError(
                f"{self.name}: has no features for {len(missing):,} of the {what}: {some(missing)}. "
                f"Its keys look like {some(list(self.entries)[:2])}."
            )
