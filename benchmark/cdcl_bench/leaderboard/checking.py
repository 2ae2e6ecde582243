"""Recompute entries from their predictions, and remember on this machine what they gave."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec

from cdcl_bench.datasets.reading import Paths
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.atomic import locked, write_bytes
from cdcl_bench.files.cache import cache_folder
from cdcl_bench.files.content import PathLike
from cdcl_bench.leaderboard.entry import DEFAULT_FOLDER, RESULTS, Entry, entry_folders
from cdcl_bench.leaderboard.recomputing import results_of, score_file
from cdcl_bench.leaderboard.results import FORMAT_VERSION, Results, first_difference
from cdcl_bench.leaderboard.sources import NotAtHandError, Sources
from cdcl_bench.leaderboard.submission import Submission
from cdcl_bench.progress import progress
from cdcl_bench.scoring.methods import Method
from cdcl_bench.splits.store import DEFAULT_DIR, check_name
from cdcl_bench.tasks import TASKS

log = logging.getLogger(__name__)


def check_entries(
    folder: PathLike = DEFAULT_FOLDER,
    *,
    names: Sequence[str] = (),
    splits_dir: PathLike = DEFAULT_DIR,
    copies: Paths = (),
    update: bool = False,
) -> list[str]:
    """Recompute these entries, or all. Returns their names, or raises one error that lists all that fail.

    Predictions that are entered by URL are downloaded, unless they are among the files or folders in `copies`.
    With `update`, stored figures that differ are replaced instead.
    """
    folders = [Path(folder) / check_name(name) for name in names] or entry_folders(folder)
    sources, faults = Sources(splits_dir, copies, download=True), defaultdict(list)
    with progress("Checking entries", len(folders)) as advance:
        for path in folders:
            try:
                (_update if update else _checked)(Entry.open(path), sources)
            except InputError as error:
                faults[str(error)].append(path.name)
            advance(1)
    _refuse(faults, len(folders))
    return [path.name for path in folders]


def read_entries(folder: PathLike, sources: Sources) -> list[Entry]:
    """Every entry, checked if it was checked here before or can be now. One that does not hold is refused."""
    folders, entries, faults = entry_folders(folder), [], defaultdict(list)
    with progress("Reading entries", len(folders)) as advance:
        for path in folders:
            try:
                entries.append(_checked_if_possible(Entry.open(path), sources))
            except InputError as error:
                faults[str(error)].append(path.name)
            advance(1)
    _refuse(faults, len(folders))
    return entries


def remember(submission: Submission, results: Results) -> None:
    """The record lies in the cache, not beside the entry, where whoever edits a figure could edit it too."""
    with suppress(InputError):  # a cache that cannot be written costs only time
        write_bytes(_record_of(submission), results.encoded(), ours=True)


def release_digest(*parts: object) -> str:
    """A digest of these values that a new release changes, and so does a registered measure."""
    added = [list(task.added_measures) for task in TASKS.values()]
    return hashlib.sha256(msgspec.json.encode([_release(), FORMAT_VERSION, added, *parts])).hexdigest()[:32]


@cache
def _release() -> str:
    return version("cdcl-bench")


def _record_of(submission: Submission) -> Path:
    return cache_folder() / "entries" / f"{release_digest(submission.split, submission.basis, submission.claimed)}.json"


def _checked_if_possible(entry: Entry, sources: Sources) -> Entry:
    with suppress(OSError, msgspec.DecodeError):
        earlier = msgspec.json.decode(_record_of(entry.submission).read_bytes(), type=Results)
        if earlier == entry.results or not _difference(entry, earlier):
            return replace(entry, results=earlier, checked=True)
    try:
        return _checked(entry, sources)
    except NotAtHandError:
        return entry


def _checked(entry: Entry, sources: Sources) -> Entry:
    fresh = _recomputed(entry, sources)
    if difference := _difference(entry, fresh):
        raise InputError(
            f"{entry.folder / RESULTS}: differs from what the predictions give, at {difference}. "
            f"To store what they give, run: cdcl-bench leaderboard check --update {entry.name}"
        )
    return replace(entry, results=fresh, checked=True)


def _update(entry: Entry, sources: Sources) -> None:
    fresh = _recomputed(entry, sources)
    if fresh != entry.results:
        with locked(entry.folder.parent):
            write_bytes(entry.folder / RESULTS, fresh.encoded(), ours=True)
        log.info("Updated %s: %s.", entry.name, _difference(entry, fresh) or "its figures held")


def _difference(entry: Entry, fresh: Results) -> str | None:
    return first_difference(entry.results, fresh, entry.submission.scoring.options()["ious"])


def _recomputed(entry: Entry, sources: Sources) -> Results:
    about = entry.submission
    split = sources.split(about)
    scored = [score_file(sources.file(entry, name), split, about.subset, about.scoring) for name in about.files]
    results = results_of(about, Method(entry.name, scored), entry.probe_paths)
    remember(about, results)
    return results


def _refuse(faults: dict[str, list[str]], total: int) -> None:
    """`faults` has the entries that fail, by cause."""
    if faults:
        lines = "".join(f"\n  {some(failing, 3)}: {fault}" for fault, failing in faults.items())
        raise InputError(f"{sum(map(len, faults.values()))} of {total} entries fail:{lines}")
