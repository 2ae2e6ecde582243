"""DiDeMo: four or more annotators each give an inclusive pair of 5 s segments."""

from typing import Annotated

import msgspec

from cdcl_bench.datasets.queries import Query, RawId, Rows, as_id
from cdcl_bench.datasets.tvr import ANNOTATORS
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_records

SEGMENT_SECONDS = 5.0
_Segment = Annotated[int, msgspec.Meta(ge=0, le=1_000_000)]


class _Item(msgspec.Struct, gc=False):
    annotation_id: RawId
    description: str
    video: str
    times: Annotated[list[tuple[_Segment, _Segment]], msgspec.Meta(min_length=ANNOTATORS)]
    num_segments: _Segment = 6


def recognises(content: Content) -> bool:
    return b'"annotation_id"' in content.head and b'"times"' in content.head


def read(content: Content) -> Rows:
    rows = [
        Query(
            as_id(item.annotation_id),
            item.description.strip(),
            item.video,
            item.num_segments * SEGMENT_SECONDS,
            tuple((first * SEGMENT_SECONDS, (last + 1) * SEGMENT_SECONDS) for first, last in item.times),
        )
        for _, _, item in decode_records(content, _Item)
    ]
    return Rows(rows, "tvr", content.name)
