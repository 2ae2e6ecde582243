"""The JSON Lines of Moment-DETR and Lighthouse: `pred_relevant_windows` answer VMR, and `pred_saliency_scores` HD."""

from collections.abc import Container
from dataclasses import replace
from itertools import chain

import msgspec
import numpy as np

from cdcl_bench.arrays import Ints, offsets_of, positions
from cdcl_bench.datasets.columns import Columns
from cdcl_bench.datasets.ids import RawId, as_id
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import read_records
from cdcl_bench.measures.highlights import CLIP_SECONDS
from cdcl_bench.predictions.json_rows import parse_lists
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions, Ranking
from cdcl_bench.tasks import HD, VMR

_ABSENT = msgspec.Raw()


class _Line(msgspec.Struct, gc=False):
    qid: RawId
    vid: RawId = OWN_VIDEO
    query: object = ""
    pred_relevant_windows: msgspec.Raw = _ABSENT
    pred_saliency_scores: list[float | None] | None = None
    duration: float | None = None
    relevant_windows: list[tuple[float, float]] | None = None


def recognises(content: Content) -> bool:
    has_answers = b'"pred_relevant_windows"' in content.head or b'"pred_saliency_scores"' in content.head
    return has_answers and b'"qid"' in content.head


def read(content: Content, depth: int | None, scores: Container[str]) -> Predictions:
    lines = read_records(content, _Line)[1]
    ids, video_ids = [as_id(line.qid) for line in lines], [as_id(line.vid) for line in lines]
    videos, video = np.unique(video_ids, return_inverse=True)
    tasks = {}
    try:
        if any(line.pred_relevant_windows for line in lines):
            tasks[VMR.name] = _moments(lines, ids, video).first(depth)
    except InputError as error:
        raise InputError(f"{content.name}, {error}") from None
    if any(line.pred_saliency_scores for line in lines):
        tasks[HD.name] = _clips(lines, ids, video)
    predictions = Predictions(videos.tolist(), tasks, content.name)
    if OWN_VIDEO in predictions.videos:
        return predictions
    columns = Columns.of(
        [str(line.query or "") for line in lines],
        video_ids,
        ids=ids,
        durations=[line.duration or 0.0 for line in lines],
        windows=[line.relevant_windows for line in lines],
    )
    return replace(predictions, asked=Queries(columns, "qvhighlights", f"the true spans in {content.name}"))


def _moments(lines: list[_Line], ids: list[str], video: Ints) -> Ranking:
    for name, line in zip(ids, lines, strict=True):
        if not line.pred_relevant_windows:
            raise InputError(f"query {name}: has no pred_relevant_windows. Give it a list, which may be empty.")
    lengths, (start, end, score) = parse_lists([line.pred_relevant_windows for line in lines], ids, 3)
    return Ranking(ids, offsets_of(lengths), np.repeat(video, lengths), start, end, score)


def _clips(lines: list[_Line], ids: list[str], video: Ints) -> Ranking:
    lists = [line.pred_saliency_scores or [] for line in lines]
    offsets = offsets_of([len(scores) for scores in lists])
    start = positions(offsets) * CLIP_SECONDS
    score = np.array(list(chain.from_iterable(lists)), float)
    return Ranking(ids, offsets, np.repeat(video, np.diff(offsets)), start, start + CLIP_SECONDS, score)
