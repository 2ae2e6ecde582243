"""Build a split and store it as a version that never changes."""

import hashlib
import logging
from pathlib import Path

import msgspec

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.download import fetch, git_blob_id
from cdcl_bench.datasets.faults import describe_faults, find_faults
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Paths, path_list, read_annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.atomic import locked, staged, write_bytes
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.splits.assignment import SUBSETS, Placed, assign, assignment_digest
from cdcl_bench.splits.split import FORMAT_VERSION, VIDEO_COLUMNS, Counts, Manifest, Parameters, SourceFile, Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, Recipe, check_name, recipes, stored_splits

log = logging.getLogger(__name__)


def make_split(
    name: str = DEFAULT_NAME,
    annotations: Paths = (),
    *,
    criterion: str | None = None,
    seed: int | None = None,
    splits_dir: PathLike = DEFAULT_DIR,
) -> Split:
    """Split annotations by video into train, val, test_iid and test_ood, and write the subset files.

    The same annotations and parameters reproduce their version; anything else becomes the next one.
    A built-in name downloads its annotations if none are given, and keeps version 1 for its recipe.
    """
    recipe = recipes().get(check_name(name))
    paths = path_list(annotations)
    if not paths and not recipe:
        raise InputError(f"{name} is not a built-in split ({some(recipes(), 10)}). Pass its files with --annotations.")
    if recipe:
        paths = paths or list(fetch(recipe.sources))
        _check_own_sources(name, recipe, paths)
    usual = recipe.parameters if recipe else Parameters("density", 0)
    parameters = Parameters(criterion or usual.criterion, usual.seed if seed is None else seed)
    queries = read_annotations(paths).sorted()
    placement = assign(queries, parameters.criterion, parameters.seed)
    subsets = {
        part: queries.on_videos(v for v, placed in placement.items() if placed.subset == part) for part in SUBSETS
    }
    faults = find_faults(queries)
    for line in describe_faults(faults):
        log.warning("%s", line)
    manifest = Manifest(
        format_version=FORMAT_VERSION,
        name=name,
        version=2 if recipe and parameters != usual else 1,
        protocol=queries.protocol,
        parameters=parameters,
        sources=[SourceFile(Path(path).name, hashlib.sha256(read_content(path).data).hexdigest()) for path in paths],
        annotations_digest=queries.digest,
        assignment_digest=assignment_digest(placement),
        subsets={part: Counts(len(rows.videos), len(rows), rows.digest) for part, rows in subsets.items()},
        faults={kind: len(ids) for kind, ids in faults.items()},
    )
    return _store(manifest, placement, _label_files(queries, subsets, faults), splits_dir)


def _check_own_sources(name: str, recipe: Recipe, paths: list[PathLike]) -> None:
    by_blob = {source.git_blob: source for source in recipe.sources}
    by_content = {source.content: source for source in recipe.sources}
    given = [
        by_blob.get(git_blob_id(read_content(path).data)) or by_content.get(read_annotations(path).digest)
        for path in paths
    ]
    strangers = [path for path, source in zip(paths, given, strict=True) if source is None]
    missing = [source.name for source in recipe.sources if source not in given]
    if strangers or missing:
        fault = f"{some(strangers)} is not among them" if strangers else f"{some(missing)} is missing"
        fitting = [other for other, its in recipes().items() if set(its.sources) == set(given)]
        raise InputError(
            f"{name} is built from the official {some(source.name for source in recipe.sources)}, and {fault}. "
            f"For these annotations, use another name: cdcl-bench make-split {fitting[-1] if fitting else 'NAME'} ..."
        )


def _label_files(queries: Queries, subsets: dict[str, Queries], faults: dict[str, list[str]]) -> dict[str, bytes]:
    """The files that hold the dataset's labels, which a `.gitignore` among them keeps out of any repository."""
    tested = subsets | {"test": queries.on_videos(subsets["test_iid"].videos + subsets["test_ood"].videos)}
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
    return manifest.annotations_digest, manifest.parameters, manifest.assignment_digest
