"""Files and folders that are written whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike


@contextmanager
def staged(target: PathLike) -> Iterator[Path]:
    """Yield a hidden path beside `target` for a file or a new folder, and move it into place on success."""
    target = Path(target).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{target}: cannot be written: it exists and is not a plain file.")
    draft = target.with_name(f".partial-{os.urandom(4).hex()}-{target.name[-100:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        for path in draft.rglob("*") if draft.is_dir() else [draft]:
            if path.is_file():
                with path.open("ab") as file:
                    os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror or error}.") from error
    finally:
        _remove(draft)


def write_bytes(target: PathLike, data: bytes) -> None:
    with staged(target) as draft:
        draft.write_bytes(data)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer in `folder`, and clear away the drafts of writers that were killed."""
    from filelock import FileLock

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        for draft in list(folder.rglob(".partial-*")):
            _remove(draft)
        yield


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    elif path.exists():
        path.unlink()
