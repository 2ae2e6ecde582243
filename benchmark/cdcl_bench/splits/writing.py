"""Store a split as a version that never changes."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from cdcl_bench.arrays import Ints
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.columns import pick
from cdcl_bench.datasets.faults import describe_faults, find_faults, twin_videos
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import some
from cdcl_bench.files.atomic import locked, staged, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.splits.assignment import SUBSETS, Assignment, assignment_digest, subset_of_videos
from cdcl_bench.splits.manifest import FORMAT_VERSION, Counts, Manifest, Parameters
from cdcl_bench.splits.sources import Input
from cdcl_bench.splits.split import INDEX, MANIFEST, PARTS, SCORES, VIDEOS, Split
from cdcl_bench.splits.store import DEFAULT_DIR, load_split, recipes, stored_splits

log = logging.getLogger(__name__)

IGNORED = ".gitignore"


def store_split(
    name: str,
    parameters: Parameters,
    inputs: list[Input],
    queries: Queries,
    assignment: Assignment,
    splits_dir: PathLike,
) -> Split:
    """Store the queries with their assignment. Version 1 of a built-in name is its recipe's."""
    subset_of = subset_of_videos(queries, assignment.subset)
    members = {subset: _members(subset, queries, assignment) for subset in (*SUBSETS, "test")}
    whole, *digests = queries.digests_of([queries.id_order, *(members[subset].rows for subset in SUBSETS)])
    faults = _named_faults(queries)
    recipe = recipes().get(name)
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        name=name,
        version=2 if recipe and parameters != recipe.parameters else 1,
        protocol=queries.protocol,
        parameters=parameters,
        sources=[each.record() for each in inputs],
        annotations_digest=whole,
        assignment_digest=assignment_digest(subset_of),
        subsets={
            subset: Counts(len(members[subset].videos), len(members[subset].rows), digest)
            for subset, digest in zip(SUBSETS, digests, strict=True)
        },
        faults={kind: len(ids) for kind, ids in faults.items()} | _videos_in_two_subsets(subset_of),
    )
    return _store(manifest, subset_of, _label_files(queries, members, faults, assignment.scores), splits_dir)


class _Members(NamedTuple):
    rows: Ints  # of a subset's queries, in order of id
    videos: Ints  # the places of its videos among all the sorted video ids


def _members(subset: str, queries: Queries, assignment: Assignment) -> _Members:
    belongs = np.array([part in PARTS[subset] for part in SUBSETS])[assignment.subset]
    rows = queries.id_order[belongs[queries.id_order]]
    return _Members(rows, np.flatnonzero(np.bincount(queries.video_rank[rows])))


def _named_faults(queries: Queries) -> dict[str, list[str]]:
    """The ids of each kind of faulty label, in order of id, after a warning of them."""
    found = find_faults(queries)
    faults = {kind: queries.take(map(queries.row_of.__getitem__, ids)).sorted().ids for kind, ids in found.items()}
    for line in describe_faults(faults):
        log.warning("%s", line)
    if twins := twin_videos(queries):
        log.warning(
            "%d videos are listed under two extensions, and each spelling is assigned as a video of its own: %s.",
            len(twins),
            some(twins, 3),
        )
    return faults


def _videos_in_two_subsets(subset_of: dict[str, str]) -> dict[str, int]:
    """Name such videos, which stay in all their subsets, and count them as a fault."""
    shared = defaultdict(list)
    for video, subsets in subset_of.items():
        if "+" in subsets:
            shared[subsets.replace("+", " and ")].append(video)
    for where, videos in shared.items():
        log.warning("%d videos are in %s: %s.", len(videos), where, some(videos))
    return {"videos_in_two_subsets": sum(map(len, shared.values()))} if shared else {}


def _label_files(
    queries: Queries, members: dict[str, _Members], faults: dict[str, list[str]], scores: dict[str, float]
) -> dict[str, bytes]:
    """The files that hold the dataset's labels or give them away, which a `.gitignore` keeps out of any repository."""
    lines = tvr.line_of_each(queries)
    files = {f"{subset}.jsonl": tvr.as_file(pick(lines, own.rows.tolist())) for subset, own in members.items()}
    entries = [(name, (queries.video_durations[name], i)) for i, name in enumerate(queries.sorted_videos)]
    files[INDEX] = msgspec.json.encode(
        {subset: dict(pick(entries, own.videos.tolist())) for subset, own in members.items()}
    )
    if faults:
        named = [(name, kind) for kind, ids in faults.items() for name in ids]
        files["faults.csv"] = csv_text([("query_id", "fault"), *named]).encode()
    if scores:
        files[SCORES] = _scores_text(scores)
    return files


