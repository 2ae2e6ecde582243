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
from cdcl_bench.splits.manifest import IMPORTED
from cdcl_bench.splits.split import Split
from cdcl_bench.tasks import TASKS

FORMAT_VERSION = 1
EXPORTS = "contests.json"  # beside the versions of a split; while it is there, the split's test labels are hidden
ID_DIGITS = 16
SECRET_SEED = 10**12  # smaller seeds can be tried one by one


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
    def _key(self) -> bytes:
        """Public ids are keyed by the labels themselves, so the organiser alone can always make them again."""
        labels = self.labels
        secret = msgspec.json.encode([self.gives_videos, labels.ids, labels.video_ids, labels.windows.tolist()])
        return hashlib.sha256(secret).digest()

    def _disguised(self, letter: str, name: str) -> str:
        return letter + hmac.digest(self._key, (letter + name).encode(), "sha256").hex()[:ID_DIGITS]

    @cached_property
    def true_id(self) -> dict[str, str]:
        """By public query id, in order of that. A dataset's own ids can name the video, or run in its order."""
        return dict(sorted((self._disguised("q", name), name) for name in self.labels.ids))

    @property
    def renames_videos(self) -> bool:
        """The seed shuffles the videos by id, and test-IID follows val in that order.

        So with a seed that can be found by trying, a test video's own id would tell its subset.
        """
        parameters = self.split.manifest.parameters
        return parameters.criterion != IMPORTED and abs(parameters.seed) < SECRET_SEED

    @cached_property
    def public_video(self) -> dict[str, str]:
        """By the true id of each test video."""
        return {name: self._disguised("v", name) if self.renames_videos else name for name in self.labels.videos}

    @cached_property
    def questions(self) -> Questions:
        asked = self.labels.take([self.labels.row_of[name] for name in self.true_id.values()])
        columns = Columns.of(
            asked.texts,
            [self.public_video[name] for name in asked.video_ids] if self.gives_videos else [""] * len(asked),
            ids=list(self.true_id),
            durations=asked.duration.tolist() if self.gives_videos else None,  # a duration tells the video too
        )
        gallery = dict(
            sorted((self.public_video[name], seconds) for name, seconds in self.labels.video_durations.items())
        )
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
