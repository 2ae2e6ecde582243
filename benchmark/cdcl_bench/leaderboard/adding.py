"""Score prediction files, and file them as an entry."""

import logging
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from cdcl_bench.contests.contest import has_hidden_labels
from cdcl_bench.datasets.download import git_blob_id
from cdcl_bench.datasets.reading import Paths, path_list
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import locked, staged
from cdcl_bench.files.content import Content, PathLike
from cdcl_bench.findings import warn_once
from cdcl_bench.leaderboard.checking import remember
from cdcl_bench.leaderboard.entry import DEFAULT_FOLDER, RESULTS, SUBMISSION, Entry, file_digest
from cdcl_bench.leaderboard.probing import probe_files
from cdcl_bench.leaderboard.recomputing import results_of, score_file
from cdcl_bench.leaderboard.submission import FORMAT_VERSION, OFFICIAL_VAL, Scoring, Submission
from cdcl_bench.probes.probe import MANIFEST
from cdcl_bench.scoring.methods import Method
from cdcl_bench.scoring.runs import files_of_seeds
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, check_name, recipes
from cdcl_bench.tasks import IOUS

log = logging.getLogger(__name__)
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
    urls: Sequence[str] = (),
    probe: PathLike | None = None,
    probe_predictions: Paths = (),
    claimed: Mapping[str, str] | None = None,
    split: str | Split | None = None,
    subset: str = "test",
    units: str | None = None,
    ious: Sequence[float] = IOUS,
    strict_iou: bool = False,
    clip_labels: bool = False,
    splits_dir: PathLike = DEFAULT_DIR,
    folder: PathLike = DEFAULT_FOLDER,
    **about: str,
) -> Entry:
    """Score one file for each seed and file them as an entry. Adding the very same entry again changes nothing.

    With `urls`, where each file is published, the entry names its files instead of holding them. `probe` is the
    folder of a probe of the same subset. `about` takes
    summary, description, authors, entered_by, paper, code, extra_data, query_bank, other_test_queries and command.
    """
    target, paths = Path(folder) / check_name(name), files_of_seeds(path_list(files))
    seeds = list(seeds or range(len(paths)))
    probe_paths = probe_files(probe, files_of_seeds(path_list(probe_predictions)))
    if probe_paths and len(probe_paths[1:]) != len(paths):
        raise InputError(
            f"Give --probe-predictions for each seed, so that the verdict is about them all; there are {len(paths)} "
            f"seeds and {len(probe_paths[1:])} such files."
        )
    scoring = Scoring.of({"units": units, "ious": ious, "strict_iou": strict_iou, "clip_labels": clip_labels})
    record = _file_record(paths, seeds, urls) | {"probe_files": _probe_record(probe_paths)}
    scored = Method(name, [score_file(path, split, subset, scoring, splits_dir) for path in paths])
    found = scored.results[0].split
    assert found is not None
    record |= about | {
        "format_version": FORMAT_VERSION,
        "method": method,
        "features": features,
        "selection_subset": _selection(selection_subset, found),
        "hardware": hardware,
        "split": str(found),
        "split_digest": found.digest,
        "subset": subset,
        "hidden_labels": has_hidden_labels(str(found), found.folder.parents[1]),
        "scoring": scoring,
        "claimed": claimed or {},
    }
    submission = Submission.read(Content(f"the entry {name}", msgspec.json.encode(record)))
    entry = Entry(target, submission, results_of(submission, scored, probe_paths), checked=True)
    _file(entry, [*paths, *probe_paths])
    remember(submission, entry.results)
    for path, result in zip(paths, scored.results, strict=True):
        warn_once([each for each in result.findings if not each.topic.startswith("labels")], about=path)
    return entry


def _file_record(paths: list[Path], seeds: list[int], urls: Sequence[str]) -> dict[str, object]:
    """What submission.json says of the files."""
    if not paths or len(seeds) != len(paths):
        raise InputError(
            f"Give one prediction file for each seed; there are {len(paths)} files and {len(seeds)} seeds."
        )
    if urls and len(urls) != len(paths):
        raise InputError(f"Give one URL for each file, or none; there are {len(paths)} files and {len(urls)} URLs.")
    files, references = {}, {}
    for number, (seed, path) in enumerate(zip(seeds, paths, strict=True)):
        name = f"seed{seed}{_suffix(path)}"
        files[name] = file_digest(path.resolve())
        if urls:
            references[name] = {"url": urls[number], "git_blob": git_blob_id(path.read_bytes())}
    return {"seeds": seeds, "files": files, "references": references}


def _probe_record(paths: list[Path]) -> dict[str, str]:
    names = [MANIFEST, *(f"probe{number}{_suffix(path)}" for number, path in enumerate(paths[1:]))]
    return {name: file_digest(path.resolve()) for name, path in zip(names, paths, strict=False)}


def _suffix(path: Path) -> str:
    return "".join(suffix for suffix in path.suffixes if suffix in SUFFIXES)


def _selection(declared: str, split: Split) -> str:
    """A built-in split has no val subset only where its test queries are the dataset's val."""
    if declared == "val" and not split.size("val") and split.manifest.name in recipes():
        log.info("%s draws its test queries from the dataset's val, so the entry is selected on those.", split)
        return OFFICIAL_VAL
    return declared


def _file(entry: Entry, paths: list[Path]) -> None:
    submission = entry.submission
    with locked(entry.folder.parent):
        if entry.folder.exists():
            earlier = Entry.open(entry.folder).submission
            if msgspec.structs.replace(earlier, format_version=FORMAT_VERSION) != submission:
                raise InputError(f"{entry.folder}: holds another entry. Choose another name, or remove that folder.")
            return
        with staged(entry.folder) as draft:
            draft.mkdir()
            for name, path in zip(submission.files | submission.probe_files, paths, strict=True):
                if name not in submission.references:
                    shutil.copyfile(path, draft / name)
            (draft / SUBMISSION).write_bytes(submission.encoded())
            (draft / RESULTS).write_bytes(entry.results.encoded())