def _scores_text(scores: dict[str, float]) -> bytes:
    rows = [(video, score) for video, score in scores.items() if not math.isnan(score)]
    return csv_text([("video_id", "frequency_score"), *rows]).encode()


def _committed_files(manifest: Manifest, subset_of: dict[str, str]) -> dict[str, bytes]:
    return {
        VIDEOS: csv_text([("video_id", "subset"), *subset_of.items()]).encode(),
        MANIFEST: msgspec.json.format(msgspec.json.encode(manifest)) + b"\n",
    }


def _store(manifest: Manifest, subset_of: dict[str, str], labels: dict[str, bytes], splits_dir: PathLike) -> Split:
    """Write the labels of the version that equals this one, or else a new version, from `manifest.version` on."""
    home = Path(splits_dir) / manifest.name
    with locked(home):
        earlier = stored_splits(splits_dir, manifest.name)
        same = next((split for split in earlier if split.manifest.identity == manifest.identity), None)
        taken = [int(path.name[1:]) for path in home.glob("v*") if path.name[1:].isdecimal()]
        taken += [split.manifest.version for split in earlier]
        if same:
            manifest = same.manifest
        elif manifest.version in taken:
            manifest.version = max(taken) + 1
        split = Split(home / f"v{manifest.version}", manifest)
        committed = _committed_files(manifest, subset_of)
        if split.folder.exists():
            _complete(split, labels, committed)
        else:
            with staged(split.folder) as draft:
                draft.mkdir()
                for name, data in {IGNORED: _ignoring(labels), **labels, **committed}.items():
                    (draft / name).write_bytes(data)
    log.info("%s %s in %s", "Reproduced" if same else "Created", split, split.folder)
    warn_of_public_scores(split)
    return split


def _complete(split: Split, labels: dict[str, bytes], committed: dict[str, bytes]) -> None:
    """Write the files that a version lacks. A file that is there is never replaced, as the user may have edited it."""
    if split.manifest.format_version == 1 and (split.folder / VIDEOS).exists():
        labels = {name: data for name, data in labels.items() if name != SCORES}  # they are in videos.csv
    _keep_ignored(split.folder, labels)
    kept = []
    for name, data in (labels | committed).items():
        path = split.folder / name
        if not path.exists():
            write_bytes(path, data)
        elif name in labels and path.read_bytes() != data:
            kept.append(name)
    split.videos()  # refuses a changed videos.csv
    if kept:
        split.check_label_files()
        log.warning(
            "%s: kept %s, which the annotations spell otherwise. To write a file anew, move it away first.",
            split.folder,
            some(kept),
        )


def _ignoring(names: Iterable[str], text: bytes = b"") -> bytes:
    """The text of a `.gitignore`, with a line added for each of the files that it does not name."""
    lines = text.splitlines()
    lines += [name.encode() for name in (IGNORED, *names) if name.encode() not in lines]
    return b"\n".join(lines) + b"\n"


def _keep_ignored(folder: Path, names: Iterable[str]) -> None:
    path = folder / IGNORED
    before = path.read_bytes() if path.exists() else b""
    after = _ignoring(names, before)
    if after != before:
        write_bytes(path, after, ours=True)  # lines are only added, so nothing is lost


def warn_of_public_scores(split: Split) -> None:
    if split.manifest.format_version == 1 and split.frequency_scores:
        log.warning(
            "%s holds frequency scores, which can give away test labels. Before you commit or publish it, run: "
            "cdcl-bench splits upgrade %s",
            split.folder / VIDEOS,
            split,
        )


def upgrade_split(split: str | Split, splits_dir: PathLike = DEFAULT_DIR) -> Split:
    """Move the frequency scores of a format 1 split out of the files that are committed. Version and digest stay."""
    split = load_split(split, splits_dir)
    if split.manifest.format_version == FORMAT_VERSION:
        return split
    manifest = msgspec.structs.replace(split.manifest, format_version=FORMAT_VERSION)
    committed = _committed_files(manifest, split.subset_of)
    with locked(split.folder.parent):
        # In this order, a run that is stopped anywhere loses nothing and can be repeated.
        if split.frequency_scores:
            _keep_ignored(split.folder, [SCORES])
            write_bytes(split.folder / SCORES, _scores_text(split.frequency_scores))
        for name, data in committed.items():
            write_bytes(split.folder / name, data, ours=True)
    log.info("Upgraded %s in %s to format %d", split, split.folder, FORMAT_VERSION)
    return Split(split.folder, manifest)
