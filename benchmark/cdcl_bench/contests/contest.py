"""What participants are asked: a split's test queries without their labels, under ids that give nothing away."""

import hashlib
import hmac
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec

from cdcl_bench.datasets.columns import Columns
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.splits.split import Split
from cdcl_bench.tasks import TASKS

FORMAT_VERSION = 1
EXPORTS = "contests.json"  # beside the versions of a split; while it is there, the split's test labels are hidden
ID_DIGITS = 16


class Exported(msgspec.Struct, frozen=True):
    version: int
    gives_videos: bool


class Exports(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    exported: list[Exported] = []


@dataclass(frozen=True)
class Questions:
    """All that a participant knows of the test. A file is valid or not by this alone."""

    queries: Queries
    gallery: dict[str, float]  # each video's duration
    tasks: list[str]


@dataclass(frozen=True)
class Contest:
    """If it `gives_videos`, each query names its true video, so that there is no gallery to search."""

    split: Split
    gives_videos: bool

    @cached_property
    def labels(self) -> Queries:
        return self.split.queries("test")

    @cached_property
    def true_id(self) -> dict[str, str]:
        """By public id, in order of that.

        A dataset's ids can name the video, or run in its order. The public ones are keyed by the labels themselves,
        so the organiser can always make them again, and nobody else can.
        """
        labels = self.labels
        secret = msgspec.json.encode([self.gives_videos, labels.ids, labels.video_ids, labels.windows.tolist()])
        key = hashlib.sha256(secret).digest()
        pairs = [(f"q{hmac.digest(key, name.encode(), 'sha256').hex()[:ID_DIGITS]}", name) for name in labels.ids]
        return dict(sorted(pairs))

    @cached_property
    def questions(self) -> Questions:
        asked = self.labels.take([self.labels.row_of[name] for name in self.true_id.values()])
        columns = Columns.of(
            asked.texts,
            asked.video_ids if self.gives_videos else [""] * len(asked),
            ids=list(self.true_id),
            durations=asked.duration.tolist() if self.gives_videos else None,  # a duration tells the video too
        )
        gallery = dict(sorted(self.labels.video_durations.items()))
        return Questions(Queries(columns, asked.protocol, f"the test of {self.split}"), gallery, self.tasks)

    @property
    def tasks(self) -> list[str]:
        """Those that can be answered from what is given, and scored from the labels."""
        lacking = {"moments": not self.labels.has_windows.any(), "clips": self.labels.saliency is None}
        return [
            task.name
            for task in TASKS.values()
            if task.searches_gallery != self.gives_videos and not lacking.get(task.ranks)
        ]


def has_public_ids(ids: Iterable[str]) -> bool:
    return any(map(re.compile(f"q[0-9a-f]{{{ID_DIGITS}}}").fullmatch, ids))


def read_exports(home: Path) -> Exports:
    """`home` is the folder of a split's versions."""
    path = home / EXPORTS
    return decode_versioned(read_content(path), Exports, FORMAT_VERSION) if path.exists() else Exports()


def contests_of(split: Split) -> list[Contest]:
    exported = read_exports(split.folder.parent).exported
    return [Contest(split, each.gives_videos) for each in exported if each.version == split.manifest.version]


def has_hidden_labels(split: str, splits_dir: PathLike) -> bool:
    """The versions of a split have most labels in common, so one contest hides those of all."""
    return (Path(splits_dir) / split.partition("@")[0] / EXPORTS).exists()
