"""DiDeMo: four or more annotators each give an inclusive pair of 5 s segments."""

from typing import Annotated

import msgspec

from cdcl_bench.datasets.columns import Columns, Rows, Span
from cdcl_bench.datasets.ids import RawId, as_id
from cdcl_bench.datasets.tvr import ANNOTATORS
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import read_records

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
    _, items = read_records(content, _Item)
    columns = Columns.of(
        [item.description.strip() for item in items],
        [item.video for item in items],
        ids=[as_id(item.annotation_id) for item in items],
        durations=[item.num_segments * SEGMENT_SECONDS for item in items],
        windows=[_in_seconds(item.times) for item in items],
    )
    return Rows(columns, "tvr", content.name)


def _in_seconds(segments: list[tuple[int, int]]) -> list[Span]:
    return [(first * SEGMENT_SECONDS, (last + 1) * SEGMENT_SECONDS) for first, last in segments]
