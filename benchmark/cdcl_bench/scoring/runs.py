"""The RUN arguments of a command: a prediction file, a folder with one file a seed, or NAME=FILE,FILE."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.predictions.reading import Given

type Runs = Mapping[str, Sequence[Given] | Given] | Sequence[PathLike]
RECORDS = ("submission.json", "results.json")  # in a leaderboard entry's folder, beside its predictions


def parse_runs(runs: Runs) -> list[tuple[str, list[Given]]]:
    """Each method's name with its seeds' predictions. A dict gives those directly."""
    if not isinstance(runs, Mapping):
        return [_parse(os.fspath(run)) for run in runs]
    named = [(name, list(seeds) if isinstance(seeds, list | tuple) else [seeds]) for name, seeds in runs.items()]
    for name, seeds in named:
        if not seeds:
            raise InputError(f"{name}: has no predictions.")
    return named  # type: ignore[return-value]


def files_of_seeds(paths: Iterable[PathLike]) -> list[Path]:
    """With the files of each folder in its place."""
    files = []
    for path in map(Path, paths):
        if path.is_dir():
            files += [file for file in sorted(path.glob("[!.]*")) if file.is_file() and file.name not in RECORDS]
        else:
            files.append(path)
    return files


def _parse(run: str) -> tuple[str, list[Given]]:
    name, _, listed = ("", "", run) if os.path.exists(run) else run.rpartition("=")  # noqa: PTH110, as names may be long
    paths = [Path(listed)] if os.path.exists(listed) else [Path(part) for part in listed.split(",")]  # noqa: PTH110
    files: list[Given] = [*files_of_seeds(paths)]
    if not files:
        raise InputError(f"{run}: holds no prediction files.")
    default_name = paths[0].resolve().name if paths[0].is_dir() else str(paths[0].with_suffix(""))
    return name or default_name, files
