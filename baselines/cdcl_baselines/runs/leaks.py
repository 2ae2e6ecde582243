"""Keep a model from being tested on videos that it has seen."""

import logging

from cdcl_baselines.runs.records import Record
from cdcl_bench.datasets.ids import video_key
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import load_split

log = logging.getLogger(__name__)


def seen_videos(record: Record, splits_dir: PathLike) -> dict[str, list[str]] | None:
    """The videos of "train" and "val". A run of format 1 knows them only while its split is there unchanged."""
    if record.videos or not record.split:
        return record.videos
    try:
        split = load_split(record.split, splits_dir)
    except InputError:
        return None
    return {name: split.videos(name) for name in ("train", "val")} if split.digest == record.split_digest else None


def count_trained_videos(record: Record, asked: Queries, split: Split | None, subset: str, splits_dir: PathLike) -> int:
    """How many of the queries' videos the model was trained on. They come from `subset` of `split`, if given.

    Held-out subsets of another split than the model's own are refused unless they are held out from it too.
    """
    seen = seen_videos(record, splits_dir)
    other_split = split is not None and bool(record.split) and split.digest != record.split_digest
    if seen is None:
        if other_split and str(split).partition("@")[0] == record.split.partition("@")[0]:
            raise InputError(
                f"{split} is not the {record.split} that the model was trained on, and may hold its training videos. "
                "Restore that version, or train again."
            )
        if other_split:
            log.warning("%s is gone, so nothing shows whether the model was trained on these videos.", record.split)
        return 0

    trained, selected = (_among(asked.videos, seen.get(name, [])) for name in ("train", "val"))
    leaked = trained + selected if subset.startswith("test") else trained
    if other_split and leaked and subset not in ("train", "all"):
        trained_on = f"an earlier {record.split}" if str(split) == record.split else record.split
        raise InputError(
            f"The model was trained or selected on {len(set(leaked)):,} of the {len(asked.videos):,} videos in "
            f"{subset} of {split}: {some(dict.fromkeys(leaked), 3)}. It was made on {trained_on}. "
            "Train it on this split."
        )
    if trained and (split is None or subset not in ("train", "all")):
        log.warning("The model was trained on %d of these %d videos.", len(trained), len(asked.videos))
    return len(trained)


def _among(videos: list[str], seen: list[str]) -> list[str]:
    keys = set(map(video_key, seen))
    return [video for video in videos if video_key(video) in keys]
