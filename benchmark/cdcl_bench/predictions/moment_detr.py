"""The JSON Lines of Moment-DETR and Lighthouse: `{qid, vid, pred_relevant_windows}`, which answer VMR."""

import msgspec
import numpy as np

from cdcl_bench.arrays import offsets_of
from cdcl_bench.datasets.queries import RawId, as_id
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_records
from cdcl_bench.predictions.json_rows import parse_lists
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions, Ranking


class _Line(msgspec.Struct, gc=False):
    qid: RawId
    pred_relevant_windows: msgspec.Raw
    vid: RawId = OWN_VIDEO


def recognises(content: Content) -> bool:
    return b'"pred_relevant_windows"' in content.head


def read(content: Content, depth: int | None, scores: bool) -> Predictions:
    lines = [line for _, _, line in decode_records(content, _Line)]
    ids, videos = [as_id(line.qid) for line in lines], [as_id(line.vid) for line in lines]
    try:
        counts, (start, end, score) = parse_lists([line.pred_relevant_windows for line in lines], ids, 3)
    except InputError as error:
        raise InputError(f"{content.name}, {error}") from None
    place = {name: i for i, name in enumerate(dict.fromkeys(videos))}
    ranking = Ranking(ids, offsets_of(counts), np.repeat([place[name] for name in videos], counts), start, end, score)
    return Predictions(list(place), {"VMR": ranking.first(depth)}, content.name)
