"""Store existing train, val and test files as a versioned split."""

import logging
from collections import Counter, defaultdict

import numpy as np

from cdcl_bench.datasets.columns import Rows
from cdcl_bench.datasets.companions import Durations
from cdcl_bench.datasets.pooling import File, assemble
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Paths, path_list, read_file
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.splits.assignment import SUBSETS, Placed, shuffled
from cdcl_bench.splits.split import IMPORTED, Parameters, Split
from cdcl_bench.splits.store import DEFAULT_DIR, check_name, recipes
from cdcl_bench.splits.writing import store_split

log = logging.getLogger(__name__)


def import_split(
    name: str,
    *,
    train: Paths = (),
    val: Paths = (),
    test: Paths = (),
    test_iid: Paths = (),
    test_ood: Paths = (),
    annotations: Paths = (),
    hold_out: float = 0.0,
    seed: int = 0,
    splits_dir: PathLike = DEFAULT_DIR,
) -> Split:
    """Each subset is annotation files, or lists of videos whose queries are in `annotations`, as are any durations.

    A lone `test` is stored as test_iid. `hold_out` moves that share of the training videos to val, and as many to
    test, where those are not given.
    """
    if check_name(name) in recipes():
        raise InputError(f"{name} is a built-in split. Give yours another name.")
    if test and (test_iid or test_ood):
        raise InputError("Pass either --test, or --test-iid and --test-ood.")
    if not 0 <= hold_out < 0.5:
        raise InputError("--hold-out must be a share from 0 to below 0.5.")
    roles = {"train": train, "val": val, "test": test, "test-iid": test_iid, "test-ood": test_ood}
    files = {role: path_list(paths) for role, paths in roles.items() if paths}
    if not files:
        raise InputError("Pass the files of the subsets with --train, --val, and --test or --test-iid and --test-ood.")
    common, numbered = [read_file(path) for path in path_list(annotations)], Counter[str]()
    given = {
        "test_iid" if role == "test" else role.replace("-", "_"): _subset(
            role, list(map(read_file, paths)), common, numbered
        )
        for role, paths in files.items()
    }
    if len(protocols := sorted({rows.protocol for rows in given.values()})) > 1:
        raise InputError(f"The subsets are scored by different rules ({some(protocols)}). Use files of one dataset.")
    queries = Queries([query for rows in given.values() for query in rows], protocols[0], "the subsets together")
    queries.require("split", times=False)
    given |= _held_out(given, hold_out, seed) if hold_out else {}
    subsets = {part: given.get(part, queries.on_videos([])).sorted() for part in SUBSETS}
    parameters, sources = (
        Parameters(IMPORTED, seed if hold_out else 0, hold_out),
        {"annotations": path_list(annotations)},
    )
    return store_split(name, parameters, files | sources, queries.sorted(), subsets, _placement(subsets), splits_dir)


def _subset(role: str, own: list[File], common: list[File], numbered: Counter[str]) -> Queries:
    """A file that marks the subset of each query, as MSR-VTT's does, gives those of this one."""
    if not any(isinstance(file, Rows) for file in own):
        return assemble([*own, *common], numbered)
    marked = [
        file._replace(columns=file.columns.take(np.flatnonzero(np.array(file.columns.subsets) == role)))
        if isinstance(file, Rows) and role in file.columns.subsets
        else file
        for file in own
    ]
    return assemble([*marked, *(file for file in common if isinstance(file, Durations))], numbered)


def _held_out(given: dict[str, Queries], share: float, seed: int) -> dict[str, Queries]:
    lacking = ["val"] * ("val" not in given) + ["test_iid"] * given.keys().isdisjoint({"test_iid", "test_ood"})
    videos = shuffled(given["train"].videos, seed) if "train" in given else []
    count = round(share * len(videos))
    if not lacking or not 0 < count * len(lacking) < len(videos):
        raise InputError(
            f"--hold-out needs a missing val or test, and training videos to spare; there are {len(videos)}."
        )
    dealt = {part: videos[i * count : (i + 1) * count] for i, part in enumerate(lacking)}
    return {
        part: given["train"].on_videos(own) for part, own in (dealt | {"train": videos[count * len(lacking) :]}).items()
    }


def _placement(subsets: dict[str, Queries]) -> dict[str, Placed]:
    """A video in several subsets stays in all of them, and is named."""
    homes, shared = defaultdict(list), defaultdict(list)
    for part, rows in subsets.items():
        for video in rows.videos:
            homes[video].append(part)
    for video, parts in homes.items():
        if len(parts) > 1:
            shared[" and ".join(parts)].append(video)
    for where, videos in shared.items():
        log.warning("%d videos are in %s: %s.", len(videos), where, some(videos))
    return {video: Placed("+".join(homes[video]), None) for video in sorted(homes)}
