"""List, describe, verify and compare stored splits."""

import math
from typing import TYPE_CHECKING

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Paths, read_annotations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.schemas import check_schema
from cdcl_bench.splits.assignment import assign, divide_test, subset_of_videos
from cdcl_bench.splits.card import card
from cdcl_bench.splits.manifest import IMPORTED
from cdcl_bench.splits.split import MANIFEST, VIDEOS, Split
from cdcl_bench.splits.store import DEFAULT_DIR, load_split, recipes, stored_splits
from cdcl_bench.splits.writing import warn_of_public_scores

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
    opened = load_split(split, splits_dir)
    split = Split.open(opened.folder, opened.bundled)  # its files as they are now, not as they were first read
    content = read_content(split.folder / MANIFEST)
    check_schema(content, "manifest")
    for name, counts in split.manifest.subsets.items():
        if len(split.videos(name)) != counts.videos:
            raise InputError(f"{content.name}: the count of videos in {name} is not that of {VIDEOS}.")
    held = [f"{MANIFEST} follows its schema", f"{VIDEOS} has the recorded digest and counts"]
    if split.built:
        split.check_label_files()
        held.append("the subset files hold the recorded labels")
    parameters = split.manifest.parameters
    if (split.built or annotations) and (parameters.criterion != IMPORTED or parameters.test_criterion):
        _verify_assignment(split, read_annotations(annotations) if annotations else None)
        reproduced = "frequency score and subset" if split.frequency_scores else "subset"
        held.append(f"the labels and parameters reproduce every {reproduced}")
    warn_of_public_scores(split)
    return held


def _verify_assignment(split: Split, labels: Queries | None) -> None:
    parameters = split.manifest.parameters
    if parameters.test_criterion:
        queries = split.queries("test", labels)
        rebuilt = divide_test(queries, split.queries("train", labels), parameters.test_criterion)
    else:
        queries = split.queries() if labels is None else labels
        if queries.digest != split.manifest.annotations_digest:
            raise InputError(f"{queries.source}: these are not the annotations that {split} was built from.")
        rebuilt = assign(queries, parameters.criterion, parameters.seed, parameters.shares)

    subset_of = subset_of_videos(queries, rebuilt.subset)
    if moved := [video for video, name in subset_of.items() if name not in split.subset_of.get(video, "").split("+")]:
        raise InputError(f"{split.folder / VIDEOS}: a rebuild gives another subset for {some(moved)}.")
    differing = [
        video
        for video, score in split.frequency_scores.items()
        if not math.isclose(score, rebuilt.scores.get(video, math.nan), rel_tol=1e-9)
    ]
    if differing:
        raise InputError(f"{split.scores_file}: a rebuild gives another score for {some(differing)}.")


def moved_videos(old: Split, new: Split) -> list[tuple[str, str, str]]:
    before, after = old.subset_of, new.subset_of
    return [
        (video, before.get(video, "absent"), after.get(video, "absent"))
        for video in sorted(before | after)
        if before.get(video) != after.get(video)
    ]


def diff_splits(old: str | Split, new: str | Split, splits_dir: PathLike = DEFAULT_DIR) -> "pd.DataFrame":
    """The videos whose subset differs, as `video_id, old, new`. A video that one side lacks is "absent" there."""
    import pandas as pd

    rows = moved_videos(load_split(old, splits_dir), load_split(new, splits_dir))
    return pd.DataFrame(rows, columns=["video_id", "old", "new"])
