"""Add to a feature store so that a killed run loses nothing.

Rows and a journal are appended to. The index is replaced last, so a store that was whole stays whole.
"""

import hashlib
import logging
import os
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.keys import stamp_of
from cdcl_bench.features.origin import TEXT_KINDS, Origin
from cdcl_bench.features.store import (
    FORMAT_VERSION,
    INDEX,
    JOURNAL,
    ROWS,
    Entry,
    Index,
    Item,
    JournalLine,
    Store,
    read_journal,
)
from cdcl_bench.files.atomic import check_writable, locked, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.progress import progress

__all__ = ["FILLER", "Item", "Producer", "append_to_store", "stamp_of", "write_store"]
log = logging.getLogger(__name__)
FILLER = "filler"
Producer = Callable[[list[str]], Iterable[Item]]


def write_store(
    folder: PathLike,
    origin: Origin,
    stamps: Mapping[str, str],
    produce: Producer,
    name: str = "",
    *,
    is_unchanged: Callable[[str, str], bool] | None = None,
    prune: bool = False,
) -> Store:
    """Add these keys to a store, or start one. `produce` is asked for those that it lacks, or has by another stamp.

    A key whose stamp is FILLER never replaces one that is there. Nor does one for which `is_unchanged`, given the key
    and its stored stamp, says so. With `prune`, the store loses every key that is not among `stamps`.
    """
    name = name or str(folder)

    def is_current(key: str, stored: str) -> bool:
        return stamps[key] in (stored, FILLER) or bool(is_unchanged and is_unchanged(key, stored))

    def lacking(stored: dict[str, str]) -> Iterator[tuple[Item, str]]:
        todo = [key for key in stamps if key not in stored or not is_current(key, stored[key])]
        if not todo:
            return
        if changed := [key for key in todo if key in stored]:
            text = "%s: replacing the features of %d ids, whose input has changed or is another of the same name: %s."
            log.warning(text, name, len(changed), some(changed))
        with progress(f"Writing {name}", len(stamps), len(stamps) - len(todo)) as advance:
            for item in produce(todo):
                yield item, item.stamp or stamps[item.key]
                advance(1)

    return append_to_store(Path(folder), origin, lacking, name, only=stamps if prune else None)


def append_to_store(
    folder: Path,
    origin: Origin,
    additions: Callable[[dict[str, str]], Iterable[tuple[Item, str]]],
    name: str = "",
    *,
    flush: bool = True,
    only: Container[str] | None = None,
) -> Store:
    """`additions` is given the stamp of each stored key, and yields the items to append, each with its stamp.

    A mere copy of other features need not `flush`, which guards against a power cut and not against a kill. Keys
    that are not among `only` are removed, though their rows stay in the file.
    """
    name = name or str(folder)
    if not (folder / JOURNAL).exists() and any(path.name[0] != "." for path in folder.glob("*")):
        raise InputError(f"{folder}: holds other files. Give the features a new folder.")
    with locked(folder):
        check_writable(folder / JOURNAL, folder / INDEX)
        origin, lines = _resume(folder, origin)
        _append(folder, lines, additions({line.key: line.stamp for line in lines}), name, flush)
        kept = [line for line in lines if only is None or line.key in only]
        if not kept:
            raise InputError(f"{name}: there is nothing to store.")
        write_bytes(folder / INDEX, msgspec.json.encode(_index(origin, kept)))
        if removed := dict.fromkeys(line.key for line in lines if only is not None and line.key not in only):
            _write_journal(folder, origin, kept)  # after the index, which must never name rows that may be cut away
            log.info("%s: removed %d ids: %s.", name, len(removed), some(removed))
    return Store(folder, name)


