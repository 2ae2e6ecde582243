"""Store a split as a version that never changes."""

import hashlib
import logging
from pathlib import Path

import msgspec

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.faults import describe_faults, find_faults
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.files.atomic import locked, staged, write_bytes
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.splits.assignment import Placed, assignment_digest
from cdcl_bench.splits.split import FORMAT_VERSION, VIDEO_COLUMNS, Counts, Manifest, Parameters, SourceFile, Split
from cdcl_bench.splits.store import recipes, stored_splits

log = logging.getLogger(__name__)


def store_split(
    name: str,
    parameters: Parameters,
    files: dict[str, list[PathLike]],
    queries: Queries,
    subsets: dict[str, Queries],
    placement: dict[str, Placed],
    splits_dir: PathLike,
) -> Split:
    """`files` are the sources, by the option that passed them. Version 1 of a built-in name is its recipe's."""
    faults = find_faults(queries)
    for line in describe_faults(faults):
        log.warning("%s", line)
    shared = {"videos_in_two_subsets": count} if (count := sum("+" in p.subset for p in placement.values())) else {}
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        name=name,
        version=2 if name in recipes() and parameters != recipes()[name].parameters else 1,
        protocol=queries.protocol,
        parameters=parameters,
        sources=[
            SourceFile(Path(path).name, hashlib.sha256(read_content(path).data).hexdigest(), role)
            for role, paths in files.items()
            for path in paths
        ],
        annotations_digest=queries.digest,
        assignment_digest=assignment_digest(placement),
        subsets={part: Counts(len(rows.videos), len(rows), rows.digest) for part, rows in subsets.items()},
        faults={kind: len(ids) for kind, ids in faults.items()} | shared,
    )
    return _store(manifest, placement, _label_files(queries, subsets, faults), splits_dir)


def _label_files(queries: Queries, subsets: dict[str, Queries], faults: dict[str, list[str]]) -> dict[str, bytes]:
    """The files that hold the dataset's labels, which a `.gitignore` among them keeps out of any repository."""
    tested = subsets | {
        "test": Queries([*subsets["test_iid"], *subsets["test_ood"]], queries.protocol, "test").sorted()
    }
    entry = {name: (queries.video_durations[name], i) for i, name in enumerate(sorted(queries.videos))}
    index = {part: {name: entry[name] for name in sorted(rows.videos)} for part, rows in tested.items()}
    files = {f"{part}.jsonl": tvr.lines(rows) for part, rows in tested.items()}
    files["video2dur_idx.json"] = msgspec.json.encode(index)
    if faults:
        rows = [(name, kind) for kind, ids in faults.items() for name in ids]
        files["faults.csv"] = csv_text([("query_id", "fault"), *rows]).encode()
    return {".gitignore": "".join(f"{name}\n" for name in [".gitignore", *files]).encode(), **files}


def _store(manifest: Manifest, placement: dict[str, Placed], labels: dict[str, bytes], splits_dir: PathLike) -> Split:
    """Write the labels of the version that equals this one, or else a new version, from `manifest.version` on."""
    home = Path(splits_dir) / manifest.name
    with locked(home):
        earlier = stored_splits(splits_dir, manifest.name)
        same = next((split for split in earlier if _identity(split.manifest) == _identity(manifest)), None)
        taken = [int(path.name[1:]) for path in home.glob("v*") if path.name[1:].isdecimal()]
        taken += [split.manifest.version for split in earlier]
        if same:
            manifest = same.manifest
        elif manifest.version in taken:
            manifest.version = max(taken) + 1
        rows = [(name, *placed) for name, placed in (same.placement if same else placement).items()]
        records = {
            "videos.csv": csv_text([VIDEO_COLUMNS, *rows]).encode(),
            "manifest.json": msgspec.json.format(msgspec.json.encode(manifest)) + b"\n",
        }
        folder = home / f"v{manifest.version}"
        if folder.exists():
            missing = {name: data for name, data in records.items() if not (folder / name).exists()}
            for name, data in (labels | missing).items():
                write_bytes(folder / name, data)
        else:
            with staged(folder) as draft:
                draft.mkdir()
                for name, data in (labels | records).items():
                    (draft / name).write_bytes(data)
    split = Split(folder, manifest)
    log.info("%s %s in %s", "Reproduced" if same else "Created", split, folder)
    return split


def _identity(manifest: Manifest) -> tuple[object, ...]:
    return manifest.annotations_digest, manifest.parameters, manifest.assignment_digest, manifest.subsets
