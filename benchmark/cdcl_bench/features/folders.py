"""Find the files under a folder, and the id of each."""

import os
from collections.abc import Iterable
from pathlib import Path

from cdcl_bench.errors import InputError

VIDEO_SUFFIXES = (
    ".mp4",
    ".webm",
    ".mkv",
    ".mov",
    ".avi",
    ".m4v",
    ".mpg",
    ".mpeg",
    ".wmv",
    ".flv",
    ".3gp",
    ".ogv",
    ".mts",
)


def files_under(folder: Path, suffixes: tuple[str, ...], hint: str = "") -> list[Path]:
    """The files of these kinds at any depth. Links are followed, and a folder that is reached twice is read once."""
    found, seen = [], set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        found += [Path(parent, name) for name in sorted(names) if name.lower().endswith(suffixes) and name[0] != "."]
    if not found:
        raise InputError(f"{folder}: is not a folder with {', '.join(suffixes)} files.{hint}")
    return found


def one_file_each(pairs: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    files: dict[str, Path] = {}
    for key, path in pairs:
        if files.setdefault(key, path) is not path and not files[key].samefile(path):
            raise InputError(
                f"{files[key]} and {path} have the same id, which is the name without its folder. Rename one."
            )
    return files


def files_by_id(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """Those files by their names without the suffix."""
    return one_file_each((path.stem, path) for path in files_under(folder, suffixes))
