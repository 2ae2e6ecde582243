"""QVHighlights' saliency labels: how much each annotator finds each relevant 2 s clip a highlight."""

from itertools import chain
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from cdcl_bench.arrays import Floats, Ints, offsets_of
from cdcl_bench.datasets.columns import Columns
from cdcl_bench.errors import InputError
from cdcl_bench.files.json_text import FAULTS, cause_of, loads


class Saliency(NamedTuple):
    clips: Ints  # the index of every rated clip in its video
    scores: Floats  # (rated clips, annotators)
    offsets: Ints  # cuts both into queries; a query without ratings has none


class _Ratings(msgspec.Struct, gc=False):
    relevant_clip_ids: list[Annotated[int, msgspec.Meta(ge=0, le=1 << 30)]] | None = None
    saliency_scores: list[list[float]] | None = None


def read_saliency(columns: Columns, source: str) -> Saliency | None:
    """The ratings in the queries' own JSON, which a split's subset files keep. None if no query has any."""
    decoder = msgspec.json.Decoder(_Ratings, strict=False)
    clips: list[list[int]] = []
    scores: list[list[float]] = []
    for name, record in zip(columns.ids, columns.records, strict=True):
        try:
            ratings = loads(record, decoder) if b'"saliency_scores"' in record else _Ratings()
        except FAULTS as error:
            raise InputError(f"{source}, query {name}: {cause_of(error)}") from None
        own_clips, own_scores = ratings.relevant_clip_ids or [], ratings.saliency_scores or []
        if len(own_clips) != len(own_scores):
            raise InputError(
                f"{source}, query {name}: has {len(own_clips)} relevant_clip_ids and {len(own_scores)} "
                "saliency_scores. Give each clip one list of scores."
            )
        clips.append(own_clips)
        scores += own_scores
        if any(len(each) != len(scores[0]) for each in own_scores):
            raise InputError(
                f"{source}, query {name}: every clip needs {len(scores[0])} saliency scores, one for each annotator."
            )
    if not scores:
        return None
    offsets = offsets_of([len(own) for own in clips])
    return Saliency(np.fromiter(chain.from_iterable(clips), np.int64), np.array(scores, float), offsets)
