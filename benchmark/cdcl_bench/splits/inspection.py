"""List, describe, verify and compare stored splits."""

import math
from typing import TYPE_CHECKING

from cdcl_bench.datasets.reading import Paths, read_annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode
from cdcl_bench.files.schemas import check_schema
from cdcl_bench.splits.assignment import assign
from cdcl_bench.splits.card import card
from cdcl_bench.splits.split import IMPORTED, PARTS, Split
from cdcl_bench.splits.store import DEFAULT_DIR, load_split, recipes, stored_splits

if TYPE_CHECKING:
    import pandas as pd

LIST_COLUMNS = ["name", "version", "criterion", "state", "videos", "queries"]


def split_rows(splits_dir: PathLike) -> list[tuple[object, ...]]:
    splits = stored_splits(splits_dir)
    rows: list[tuple[object, ...]] = [
        (
            split.manifest.name,
            split.manifest.version,
            split.manifest.parameters.criterion,
            "built" if split.built else "no label files",
            sum(counts.videos for counts in split.manifest.subsets.values()),
            split.size("all"),
        )
        for split in splits
    ]
    unbuilt = recipes().keys() - {split.manifest.name for split in splits}
    rows += [(name, None, recipes()[name].parameters.criterion, "recipe only", None, None) for name in unbuilt]
    return sorted(rows, key=lambda row: str(row[0]))


def list_splits(splits_dir: PathLike = DEFAULT_DIR) -> "pd.DataFrame":
    """Every stored version, and the built-in recipes that have none yet."""
    import pandas as pd

    return pd.DataFrame(split_rows(splits_dir), columns=LIST_COLUMNS).convert_dtypes()


def describe_split(split: str | Split, annotations: Paths = (), splits_dir: PathLike = DEFAULT_DIR) -> "pd.DataFrame":
    """The split's card, with one column for each subset."""
    import pandas as pd

    return pd.DataFrame(card(load_split(split, splits_dir), read_annotations(annotations) if annotations else None))


def verify_split(split: str | Split, annotations: Paths = (), splits_dir: PathLike = DEFAULT_DIR) -> list[str]:
    """Check a version against its manifest and rebuild its assignment. Returns what held, and raises otherwise."""
    split = load_split(split, splits_dir)
    content = read_content(split.folder / "manifest.json")
    check_schema(content, "manifest")
    for name, counts in split.manifest.subsets.items():
        if len(split.videos(name)) != counts.videos:
            raise InputError(f"{content.name}: the count of videos in {name} is not that of videos.csv.")
    held = ["manifest.json follows its schema", "videos.csv has the recorded digest and counts"]
    if split.built:
        _verify_label_files(split)
        held.append("the subset files hold the recorded labels")
    if (split.built or annotations) and split.manifest.parameters.criterion != IMPORTED:
        _verify_assignment(split, annotations)
        held.append("the labels and parameters reproduce every frequency score and subset")
    return held


def _verify_label_files(split: Split) -> None:
    index = decode(read_content(split.folder / "video2dur_idx.json"), dict[str, dict[str, tuple[float, int]]])
    number = {name: i for i, name in enumerate(split.videos())}
    for name in PARTS.keys() - {"all"}:
        queries = split.queries(name)
        if len(queries) != split.size(name):
            raise InputError(f"{split.folder / 'manifest.json'}: the count of queries in {name} is wrong.")
        changed = None
        if index.get(name) != {video: (length, number[video]) for video, length in queries.video_durations.items()}:
            changed = "video2dur_idx.json"
        if name == "test" and len(queries) and read_annotations(split.folder / "test.jsonl").digest != queries.digest:
            changed = "test.jsonl"
        if changed:
            raise InputError(f"{split.folder / changed}: was changed. Restore it with: {split.rebuild_command}")


def _verify_assignment(split: Split, annotations: Paths) -> None:
    queries = read_annotations(annotations) if annotations else split.queries()
    if queries.digest != split.manifest.annotations_digest:
        raise InputError(f"{queries.source}: these are not the annotations that {split} was built from.")
    rebuilt = assign(queries, split.manifest.parameters.criterion, split.manifest.parameters.seed)
    differing = [
        name
        for name, (subset, score) in split.placement.items()
        if subset != rebuilt[name].subset or not math.isclose(score or 0, rebuilt[name].score or 0, rel_tol=1e-9)
    ]
    if differing:
        raise InputError(
            f"{split.folder / 'videos.csv'}: a rebuild gives another subset or score for {some(differing)}."
        )


def moved_videos(old: Split, new: Split) -> list[tuple[str, str, str]]:
    a, b = ({name: placed.subset for name, placed in side.placement.items()} for side in (old, new))
    return [
        (name, a.get(name, "absent"), b.get(name, "absent")) for name in sorted(a | b) if a.get(name) != b.get(name)
    ]


def diff_splits(old: str | Split, new: str | Split, splits_dir: PathLike = DEFAULT_DIR) -> "pd.DataFrame":
    """The videos whose subset differs, as `video_id, old, new`. A video that one side lacks is "absent" there."""
    import pandas as pd

    rows = moved_videos(load_split(old, splits_dir), load_split(new, splits_dir))
    return pd.DataFrame(rows, columns=["video_id", "old", "new"])
