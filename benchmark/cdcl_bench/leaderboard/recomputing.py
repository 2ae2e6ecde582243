"""Compute an entry's results from its predictions, when it is added and whenever it is checked."""

import math
import shutil
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from cdcl_bench.datasets.reading import Paths, path_list
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.atomic import locked, staged
from cdcl_bench.files.content import Content, PathLike
from cdcl_bench.leaderboard.entry import (
    DEFAULT_FOLDER,
    FORMAT_VERSION,
    RESULTS,
    SUBMISSION,
    Entry,
    Figure,
    Results,
    Submission,
    TaskResults,
    entry_folders,
    file_digest,
)
from cdcl_bench.measures.registry import HEADLINE, quoted
from cdcl_bench.progress import progress
from cdcl_bench.scoring.evaluation import evaluate, read_and_match, score
from cdcl_bench.scoring.methods import Method, spread
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, check_name, load_split

SUFFIXES = {".json", ".jsonl", ".csv", ".parquet", ".npz", ".gz", ".zip"}


def add_entry(
    name: str,
    files: Paths,
    *,
    method: str,
    features: str,
    selection_subset: str,
    hardware: str,
    seeds: Sequence[int] = (),
    claimed: Mapping[str, str] | None = None,
    split: str | Split | None = None,
    subset: str = "test",
    splits_dir: PathLike = DEFAULT_DIR,
    folder: PathLike = DEFAULT_FOLDER,
    **about: str,
) -> Entry:
    """Score one file for each seed and file them as an entry. Adding the very same entry again changes nothing.

    `about` takes paper, code, extra_data, other_test_queries and command.
    """
    target, paths = Path(folder) / check_name(name), [Path(path).resolve() for path in path_list(files)]
    seeds = list(seeds or range(len(paths)))
    if not paths or len(seeds) != len(paths):
        raise InputError(
            f"Give one prediction file for each seed; there are {len(paths)} files and {len(seeds)} seeds."
        )
    scored = Method(name, [score(path, split=split, subset=subset, splits_dir=splits_dir) for path in paths])
    found, digests = scored.pooled.split, list(map(file_digest, paths))
    assert found is not None
    if repeats(digests):
        raise InputError("Two of the files are the same. Enter a method that has no randomness with one file.")
    names = [
        f"seed{seed}{''.join(s for s in path.suffixes if s in SUFFIXES)}"
        for seed, path in zip(seeds, paths, strict=True)
    ]
    fields = {"method": method, "features": features, "selection_subset": selection_subset, "hardware": hardware}
    fields |= {"split": str(found), "split_digest": found.digest, "subset": subset} | about
    record = fields | {
        "format_version": FORMAT_VERSION,
        "seeds": seeds,
        "files": dict(zip(names, digests, strict=True)),
        "claimed": claimed or {},
    }
    submission = Submission.read(Content(f"the entry {name}", msgspec.json.encode(record)))
    _check_claims(submission, scored, f"the entry {name}")
    entry = Entry(target, submission, _results(submission, scored))
    _file(entry, paths)
    return entry


def _file(entry: Entry, paths: list[Path]) -> None:
    with locked(entry.folder.parent):
        if entry.folder.exists():
            if Entry.open(entry.folder).submission != entry.submission:
                raise InputError(f"{entry.folder}: holds another entry. Choose another name, or remove that folder.")
            return
        with staged(entry.folder) as draft:
            draft.mkdir()
            for name, path in zip(entry.submission.files, paths, strict=True):
                shutil.copyfile(path, draft / name)
            (draft / SUBMISSION).write_bytes(msgspec.json.format(msgspec.json.encode(entry.submission)) + b"\n")
            (draft / RESULTS).write_bytes(msgspec.json.encode(_rounded(msgspec.to_builtins(entry.results))) + b"\n")


