"""MSR-VTT's JSON: `sentences` of `{video_id, caption}`, and `videos`, which may say whose split each is."""

import msgspec

from cdcl_bench.datasets.queries import Query, RawId, Rows, as_id
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode


class _Sentence(msgspec.Struct, gc=False):
    video_id: RawId
    caption: str
    sen_id: RawId = ""


class _Video(msgspec.Struct, gc=False):
    video_id: RawId
    split: str = ""


class _File(msgspec.Struct):
    sentences: list[_Sentence]
    videos: list[_Video] = []


def recognises(content: Content) -> bool:
    keys = (b'"sentences"', b'"caption"', b'"video_id"')
    return content.head.startswith(b"{") and all(content.data.find(key, 0, 1 << 24) >= 0 for key in keys)


def read(content: Content) -> Rows:
    """Captions come in the order of `videos`."""
    file = decode(content, _File)
    subset = {as_id(video.video_id): video.split.replace("validate", "val") for video in file.videos}
    place = {name: i for i, name in enumerate(subset)}
    rows = [
        Query(as_id(each.sen_id), each.caption, as_id(each.video_id), subset=subset.get(as_id(each.video_id), ""))
        for each in file.sentences
    ]
    return Rows(sorted(rows, key=lambda query: place.get(query.video, len(place))), "plain", content.name)
