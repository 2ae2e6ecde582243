"""The columns that say what each query asked, what was true and what the model answered first."""

from typing import Any

import numpy as np

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.overlap import deciding_iou
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.matching import query_rows
from cdcl_bench.scoring.views import moments_in_true_video
from cdcl_bench.tasks import T2V, TASKS, VCMR, VMR, VR


def describe_queries(queries: Queries, given: AnyPredictions, has_subsets: bool) -> dict[str, Any]:
    columns: dict[str, Any] = {
        "query_id": queries.ids,
        "video_id": queries.video_ids,
        "subset": queries.subsets if has_subsets else "",
        "type": queries.types,
        "query": queries.texts,
    }
    if isinstance(given, Similarities):
        query_ids, video_ids = given.ids()
        best = dict(zip(query_ids, given.matrix.argmax(axis=1).tolist(), strict=True))
        return columns | {"predicted_video_id": [video_ids[best[name]] for name in queries.ids]}
    for task in (VMR, VCMR, VR, T2V):  # of several tasks, the first that the file has
        if task.name in given.tasks:
            return columns | _top_predictions(queries, given, task.name)
    return columns


def _top_predictions(queries: Queries, predictions: Predictions, task: str) -> dict[str, Any]:
    """Of several true windows, the one that the prediction overlaps most is given."""
    ranking = predictions.tasks[task]
    video, spans = np.full(len(queries), "", object), np.full((len(queries), 2), np.nan)
    if TASKS[task].searches_gallery:
        answered = query_rows(predictions, task, queries)[ranking.lengths > 0]
        first = ranking.offsets[:-1][ranking.lengths > 0]
        video[answered] = np.array(predictions.videos, object)[ranking.video[first]]
        spans[answered] = np.stack([times[first] for times in ranking.times], axis=1)
    else:
        spans = moments_in_true_video(predictions, task, queries).top_spans
        video = np.where(np.isnan(spans[:, 0]), "", np.array(queries.video_ids, object))
    if not TASKS[task].timed:
        return {"predicted_video_id": video}
    true = queries.windows[deciding_iou(queries, np.arange(len(queries)), *spans.T)[1]]
    return {
        "true_start": true[:, 0],
        "true_end": true[:, 1],
        "predicted_video_id": video,
        "predicted_start": spans[:, 0],
        "predicted_end": spans[:, 1],
    }
