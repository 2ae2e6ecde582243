"""One stored version of a split: its manifest, its videos and its subset files."""

import csv
import hashlib
import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.columns import Columns
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import read_content
from cdcl_bench.files.csv_text import unguarded
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.splits.assignment import SUBSETS, Placed, assignment_digest

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
IMPORTED = "imported"
VIDEO_COLUMNS = ["video_id", "subset", "frequency_score"]
# What can be scored, and the disjoint subsets that each is made of.
PARTS = {name: (name,) for name in SUBSETS} | {"test": ("test_iid", "test_ood"), "all": SUBSETS}


class SourceFile(msgspec.Struct, omit_defaults=True):
    name: str
    sha256: str
    role: str = "annotations"


class Parameters(msgspec.Struct, omit_defaults=True):
    criterion: str
    seed: int
    hold_out: float = 0.0


class Counts(msgspec.Struct):
    videos: int
    queries: int
    digest: str


class Manifest(msgspec.Struct):
    """See schemas/manifest.schema.json."""

    format_version: int
    name: str
    version: int
    protocol: str
    parameters: Parameters
    sources: list[SourceFile]
    annotations_digest: str
    assignment_digest: str
    subsets: dict[str, Counts]
    faults: dict[str, int]


@dataclass(frozen=True)
class Split:
    folder: Path
    manifest: Manifest
    bundled: bool = False

    @classmethod
    def open(cls, folder: Path, bundled: bool = False) -> "Split":
        content = read_content(folder / "manifest.json")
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
    def placement(self) -> dict[str, Placed]:
        content = read_content(self.folder / "videos.csv")
        try:
            rows = [row for row in csv.reader(io.StringIO(content.text(), newline="")) if row][1:]
            videos = {unguarded(name): Placed(subset, float(score) if score else None) for name, subset, score in rows}
        except (ValueError, csv.Error):
            videos = {}
        if assignment_digest(videos) != self.manifest.assignment_digest:
            raise InputError(f"{content.name}: was changed; it no longer has the digest in manifest.json. Restore it.")
        return videos

    def videos(self, subset: str = "all") -> list[str]:
        parts = set(parts_of(subset))
        return [name for name, placed in self.placement.items() if not parts.isdisjoint(placed.subset.split("+"))]

    @property
    def subsets(self) -> list[str]:
        """Those that hold queries. An imported split with one test set offers it as `test`."""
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
        if labels is None and not self.built:
            raise InputError(f"{self} has no label files yet. Write them with: {self.rebuild_command}")
        parts = [self._part(name, labels) for name in parts_of(subset) if self.size(name)]
        index = None if labels is None else labels.video_index
        return Queries(
            Columns.concatenate(parts), self.manifest.protocol, f"{subset} of {self}", video_index=index
        ).sorted()

    def _part(self, name: str, labels: Queries | None) -> Columns:
        if labels is None:
            part = Queries(*tvr.read(read_content(self.folder / f"{name}.jsonl")))
            fix = f"Restore it with: {self.rebuild_command}"
        else:
            part = labels.on_videos(self.videos(name))
            fix = "Pass the annotations that it was built from."
        if part.digest != self.manifest.subsets[name].digest:
            raise InputError(f"{part.source}: does not hold the labels of {name} in {self}. {fix}")
        return replace(part.columns, subsets=[name] * len(part))

    @property
    def video_index(self) -> dict[str, int]:
        """The number that `video2dur_idx.json` gives each video."""
        return {name: number for number, name in enumerate(sorted(self.videos()))}

    @property
    def rebuild_command(self) -> str:
        if self.manifest.parameters.criterion == IMPORTED:
            options = "".join(f" --{source.role} {source.name}" for source in self.manifest.sources)
            held = self.manifest.parameters.hold_out
            dealing = f" --hold-out {held} --seed {self.manifest.parameters.seed}" if held else ""
            return f"cdcl-bench import-split {self.manifest.name}{options}{dealing}"
        files = "".join(f" --annotations {source.name}" for source in self.manifest.sources)
        parameters = self.manifest.parameters
        return f"cdcl-bench make-split {self.manifest.name}{files} --criterion {parameters.criterion}" + (
            f" --seed {parameters.seed}" if parameters.seed else ""
        )

    def table(self) -> "pd.DataFrame":
        """The rows of videos.csv."""
        import pandas as pd

        return pd.DataFrame([(name, *placed) for name, placed in self.placement.items()], columns=VIDEO_COLUMNS)


def parts_of(subset: str) -> tuple[str, ...]:
    if subset not in PARTS:
        raise InputError(f"There is no subset {subset!r}. Choose from {', '.join(PARTS)}.")
    return PARTS[subset]