def _index(origin: Origin, lines: list[JournalLine]) -> Index:
    """Each key names the rows that were written for it last."""
    latest = {line.key: line for line in lines}
    ordered = [latest[key] for key in sorted(latest)]
    fingerprint = hashlib.sha256(msgspec.json.encode([(line.key, line.width, line.digest) for line in ordered]))
    displaced = {}
    if origin.kind in TEXT_KINDS:
        listed = {line.stamp for line in ordered}
        displaced = {line.stamp: line.entry for line in lines if line.stamp not in listed}
    entries = {line.key: line.entry for line in ordered}
    return Index(FORMAT_VERSION, origin, ordered[0].width, fingerprint.hexdigest(), entries, list(displaced.values()))


def _resume(folder: Path, origin: Origin) -> tuple[Origin, list[JournalLine]]:
    """The store's origin, and the journal's whole lines whose rows are on disk. What follows them is cut away."""
    lines: list[JournalLine] = []
    if (folder / JOURNAL).exists():
        earlier, journalled = read_journal(folder)
        size = (folder / ROWS).stat().st_size if (folder / ROWS).exists() else 0
        lines = [line for line in journalled if _end(line) <= size]
        if lines:
            _require_same(folder, earlier, origin)
            origin = earlier
    _write_journal(folder, origin, lines)
    with (folder / ROWS).open("ab") as rows:
        rows.truncate(_end(lines[-1]) if lines else 0)
    return origin, lines


def _write_journal(folder: Path, origin: Origin, lines: list[JournalLine]) -> None:
    write_bytes(folder / JOURNAL, msgspec.json.Encoder().encode_lines([origin, *lines]))


def _require_same(folder: Path, earlier: Origin, origin: Origin) -> None:
    differences = earlier.differences(origin)
    if bool(earlier.encoder) != bool(origin.encoder):
        differences.append(f"encoder {earlier.encoder or 'unknown'}, not {origin.encoder or 'unknown'}")
    if earlier.precision and earlier.precision != origin.precision:
        differences.append(f"precision {earlier.precision}, not {origin.precision}")
    if differences:
        raise InputError(
            f"{folder}: holds features made in another way: {'; '.join(differences)}. "
            "Pass the options that made them, or choose a new folder."
        )


def _end(line: JournalLine) -> int:
    return 4 * line.width * (line.entry.first + line.entry.count)


def _append(
    folder: Path, lines: list[JournalLine], additions: Iterable[tuple[Item, str]], name: str, flush: bool
) -> None:
    """Write each item's rows and its line of the journal, and add that line to `lines`."""
    with (folder / ROWS).open("ab") as rows, (folder / JOURNAL).open("ab") as journal, ThreadPoolExecutor(1) as writer:
        for item, stamp in additions:
            place = f"{name}, {item.key}"
            array = _checked(item.rows, lines[-1].width if lines else None, place)
            first = lines[-1].entry.first + lines[-1].entry.count if lines else 0
            entry = Entry(first, len(array), item.seconds, item.weight, stamp)
            if item.sentence is not None:
                array = np.concatenate([_checked(item.sentence.ravel(), array.shape[1], place), array])
                entry.first, entry.has_sentence = first + 1, True
            writing = writer.submit(rows.write, array.data)  # hashing takes as long, so they run side by side
            digest = hashlib.sha256(array.data).hexdigest()[:32]
            writing.result()
            lines.append(JournalLine(item.key, stamp, digest, array.shape[1], entry))
            journal.write(msgspec.json.encode(lines[-1]) + b"\n")
        for file in (rows, journal) if flush else ():
            file.flush()
            os.fsync(file.fileno())


def _checked(given: Floats, width: int | None, place: str) -> Floats:
    """The array as finite float32 rows, of this width if one is given."""
    if given.dtype.kind not in "fiu" or given.ndim not in (1, 2) or not given.size:
        raise InputError(f"{place}: must be a (rows, width) array of numbers, not {given.shape} of {given.dtype}.")
    array = np.ascontiguousarray(np.atleast_2d(given), "<f4")
    if width is not None and array.shape[1] != width:
        raise InputError(f"{place}: has width {array.shape[1]}, and the arrays before it {width}.")
    if not np.isfinite(array).all():
        raise InputError(f"{place}: has NaN or infinite values, first in row {np.argwhere(~np.isfinite(array))[0, 0]}.")
    return array
