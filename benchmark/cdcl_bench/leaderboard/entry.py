"""An entry's folder: prediction files, `submission.json` from its author, and `results.json` computed from them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content, PathLike, read_content
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.files.schemas import check_schema
from cdcl_bench.scoring.result import Gallery
from cdcl_bench.splits.store import check_name
from cdcl_bench.statistics.gaps import Gap
from cdcl_bench.statistics.significance import Evidence

FORMAT_VERSION = 1
DEFAULT_FOLDER = "submissions"
SUBMISSION, RESULTS = "submission.json", "results.json"


class Submission(msgspec.Struct, kw_only=True):
    """See schemas/submission.schema.json."""

    format_version: int = FORMAT_VERSION
    method: str
    paper: str = ""
    code: str = ""
    split: str
    split_digest: str
    subset: str
    features: str
    extra_data: str = ""
    selection_subset: str
    other_test_queries: str = ""
    seeds: list[int]
    hardware: str
    command: str = ""
    files: dict[str, str]
    claimed: dict[str, str] = {}

    @staticmethod
    def read(content: Content) -> "Submission":
        submission = decode_versioned(content, Submission, FORMAT_VERSION)
        check_schema(content, "submission")
        if len(submission.seeds) != len(submission.files):
            raise InputError(f"{content.name}: has {len(submission.seeds)} seeds and {len(submission.files)} files.")
        return submission

    @property
    def basis(self) -> list[str]:
        """All that the results depend on."""
        return [self.split_digest, self.subset, *self.files.values()]


class Figure(msgspec.Struct, array_like=True):
    """The mean over seeds, its 95% interval over videos, and the standard deviation over seeds."""

    value: float
    low: float
    high: float
    spread: float | None


class TaskResults(msgspec.Struct):
    figures: dict[str, dict[str, Figure]]  # subset, then metric
    gap: Gap | None
    evidence: Evidence  # for the ranking, so that a site can be built without the labels


class Results(msgspec.Struct):
    format_version: int
    basis: list[str]
    gallery: Gallery
    tasks: dict[str, TaskResults]


def file_digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        raise InputError(f"{path}: is missing, or is not a plain file.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Entry:
    folder: Path
    submission: Submission
    results: Results

    @staticmethod
    def open(folder: Path) -> "Entry":
        """Refuses an entry whose files are not those that its results came from."""
        check_name(folder.name)
        submission = Submission.read(read_content(folder / SUBMISSION))
        results = decode_versioned(read_content(folder / RESULTS), Results, FORMAT_VERSION)
        for name, digest in submission.files.items():
            if file_digest(folder / name) != digest:
                raise InputError(f"{folder / name}: was changed; it no longer has the digest in {SUBMISSION}.")
        if results.basis != submission.basis:
            raise InputError(f"{folder / RESULTS}: comes from another split or other files than {SUBMISSION} names.")
        return Entry(folder, submission, results)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def objections(self) -> list[str]:
        """Why it is not ranked in any task."""
        about = self.submission
        chosen_here = about.selection_subset == about.subset.partition("_")[0] or about.selection_subset == "test"
        return [f"selected on {about.selection_subset}"] * chosen_here + ["uses other test queries"] * bool(
            about.other_test_queries
        )


def entry_folders(folder: PathLike) -> list[Path]:
    found = sorted(path for path in Path(folder).glob("[!.]*") if path.is_dir())
    if not found:
        raise InputError(f"{folder}: holds no entries. Add one with cdcl-bench leaderboard add.")
    return found
