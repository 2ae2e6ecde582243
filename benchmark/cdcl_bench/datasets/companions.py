"""Files that complete an annotation file: a list of the videos to keep, or their durations and numbers."""

import re
from typing import NamedTuple

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import Header, find_header, read_table
from cdcl_bench.files.json_text import decode_map, is_map_of_objects

_DURATION_COLUMNS = [("id", "length"), ("video_id", "duration")]
_ID_LINES = re.compile(rb"(?:[\w.@-]++[ \t]*+(?:[\r\n]\s*+|$))++")
# {"SUBSET": {"VIDEO": [duration, number], ...}, ...}, where subsets may be empty, or one subset's object alone.
_INDEX = re.compile(
    rb'\{(?P<subsets>(?:\s*"[^"]*"\s*:\s*\{\s*\}\s*,)*\s*"[^"]*"\s*:\s*\{)?\s*"[^"]*"\s*:\s*\[\s*[\d.]+\s*,\s*\d+\s*\]'
)


class VideoList(NamedTuple):
    videos: list[str]
    source: str


class Durations(NamedTuple):
    seconds: dict[str, float]
    source: str
    indices: tuple[dict[str, int], ...] = ()  # the number of each video, for each subset of a `video2dur_idx.json`


class _Video(msgspec.Struct, gc=False):
    duration: float


class _Entry(NamedTuple):
    duration: float
    number: int


def _header(content: Content) -> Header | None:
    def fits(names: set[str]) -> bool:
        return names - {""} == {"video_id"} or any(set(pair) <= names for pair in _DURATION_COLUMNS)

    return find_header(content, fits)


def _is_json(content: Content) -> bool:
    return is_map_of_objects(content) and b'"duration"' in content.head


def recognises(content: Content) -> bool:
    if _is_json(content) or _INDEX.match(content.head) or _header(content):
        return True
    return bool(_ID_LINES.fullmatch(content.head))


def read(content: Content) -> VideoList | Durations:
    """Durations are in `video2dur_idx.json`, `charades.json`, `Charades_v1_*.csv` or a CSV of `video_id,duration`.

    A list is a CSV of `video_id` alone, or one id a line.
    """
    if index := _INDEX.match(content.head):
        return _read_index(content, by_subset=bool(index["subsets"]))
    if _is_json(content):
        return Durations({name: video.duration for name, video in decode_map(content, _Video).items()}, content.name)
    if not (header := _header(content)):
        return VideoList(content.text().split(), content.name)
    for key, value in _DURATION_COLUMNS:
        if {key, value} <= set(header.names):
            table = read_table(content, header, [key], [value])
            if table[key].null_count:
                raise InputError(f"{content.name}: has a row with no {key}.")
            seconds = [each or 0.0 for each in table[value].to_pylist()]
            return Durations(dict(zip(table[key].to_pylist(), seconds, strict=True)), content.name)
    return VideoList(read_table(content, header, ["video_id"], [])["video_id"].to_pylist(), content.name)


def _read_index(content: Content, by_subset: bool) -> Durations:
    subsets = list(decode_map(content, dict[str, _Entry]).values()) if by_subset else [decode_map(content, _Entry)]
    seconds = {video: duration for subset in subsets for video, (duration, _) in subset.items()}
    indices = tuple({video: number for video, (_, number) in subset.items()} for subset in subsets)
    return Durations(seconds, content.name, indices)
