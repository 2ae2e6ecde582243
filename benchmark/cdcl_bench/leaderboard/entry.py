"""An entry's folder: prediction files, `submission.json` from its author, and `results.json` computed from them."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.leaderboard.results import FORMAT_VERSION, Results
from cdcl_bench.leaderboard.submission import Submission
from cdcl_bench.splits.store import check_name

DEFAULT_FOLDER = "submissions"
SUBMISSION, RESULTS = "submission.json", "results.json"


@dataclass(frozen=True)
class Entry:
    """It is `checked` if its results were recomputed on this machine, and not merely read from its folder."""

    folder: Path
    submission: Submission
    results: Results
    checked: bool = False

    @staticmethod
    def open(folder: Path) -> Entry:
        """Refuses an entry whose files are not those that its results came from."""
        submission = read_submission(folder)
        results = decode_versioned(read_content(folder / RESULTS), Results, FORMAT_VERSION)
        if results.basis != submission.basis:
            raise InputError(
                f"{folder / RESULTS}: comes from another split, other files or other options than {SUBMISSION} names."
            )
        return Entry(folder, submission, results)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def probe_paths(self) -> list[Path]:
        return [self.folder / name for name in self.submission.probe_files]

    @property
    def objections(self) -> list[str]:
        return self.submission.objections


def read_submission(folder: Path) -> Submission:
    check_name(folder.name)
    submission = Submission.read(read_content(folder / SUBMISSION))
    for name, digest in (submission.files | submission.probe_files).items():
        is_published = name in submission.references and name not in submission.probe_files
        if not is_published and file_digest(folder / name) != digest:
            raise InputError(f"{folder / name}: was changed; it no longer has the digest in {SUBMISSION}.")
    return submission


def file_digest(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        raise InputError(f"{path}: is missing, or is not a plain file.")
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entry_folders(folder: PathLike) -> list[Path]:
    found = sorted(path for path in Path(folder).glob("[!.]*") if path.is_dir())
    if not found:
        raise InputError(f"{folder}: holds no entries. Add one with cdcl-bench leaderboard add.")
    return found
