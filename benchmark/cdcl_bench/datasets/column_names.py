"""The names that tables and JSON records give their columns, and what becomes of a column with another name."""

import logging
import re
from collections.abc import Collection
from itertools import product

from cdcl_bench.errors import InputError, some

log = logging.getLogger(__name__)


def _in_seconds(*words: str) -> tuple[str, ...]:
    endings = ("", "_time", "time", "_timestamp", "_s", "_(s)", "_sec", "_secs", "_seconds", "_(seconds)")
    return tuple(word + ending for ending, word in product(endings, words))


# For each field, the first of its names that a table has is read.
NAMES = {
    "id": ("query_id", "key", "qid", "desc_id", "sen_id", "annotation_id"),  # MSR-VTT's 1k-A list has `key`
    "video": ("video_id", "video", "vid", "vid_name", "video_name", "videoid", "clip_id", "clip_name"),
    "text": ("query", "caption", "sentence", "desc", "description", "text", "captions", "sentences"),
    "type": ("type",),
    "duration": _in_seconds("duration", "video_duration", "video_length"),
    "start": _in_seconds("start", "begin", "t_start"),
    "end": _in_seconds("end", "stop", "t_end"),
    "windows": ("relevant_windows", "timestamps", "timestamp", "ts", "windows", "spans", "span"),
}
_HARMLESS = re.compile(r"|vid_key|unnamed:_\d+")  # no name, MSR-VTT's second id, and the index that pandas saves
_TIME_WORDS = {"start", "begin", "end", "stop", "onset", "offset", "from", "to", "times", "timestamp", "timestamps"}
_SPAN_WORDS = {"window", "span", "segment", "moment", "interval"}


def fields_of(names: Collection[str]) -> dict[str, str]:
    """The column that holds each field, for the fields that are there."""
    present = {field: [name for name in spellings if name in names] for field, spellings in NAMES.items()}
    fields = {field: found[0] for field, found in present.items() if found}
    if "start" in fields and "end" in fields:
        fields.pop("windows", None)
    return fields


def holds_labels(names: Collection[str]) -> bool:
    """Times with a score beside them and no sentence are predictions."""
    fields = fields_of(names)
    return "video" in fields and ("text" in fields or (_has_times(fields) and "score" not in names))


def _has_times(fields: dict[str, str]) -> bool:
    return "windows" in fields or ("start" in fields and "end" in fields)


def account_for_unread(names: Collection[str], source: str) -> None:
    """Name the columns that are not read, and refuse a table whose times may be among them."""
    fields = fields_of(names)
    unread = [name for name in names if name not in fields.values() and not _HARMLESS.fullmatch(name)]
    if not _has_times(fields):
        suspect = [name for name in names if name in (fields.get("start"), fields.get("end")) or _suggests_times(name)]
        if suspect:
            raise InputError(
                f"{source}: has {some(suspect)}, but not the columns start and end. "
                "Give the moments' times in seconds under those two names, or remove what holds no labels."
            )
    if unread:
        log.warning(
            "%s: these columns are not read: %s. Labels go under query_id, video_id, start, end, duration and query.",
            source,
            some(unread, 20),
        )


def _suggests_times(name: str) -> bool:
    words = re.findall(r"[a-z]+", name)
    return bool(words) and (not _TIME_WORDS.isdisjoint(words) or words[-1].removesuffix("s") in _SPAN_WORDS)
