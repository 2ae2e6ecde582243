"""How the ids of queries and videos are spelled, and which spellings name the same thing."""

import re
from collections.abc import Iterable

RawId = int | float | str

# Only these count as extensions, since ids such as `NUsG9BgSes0_60.0_210.0` hold dots too. Some DiDeMo ids end in one.
_EXTENSIONS = "3g2|3gp|asf|avi|divx|dv|flv|gif|m2ts|m4v|mkv|mod|mov|mp4|mpe|mpeg|mpg|mts|ogg|ogv|qt|ts|vob|webm|wmv"
_VIDEO_EXTENSION = re.compile(rf"(?<=.)(?:\.(?:{_EXTENSIONS})?)+$", re.IGNORECASE)


def as_id(value: RawId) -> str:
    """Ids are compared as text, so that 7, 7.0 and "7" name one query."""
    if type(value) is int:
        return str(value)
    text = str(value).strip()
    return text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text


def as_ids(values: list[RawId]) -> list[str]:
    """`as_id` of a column, which is quick where it holds whole numbers or where its values repeat."""
    if set(map(type, values)) == {int}:
        return list(map(str, values))
    spelling = {value: as_id(value) for value in set(values)}
    return list(map(spelling.__getitem__, values))


def as_json_id(name: str) -> int | str:
    """An id as TVR's tools expect it: a number where it is one."""
    is_number = name.isdecimal() and name.isascii() and len(name) < 19
    return int(name) if is_number and (name[0] != "0" or name == "0") else name


def video_key(name: str) -> str:
    """A video id without its file extension. Two ids with the same key name the same video."""
    return _VIDEO_EXTENSION.sub("", name) if "." in name else name


def bare_video(name: str) -> str:
    """The key of a video that is named by the path of its file."""
    key = video_key(name)
    return key if key == name else re.split(r"[/\\]", key)[-1]


def query_key(name: str) -> str:
    """A query id without the file extension of its video: `k0.avi#2` and `k0#2` name the same query."""
    video, mark, number = name.rpartition("#")
    return video_key(video) + mark + number if mark else video_key(name)


def respell_videos(names: Iterable[str], known: Iterable[str]) -> list[str]:
    """Each of `names` as it is spelled among the `known` videos. One that is not among them stays as it is."""
    exact = dict.fromkeys(known)
    by_key = {video_key(name): name for name in exact}
    return [
        name if name in exact else by_key.get(video_key(name)) or by_key.get(bare_video(name), name) for name in names
    ]
