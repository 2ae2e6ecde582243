"""The one way to write a file: whole or not at all, and never over an input or over what someone else wrote.

A file is an *output*, which the user names, or a *part* of a folder that we keep: a split, a run, a feature store or
the leaderboard's entries. Parts are written inside `locked`, and only there can they be replaced.
"""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.authorship import fill_seal, is_ours, remember
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import is_input

DRAFT_PREFIX = ".partial-cdcl-bench-"
LOCK = ".lock"
_locked_folders: list[Path] = []


def check_writable(*targets: PathLike) -> None:
    """Refuse now what `staged` would refuse after the work is done."""
    for target in targets:
        _guard(target)


@contextmanager
def staged(target: PathLike, *, ours: bool = False) -> Iterator[Path]:
    """Yield a hidden path for a file or a new folder, and move it to `target` on success.

    `ours` is for a caller that has proved by other means that any file at `target` is one that we wrote.
    """
    path = Path(target).resolve()
    _refuse_non_file(target)
    home = _locked_folder_of(path)
    draft = (home or path.parent) / f"{DRAFT_PREFIX}{os.urandom(4).hex()}-{path.name[-100:]}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        sealed = draft.is_file() and fill_seal(draft)
        if not ours:
            _guard(target, draft)
        _flush(draft)
        draft.replace(path)
        if path.is_file():
            remember(path, sealed=sealed, part=home is not None)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from error
    finally:
        _remove_draft(draft)


def write_bytes(target: PathLike, data: bytes, *, ours: bool = False) -> None:
    with staged(target, ours=ours) as draft:
        draft.write_bytes(data)


def discard(path: Path) -> None:
    """Delete a file if we wrote it and nobody has edited it since."""
    if path.is_file() and not path.is_symlink() and path.stat().st_size and _is_ours(path):
        path.unlink()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer in `folder`, and clear away the drafts of writers that were killed."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    _guard(folder / LOCK)  # taking a lock empties its file
    with FileLock(folder / LOCK):
        for draft in list(folder.glob(f"{DRAFT_PREFIX}*")):
            _remove_draft(draft)
        home = folder.resolve()
        _locked_folders.append(home)
        try:
            yield
        finally:
            _locked_folders.remove(home)


def _guard(target: PathLike, draft: Path | None = None) -> None:
    """Refuse to replace `target`, by `draft` if that is written already, where anything could be lost."""
    _refuse_non_file(target)
    path = Path(target).resolve()
    if not path.exists() or not path.stat().st_size:
        return
    # A folder that we keep is read in order to be continued, so its parts are no inputs.
    if not _locked_folder_of(path) and is_input(path.stat()):
        raise InputError(f"{target}: is an input of this command, and would be lost. Choose another name.")
    if draft and draft.is_file() and filecmp.cmp(draft, path, shallow=False):
        return
    if not _is_ours(path):
        raise InputError(
            f"{target}: exists, and is not an earlier output of cdcl-bench or was edited since. "
            "Write somewhere else, or move that file away."
        )


def _is_ours(path: Path) -> bool:
    path = path.resolve()
    return is_ours(path, part=_locked_folder_of(path) is not None)


def _refuse_non_file(target: PathLike) -> None:
    if Path(target).exists() and not Path(target).is_file():
        raise InputError(f"{target}: cannot be written: it exists and is not a plain file.")


def _locked_folder_of(path: Path) -> Path | None:
    return next((folder for folder in reversed(_locked_folders) if folder in path.parents), None)


def _flush(draft: Path) -> None:
    for path in draft.rglob("*") if draft.is_dir() else [draft]:
        if path.is_file():
            with path.open("ab") as file:
                os.fsync(file.fileno())


def _remove_draft(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()
