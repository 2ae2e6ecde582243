"""One stored version of a split: its manifest, its videos and its subset files."""

import csv
import hashlib
import io
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.columns import Columns
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import read_content
from cdcl_bench.files.csv_text import unguarded
from cdcl_bench.files.json_text import decode, decode_versioned
from cdcl_bench.splits.assignment import SUBSETS, assignment_digest
from cdcl_bench.splits.manifest import FORMAT_VERSION, Manifest

if TYPE_CHECKING:
    import pandas as pd

MANIFEST, VIDEOS, SCORES, INDEX = "manifest.json", "videos.csv", "frequency_scores.csv", "video2dur_idx.json"
# What can be scored, and the disjoint subsets that each is made of.
PARTS = {name: (name,) for name in SUBSETS} | {"test": ("test_iid", "test_ood"), "all": SUBSETS}


@dataclass(frozen=True)
class Split:
    folder: Path
    manifest: Manifest
    bundled: bool = False
    _files_read: dict[str, Columns] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def open(cls, folder: Path, bundled: bool = False) -> "Split":
        content = read_content(folder / MANIFEST)
        manifest = decode_versioned(content, Manifest, FORMAT_VERSION)
        if set(manifest.subsets) != set(SUBSETS):
            raise InputError(f"{content.name}: `subsets` must list {', '.join(SUBSETS)}.")
        return cls(folder, manifest, bundled)

    def __str__(self) -> str:
        return f"{self.manifest.name}@v{self.manifest.version}"

    def __repr__(self) -> str:
        return f"<split {self} in {self.folder}>"

    @property
    def digest(self) -> str:
        """Of the labels and of the subset that each is in."""
        return hashlib.sha256("".join(self.manifest.subsets[name].digest for name in SUBSETS).encode()).hexdigest()

    @property
    def built(self) -> bool:
        """Whether the subset files, which are not committed, are there."""
        return not self.bundled and all((self.folder / f"{name}.jsonl").is_file() for name in SUBSETS)

    @cached_property
    def subset_of(self) -> dict[str, str]:
        """Each video's subset, in order of id."""
        subset_of = _read_column(self.folder / VIDEOS, "subset")
        if assignment_digest(subset_of) != self.manifest.assignment_digest:
            raise InputError(f"{self.folder / VIDEOS}: was changed; it lacks the digest in {MANIFEST}. Restore it.")
        return subset_of

    @property
    def scores_file(self) -> Path:
        in_video_list = self.manifest.format_version == 1 and not (self.folder / SCORES).exists()
        return self.folder / (VIDEOS if in_video_list else SCORES)

    @cached_property
    def frequency_scores(self) -> dict[str, float]:
        """Those of the videos that have one. They give away labels, so only a split that was built here has them."""
        if self.bundled or not self.scores_file.exists():
            return {}
        cells = _read_column(self.scores_file, "frequency_score")
        try:
            return {video: float(cell) for video, cell in cells.items() if cell}
        except ValueError:
            raise self.changed(self.scores_file) from None

    def videos(self, subset: str = "all") -> list[str]:
        parts = set(parts_of(subset))
        wanted = {name for name in set(self.subset_of.values()) if not parts.isdisjoint(name.split("+"))}
        return [video for video, name in self.subset_of.items() if name in wanted]

    @property
    def video_index(self) -> dict[str, int]:
        """The number that `video2dur_idx.json` gives each video."""
        return {name: number for number, name in enumerate(sorted(self.subset_of))}

    @property
    def subsets(self) -> list[str]:
        """Those that hold queries. A split with one test set offers it as `test`."""
        hidden = () if self.has_gap("test") else PARTS["test"]
        filled = [name for name in PARTS if self.size(name) and name not in hidden]
        return filled[:-1] if len(filled) == 2 else filled  # the one subset is all

    def has_gap(self, subset: str | None) -> bool:
        return subset == "test" and all(map(self.size, PARTS["test"]))

    def size(self, subset: str) -> int:
        """The number of queries."""
        return sum(self.manifest.subsets[part].queries for part in parts_of(subset))

    def queries(self, subset: str = "all", labels: Queries | None = None) -> Queries:
        """A subset's queries in order of id, from its files or else from `labels`, checked against the manifest."""
        names = [name for name in parts_of(subset) if self.size(name)]
        if labels is not None:
            parts = [self._from_labels(name, labels) for name in names]
        elif self.built:
            parts = [self._from_file(name) for name in names]
        else:
            raise InputError(f"{self} has no label files yet. Write them with: {self.rebuild_command}")
        index = None if labels is None else labels.video_index
        queries = Queries(Columns.concatenate(parts), self.manifest.protocol, f"{subset} of {self}", video_index=index)
        return queries.sorted() if len(parts) > 1 else queries

    def _from_file(self, name: str) -> Columns:
        if name not in self._files_read:
            path = self.folder / f"{name}.jsonl"
            part = _read_queries(path)
            if part.digest != self.manifest.subsets[name].digest:
                raise self.changed(path)
            self._files_read[name] = replace(part.columns, subsets=[name] * len(part))
        return self._files_read[name]

    def _from_labels(self, name: str, labels: Queries) -> Columns:
        part = labels.on_videos(self.videos(name)).sorted()
        if part.digest != self.manifest.subsets[name].digest:
            raise InputError(
                f"{labels.source}: does not hold the labels of {name} in {self}. "
                "Pass the annotations that it was built from."
            )
        return replace(part.columns, subsets=[name] * len(part))

    def check_label_files(self) -> None:
        """Refuse a subset file, or an index of the videos, that no longer holds what the manifest records."""
        index = decode(read_content(self.folder / INDEX), dict[str, dict[str, tuple[float, int]]])
        number = self.video_index
        for name in (*SUBSETS, "test"):
            queries = self.queries(name)
            if len(queries) != self.size(name):
                raise InputError(f"{self.folder / MANIFEST}: the count of queries in {name} is wrong.")
            entries = {video: (duration, number[video]) for video, duration in queries.video_durations.items()}
            if index.get(name) != entries:
                raise self.changed(self.folder / INDEX)
        both = self.folder / "test.jsonl"
        if self.size("test") and _read_queries(both).digest != self.queries("test").digest:
            raise self.changed(both)

    def changed(self, path: Path) -> InputError:
        """The error for one of the split's label files that was edited."""
        return InputError(
            f"{path}: does not hold the labels of {self}; it was changed. "
            f"Move it away, and write it again with: {self.rebuild_command}"
        )

    @property
    def rebuild_command(self) -> str:
        return self.manifest.command

    def table(self) -> "pd.DataFrame":
        """Each video's subset, and its frequency score where that is known."""
        import pandas as pd

        rows = [(video, name, self.frequency_scores.get(video, math.nan)) for video, name in self.subset_of.items()]
        return pd.DataFrame(rows, columns=["video_id", "subset", "frequency_score"])


def parts_of(subset: str) -> tuple[str, ...]:
    if subset not in PARTS:
        raise InputError(f"There is no subset {subset!r}. Choose from {', '.join(PARTS)}.")
    return PARTS[subset]


def _read_queries(path: Path) -> Queries:
    """A subset file. Its digest vouches for it, so the checks of other annotations are not repeated."""
    return Queries(*tvr.read(read_content(path))).sorted()


def _read_column(path: Path, name: str) -> dict[str, str]:
    """A column of one of the split's CSV files, by video. It is empty if the file no longer has our form."""
    text = read_content(path).text()
    try:
        header, *rows = filter(None, csv.reader(io.StringIO(text, newline="")))
        column = header.index(name)
        return {unguarded(row[0]): row[column] for row in rows}
    except ValueError, IndexError, csv.Error:
        return {}
