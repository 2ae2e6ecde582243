"""Write a feature store so that a killed run loses nothing.

Rows and a journal are only ever appended to. The index is replaced last, so a store that was whole stays whole.
"""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from cdcl_baselines.features.store import FORMAT_VERSION, INDEX, ROWS, Entry, Index, Origin, Store
from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import locked, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.progress import progress

log = logging.getLogger(__name__)
JOURNAL = "journal.jsonl"


class Item(NamedTuple):
    key: str
    rows: Floats
    seconds: float = 0.0
    weight: int = 0


class _Line(msgspec.Struct, array_like=True):
    key: str
    stamp: str
    digest: str
    width: int
    entry: Entry


Producer = Callable[[list[str]], Iterator[Item]]


def stamp_of(*source: object) -> str:
    """A short digest of what an array is made from."""
    return hashlib.sha256(msgspec.json.encode(source)).hexdigest()[:16]


def write_store(folder: PathLike, origin: Origin, stamps: dict[str, str], produce: Producer, name: str = "") -> Store:
    """Make the store hold these keys. `produce` is asked for those that are not yet there with the same stamp."""
    folder = Path(folder)
    if not (folder / JOURNAL).exists() and any(path.name[0] != "." for path in folder.glob("*")):
        raise InputError(f"{folder}: holds other files. Give the features a new folder.")
    with locked(folder):
        lines = _resume(folder, origin)
        kept = {line.key: line for line in lines if stamps.get(line.key) == line.stamp}
        if todo := [key for key in stamps if key not in kept]:
            with progress(f"Writing {name or folder}", len(stamps), len(kept)) as advance:
                for line in _append(folder, lines, stamps, produce(todo), name or str(folder)):
                    kept[line.key] = line
                    advance(1)
        if not kept:
            raise InputError(f"{name or folder}: there is nothing to store.")
        ordered = [kept[key] for key in sorted(kept)]
        fingerprint = hashlib.sha256(msgspec.json.encode([(line.key, line.width, line.digest) for line in ordered]))
        entries = {line.key: line.entry for line in ordered}
        index = Index(FORMAT_VERSION, origin, ordered[0].width, fingerprint.hexdigest(), entries)
        write_bytes(folder / INDEX, msgspec.json.encode(index))
    if dropped := {line.key for line in lines} - kept.keys():
        log.warning("%s: %d earlier keys are not among these inputs and are no longer listed.", folder, len(dropped))
    return Store(folder, name)


def _resume(folder: Path, origin: Origin) -> list[_Line]:
    """The journal's whole lines whose rows are on disk. What follows them is cut away."""
    header = msgspec.json.encode(origin)
    *texts, _ = (folder / JOURNAL).read_bytes().split(b"\n") if (folder / JOURNAL).exists() else [b""]
    if texts[1:] and msgspec.json.decode(texts[0], type=Origin) != origin:
        raise InputError(f"{folder}: holds features made in another way: {texts[0].decode()}. Choose a new folder.")
    size = (folder / ROWS).stat().st_size if (folder / ROWS).exists() else 0
    lines = [line for text in texts[1:] if _end(line := msgspec.json.decode(text, type=_Line)) <= size]
    write_bytes(folder / JOURNAL, b"\n".join([header, *texts[1 : len(lines) + 1], b""]))
    with (folder / ROWS).open("ab") as rows:
        rows.truncate(_end(lines[-1]) if lines else 0)
    return lines


def _end(line: _Line) -> int:
    return 4 * line.width * (line.entry.first + line.entry.count)


def _append(
    folder: Path, earlier: list[_Line], stamps: dict[str, str], items: Iterator[Item], name: str
) -> Iterator[_Line]:
    last = earlier[-1] if earlier else None
    with (folder / ROWS).open("ab") as rows, (folder / JOURNAL).open("ab") as journal:
        for key, given, seconds, weight in items:
            array = _checked(given, last.width if last else None, f"{name}, {key}")
            entry = Entry(last.entry.first + last.entry.count if last else 0, len(array), seconds, weight)
            last = _Line(key, stamps[key], hashlib.sha256(array.data).hexdigest()[:32], array.shape[1], entry)
            rows.write(array.data)
            journal.write(msgspec.json.encode(last) + b"\n")
            yield last
        for file in (rows, journal):
            file.flush()
            os.fsync(file.fileno())


def _checked(given: Floats, width: int | None, place: str) -> Floats:
    if given.dtype.kind not in "fiu" or given.ndim not in (1, 2) or not given.size:
        raise InputError(f"{place}: must be a (rows, width) array of numbers, not {given.shape} of {given.dtype}.")
    array = np.ascontiguousarray(np.atleast_2d(given), "<f4")
    if width is not None and array.shape[1] != width:
        raise InputError(f"{place}: has width {array.shape[1]}, and the arrays before it {width}.")
    if not np.isfinite(array).all():
        raise InputError(f"{place}: has NaN or infinite values, first in row {np.argwhere(~np.isfinite(array))[0, 0]}.")
    return array
