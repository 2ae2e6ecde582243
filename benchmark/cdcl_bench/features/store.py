"""A feature store: `rows.f32`, a memory-mapped float32 matrix, and `store.json`, which says whose rows are where."""

import copy
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.keys import ById, require_keys, sentence_stamp
from cdcl_bench.features.origin import TEXT_KINDS, Origin
from cdcl_bench.files.content import read_content
from cdcl_bench.files.inputs import note_input
from cdcl_bench.files.json_text import decode_versioned

FORMAT_VERSION = 2
INDEX, ROWS, JOURNAL = "store.json", "rows.f32", "journal.jsonl"


class Item(NamedTuple):
    """The features of one video or query, on their way into or out of a file."""

    key: str
    rows: Floats
    seconds: float = 0.0  # of a video, where known
    weight: int = 0  # of a dictionary's class
    sentence: Floats | None = None  # a query's own vector, where it comes apart from the rows
    stamp: str = ""  # of its input, where making the rows gave a better one than was known before


class Entry(msgspec.Struct, array_like=True, gc=False):
    first: int
    count: int
    seconds: float = 0.0
    weight: int = 0
    stamp: str = ""  # a digest of the sentence or file that the rows were made from
    has_sentence: bool = False  # whether the row before `first` is the sentence's vector


class Index(msgspec.Struct):
    format_version: int
    origin: Origin
    width: int
    fingerprint: str  # of the keys and values, whatever their order and source
    entries: dict[str, Entry]
    displaced: list[Entry] = []  # sentences whose id was later given to another sentence


class JournalLine(msgspec.Struct, array_like=True):
    key: str
    stamp: str
    digest: str
    width: int
    entry: Entry


def read_journal(folder: Path) -> tuple[Origin, list[JournalLine]]:
    """The record of every array that was appended. A last line that a kill cut short is left out."""
    try:
        header, *texts, _ = (folder / JOURNAL).read_bytes().split(b"\n")
        origin = msgspec.json.decode(header, type=Origin)
        lines = list(map(msgspec.json.Decoder(JournalLine).decode, texts))
    except ValueError, msgspec.DecodeError:
        raise InputError(f"{folder / JOURNAL}: is damaged. Extract the features into a new folder.") from None
    for line in lines:
        line.entry.stamp = line.stamp  # format 1 has it in the journal only
    return origin, lines


class Store:
    """Maps a video id or a query id to a (rows, width) array.

    `name` is what the user called it, and `source` opens it again from any working directory.
    """

    def __init__(self, folder: Path, name: str | None = None) -> None:
        index = decode_versioned(read_content(folder / INDEX), Index, FORMAT_VERSION)
        self.folder, self.name = folder, name or str(folder)
        self.source: str | list[str] = str(folder.resolve())
        self.origin, self.width, self.fingerprint = index.origin, index.width, index.fingerprint
        self.entries = ById(index.entries)
        self.displaced = index.displaced
        self.length = max(
            (entry.first + entry.count for entry in [*index.entries.values(), *self.displaced]), default=0
        )
        status = (folder / ROWS).stat()
        note_input(status)
        if status.st_size < 4 * self.length * self.width:
            raise InputError(f"{folder / ROWS}: is cut off. Copy the store again, or remove it and make it anew.")
        if index.format_version == 1 and self.origin.kind in TEXT_KINDS and (folder / JOURNAL).exists():
            stamps = {line.entry.first: line.stamp for line in read_journal(folder)[1]}
            for entry in self.entries.values():
                entry.stamp = stamps.get(entry.first, "")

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

    def __contains__(self, key: object) -> bool:
        return key in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def item(self, key: str) -> Item:
        entry = self.entries[key]
        return Item(key, self[key], entry.seconds, entry.weight, self.sentence(key) if entry.has_sentence else None)

    def sentence(self, key: str) -> Floats:
        """One vector for a text: the encoder's own where the store has it, and otherwise the mean of its rows."""
        entry = self.entries[key]
        own_row = entry.first - 1 if entry.has_sentence else entry.first
        has_own = entry.has_sentence or self.origin.kind == "queries"
        vector: Floats = self.rows[own_row] if has_own else self[key].mean(axis=0)
        return vector

    def require(self, keys: Iterable[str], what: str) -> None:
        require_keys(self.name, self.entries, keys, what)

    @cached_property
    def knows_sentences(self) -> bool:
        return self.origin.kind in TEXT_KINDS and all(entry.stamp for entry in self.entries.values())

    def matched(self, queries: Queries) -> Store:
        """This store, with each of these ids naming the features of its own sentence, or else nothing.

        Ids such as `VIDEO#2` are counted from the order of a file, so the sentence decides wherever it is known.
        """
        by_sentence = None
        if self.knows_sentences:
            by_sentence = {entry.stamp: entry for entry in [*self.displaced, *self.entries.values()]}
        entries = dict(self.entries)
        for key, text in zip(queries.ids, queries.texts, strict=True):
            entry = self.entries.get(key)
            if by_sentence is not None and text:
                stamp = sentence_stamp(text)
                if entry is None or entry.stamp != stamp:
                    entry = by_sentence.get(stamp)
            if entry is not None:
                entries[key] = entry
            elif key in self.entries:
                entries.pop(self.entries.spelling(key), None)
        view = copy.copy(self)
        view.entries = ById(entries)
        return view

    def for_queries(self, queries: Queries) -> Store:
        """As `matched`, but every query must have features."""
        view = self.matched(queries)
        if other := [key for key in queries.ids if key in self.entries and key not in view.entries]:
            raise InputError(
                f"{self.name}: was made from other sentences than {queries.source} has for {len(other):,} queries: "
                f"{some(other)}. Run cdcl-bench extract {self.origin.kind} on these labels to add theirs."
            )
        view.require(queries.ids, "queries")
        return view
