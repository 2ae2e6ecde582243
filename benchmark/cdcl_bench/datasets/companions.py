"""Files that complete an annotation file: a list of the videos to keep, or their durations."""

import re
from typing import NamedTuple

import msgspec

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.csv_table import Header, find_header, read_table
from cdcl_bench.files.json_text import decode_map

_DURATION_COLUMNS = [("id", "length"), ("video_id", "duration")]


class VideoList(NamedTuple):
    videos: list[str]
    source: str


class Durations(NamedTuple):
    seconds: dict[str, float]
    source: str


class _Video(msgspec.Struct, gc=False):
    duration: float


def _header(content: Content) -> Header | None:
    def fits(names: set[str]) -> bool:
        return names - {""} == {"video_id"} or any(set(pair) <= names for pair in _DURATION_COLUMNS)

    return find_header(content, fits)


def _is_json(content: Content) -> bool:
    return content.head.startswith(b"{") and b'"duration"' in content.head


def recognises(content: Content) -> bool:
    return _is_json(content) or bool(
        _header(content) or re.fullmatch(rb"(?:[\w.@-]++[ \t]*+(?:[\r\n]\s*+|$))++", content.head)
    )


def read(content: Content) -> VideoList | Durations:
    """`charades.json`, `Charades_v1_*.csv`, a CSV of `video_id` with or without `duration`, or one id a line."""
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
