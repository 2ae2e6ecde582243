"""MSR-VTT's JSON: `sentences` of `{video_id, caption}`, and `videos`, which may say whose split each is."""

import msgspec
import numpy as np

from cdcl_bench.datasets.columns import Columns, Rows
from cdcl_bench.datasets.ids import RawId, as_id, as_ids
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
    videos = as_ids([sentence.video_id for sentence in file.sentences])
    columns = Columns.of(
        [sentence.caption for sentence in file.sentences],
        videos,
        ids=[as_id(sentence.sen_id) for sentence in file.sentences],
        subsets=[subset.get(video, "") for video in videos],
    )
    order = np.argsort([place.get(video, len(place)) for video in videos], kind="stable")
    return Rows(columns.take(order), "plain", content.name)