def check_entries(
    folder: PathLike = DEFAULT_FOLDER, *, names: Sequence[str] = (), splits_dir: PathLike = DEFAULT_DIR
) -> list[str]:
    """Recompute these entries, or all. Returns their names, or raises one error that lists all that fail."""
    folders, faults = [Path(folder) / check_name(name) for name in names] or entry_folders(folder), defaultdict(list)
    with progress("Checking entries", len(folders)) as advance:
        for path in folders:
            try:
                _check(Entry.open(path), splits_dir)
            except InputError as error:
                faults[str(error)].append(path.name)
            advance(1)
    if faults:
        lines = "".join(f"\n  {some(failing, 3)}: {fault}" for fault, failing in faults.items())
        raise InputError(f"{sum(map(len, faults.values()))} of {len(folders)} entries fail:{lines}")
    return [path.name for path in folders]


def _check(entry: Entry, splits_dir: PathLike) -> None:
    about = entry.submission
    split = load_split(about.split, splits_dir)
    if split.digest != about.split_digest:
        raise InputError(
            f"it names {about.split} with digest {about.split_digest[:12]}, but that has {split.digest[:12]}."
        )
    scored = Method(
        entry.name,
        [evaluate(*read_and_match(entry.folder / name, split, about.subset, (), splits_dir)) for name in about.files],
    )
    _check_claims(about, scored, str(entry.folder / SUBMISSION))
    if fault := _difference(msgspec.to_builtins(entry.results), msgspec.to_builtins(_results(about, scored)), ""):
        raise InputError(f"{entry.folder / RESULTS}: differs from what the predictions give, at{fault}.")


def _check_claims(submission: Submission, scored: Method, place: str) -> None:
    for key, claim in submission.claimed.items():
        group, task, metric = key.split() if len(key.split()) == 3 else ["all", *key.partition(" ")[::2]]
        if group not in scored.pooled.members or not (figures := scored.figures(group, task, metric)):
            raise InputError(f"{place}: claims {key!r}, which is no figure of it. Write [SUBSET] TASK METRIC.")
        if abs(fmean(figures) - float(claim)) > 0.5 * 10.0 ** -len(claim.partition(".")[2]) + 1e-9:
            raise InputError(f"{place}: claims {claim} for {key}, but the predictions give {fmean(figures):.4f}.")


def _results(submission: Submission, scored: Method) -> Results:
    pooled, tasks = scored.pooled, {}
    for task, columns in scored.results[0].values.items():
        figures: dict[str, dict[str, Figure]] = {group: {} for group in pooled.intervals}
        for group, own in figures.items():
            for metric in quoted(columns):
                if seeds := scored.figures(group, task, metric):
                    sources = scored.results if metric == "MdR" else [pooled]
                    value, low, high = np.mean(
                        [each.intervals[group][task][metric] for each in sources], axis=0
                    ).tolist()
                    own[metric] = Figure(value, low, high, spread(seeds))
        evidence = scored.evidence("test_ood" if "test_ood" in figures else "all", task, HEADLINE[task])
        tasks[task] = TaskResults(figures, pooled.gaps.get(task, {}).get(HEADLINE[task]), evidence)
    return Results(FORMAT_VERSION, submission.basis, pooled.gallery, tasks)


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    return (
        list(map(_rounded, value))
        if isinstance(value, list | tuple)
        else round(value, 6)
        if isinstance(value, float)
        else value
    )


def _difference(stored: Any, fresh: Any, path: str) -> str:
    """The first place where they differ. A metric that a later release adds is no difference."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        if path.split()[-2:-1] != ["figures"] and stored.keys() != fresh.keys():
            return path
        pairs = [(stored[key], fresh.get(key), f"{path} {key}") for key in stored]
    elif isinstance(stored, list | tuple) and isinstance(fresh, list | tuple) and len(stored) == len(fresh):
        pairs = [(a, b, path) for a, b in zip(stored, fresh, strict=True)]
    else:
        close = isinstance(stored, float) and isinstance(fresh, float) and math.isclose(stored, fresh, abs_tol=1e-5)
        return "" if close or stored == fresh else f"{path}: {str(stored)[:40]} against {str(fresh)[:40]}"
    return next(filter(None, (_difference(*pair) for pair in pairs)), "")
