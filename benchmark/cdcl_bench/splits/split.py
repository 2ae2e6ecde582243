"""One stored version of a split: its manifest, its videos and its subset files."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cdcl_bench.datasets.queries import Queries, joined
from cdcl_bench.datasets.reading import read_annotations
from cdcl_bench.errors import InputError, check_format
from cdcl_bench.files.content import read_content
from cdcl_bench.files.csv_text import unguarded
from cdcl_bench.files.json_text import decode
from cdcl_bench.splits.assignment import SUBSETS, Placed, assignment_digest

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
VIDEO_COLUMNS = ["video_id", "subset", "frequency_score"]
# What can be scored, and the disjoint subsets that each is made of.
PARTS = {name: (name,) for name in SUBSETS} | {"test": ("test_iid", "test_ood"), "all": SUBSETS}


class SourceFile(msgspec.Struct):
    name: str
    sha256: str


class Parameters(msgspec.Struct):
    criterion: str
    seed: int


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


class _Versioned(msgspec.Struct):
    format_version: int


@dataclass(frozen=True)
class Split:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Split":
        content = read_content(folder / "manifest.json")
        check_format(content.name, decode(content, _Versioned).format_version, FORMAT_VERSION)
        manifest = decode(content, Manifest)
        if set(manifest.subsets) != set(SUBSETS):
            raise InputError(f"{content.name}: `subsets` must list {', '.join(SUBSETS)}.")
        return cls(folder, manifest)

    def __str__(self) -> str:
        return f"{self.manifest.name}@v{self.manifest.version}"

    def __repr__(self) -> str:
        return f"<split {self} in {self.folder}>"

    @property
    def built(self) -> bool:
        """Whether the subset files, which are not committed, are there."""
        return all((self.folder / f"{name}.jsonl").is_file() for name in SUBSETS)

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
        parts = parts_of(subset)
        return [name for name, placed in self.placement.items() if placed.subset in parts]

    def size(self, subset: str) -> int:
        """The number of queries."""
        return sum(self.manifest.subsets[part].queries for part in parts_of(subset))

    def queries(self, subset: str = "all", labels: Queries | None = None) -> Queries:
        """A subset's queries in order of id, from its files or else from `labels`, checked against the manifest."""
        if labels is None and not self.built:
            raise InputError(f"{self} has no label files yet. Write them with: {self.rebuild_command}")
        parts = []
        for name in parts_of(subset):
            if labels is None:
                part = read_annotations(self.folder / f"{name}.jsonl")
                fix = f"Restore it with: {self.rebuild_command}"
            else:
                part = labels.on_videos(self.videos(name))
                fix = "Pass the annotations that it was built from."
            if part.digest != self.manifest.subsets[name].digest:
                raise InputError(f"{part.source}: does not hold the labels of {name} in {self}. {fix}")
            parts.append(part)
        return Queries(joined(parts).sorted(), self.manifest.protocol, f"{subset} of {self}")

    @property
    def rebuild_command(self) -> str:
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
