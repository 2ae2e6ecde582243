"""A probe: the edited queries with their moved labels, and the record of how they were made."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from cdcl_bench.arrays import Bools, Ints
from cdcl_bench.datasets.ids import RawId, as_id
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import read_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode_records, decode_versioned
from cdcl_bench.probes.edits import PLACES

FORMAT_VERSION = 1
MANIFEST, QUERIES, EDITS, UNFINISHED = "probe.json", "queries.jsonl", "edits.jsonl", "unfinished.json"
AT_MOST = 1000
LEAST_VIDEOS = 20  # on which a model can be cleared
PAD_SECONDS = (10.0, 15.0)
FINEST_CLIP = 0.01  # seconds: the grid of cuts where no features impose one
Kind = Literal["move", "pad", "swap"]


class Parameters(msgspec.Struct, frozen=True):
    """With the source labels, these decide a probe."""

    kinds: tuple[Kind, ...] = ("move",)
    clip_seconds: float = FINEST_CLIP
    at_most: int = AT_MOST
    seed: int = 0
    pad_seconds: tuple[float, ...] = PAD_SECONDS
    short_videos: dict[str, int] = {}  # the clips of each video whose input ends before its labelled duration
    unusable_videos: dict[str, str] = {}  # why each cannot be edited


class Manifest(msgspec.Struct):
    format_version: int
    source: str
    source_digest: str
    digest: str  # of the probe's own queries
    parameters: Parameters
    source_queries: int
    sampled_queries: int
    left_out: dict[str, str]  # query id to reason
    inputs: list[str] = []  # a digest of the sizes and dates of the files behind each input that was edited


class Trial(msgspec.Struct, omit_defaults=True, gc=False):
    """Which source query a query of the probe shows, and under which edit."""

    source_id: RawId
    source_video: str
    kind: Kind
    place: float | None = None
    pad_seconds: float | None = None


@dataclass(frozen=True, repr=False, eq=False)
class Probe:
    """`trials` describes each of the `queries`."""

    manifest: Manifest
    queries: Queries
    trials: list[Trial]

    def __repr__(self) -> str:
        return f"<a probe of {self.manifest.sampled_queries:,} queries from {self.manifest.source}>"

    @cached_property
    def source_ids(self) -> list[str]:
        return [as_id(trial.source_id) for trial in self.trials]

    @cached_property
    def source_video(self) -> Ints:
        """Each query's index among the sorted source videos. Queries that have one in common are not independent."""
        return np.unique([trial.source_video for trial in self.trials], return_inverse=True)[1]

    @cached_property
    def moved(self) -> Ints:
        """(source queries, places) rows of the move probe, in order of source id."""
        rows = sorted(np.flatnonzero(self.rows_of("move")), key=lambda i: (self.source_ids[i], self.trials[i].place))
        return np.array(rows, int).reshape(-1, len(PLACES))

    def rows_of(self, kind: str, *, place: float | None = None, pad_seconds: float | None = None) -> Bools:
        return np.array(
            [
                trial.kind == kind and place in (None, trial.place) and pad_seconds in (None, trial.pad_seconds)
                for trial in self.trials
            ]
        )


def read_manifest(path: PathLike) -> Manifest:
    return decode_versioned(read_content(path), Manifest, FORMAT_VERSION)


def load_probe(folder: PathLike | Probe) -> Probe:
    """Open a folder that `make_probe` wrote. Only `probe.json` and `queries.jsonl` are read."""
    if isinstance(folder, Probe):
        return folder
    folder = Path(folder)
    if (folder / UNFINISHED).exists():
        raise InputError(f"{folder}: is unfinished. Run the same cdcl-bench probe make again to finish it.")
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: has no {MANIFEST}. Pass the folder that cdcl-bench probe make wrote.")
    manifest, queries = read_manifest(folder / MANIFEST), read_annotations(folder / QUERIES)
    trials = [trial for _, _, trial in decode_records(read_content(folder / QUERIES), Trial)]
    if digest_of(queries, trials) != manifest.digest:
        raise InputError(f"{folder / QUERIES}: has changed since the probe was made. Make the probe again.")
    return Probe(manifest, queries, trials)


def digest_of(queries: Queries, trials: list[Trial]) -> str:
    """SHA-256 of the labels and of what each query shows, whatever their order."""
    described = sorted(zip(queries.ids, trials, strict=True), key=lambda pair: pair[0])
    return hashlib.sha256(msgspec.json.encode([queries.digest, described])).hexdigest()
