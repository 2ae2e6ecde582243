"""Predictions from arrays, tensors, dicts and DataFrames, for scoring inside a training loop."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from cdcl_bench.arrays import as_array
from cdcl_bench.datasets.ids import RawId, as_id
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.json_answers import from_records, records_of_map
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions, Ranking
from cdcl_bench.predictions.tables import from_table
from cdcl_bench.tasks import VCMR, VMR, VR

if TYPE_CHECKING:
    import pandas as pd


def from_frame(frame: "pd.DataFrame") -> Predictions:
    if any(name is not None for name in frame.index.names) and set(frame.index.names).isdisjoint(frame.columns):
        frame = frame.reset_index()
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError, ValueError) as error:
        raise InputError(f"The table of predictions has a column of mixed types or a repeated name: {error}") from None
    return from_table(table, "the table of predictions")


def from_mapping(answers: Mapping[Any, Any]) -> Predictions:
    """From each query id to its span, its list of spans or its answer as text."""
    if not answers:
        raise InputError("The dict of predictions is empty.")
    plain = {_plain(key): _plain(value) for key, value in answers.items()}
    return from_records(records_of_map(plain), "the dict of predictions")


def from_list(records: list[Any]) -> Predictions:
    """From what `json.load` gives for a list of records."""
    return from_records(_plain(records), "the list of predictions")


def _plain(value: Any) -> Any:
    """With lists and floats in place of arrays and tensors."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return as_array(value).tolist() if hasattr(value, "shape") else value


def predictions_from_arrays(
    query_ids: Iterable[RawId], spans: ArrayLike | None = None, video_ids: ArrayLike | None = None
) -> Predictions:
    """From (queries, predictions, 2) `spans` in seconds and (queries, predictions) `video_ids`, best first.

    Spans alone answer VMR, videos alone VR, and both VCMR. With one prediction a query, that axis may be left out.
    """
    ids = [as_id(name) for name in as_array(query_ids if hasattr(query_ids, "shape") else list(query_ids)).tolist()]
    try:
        times = None if spans is None else as_array(spans).astype(float)
        videos = (
            np.full(times.shape[:-1], OWN_VIDEO) if times is not None and video_ids is None else as_array(video_ids)
        )
    except ValueError:
        raise InputError("The lists must be numbers and equally long. Otherwise score a dict of id to spans.") from None
    fits = videos.ndim in (1, 2) and len(videos) == len(ids) and (times is None or times.shape == (*videos.shape, 2))
    if not fits:
        shapes = [str(as_array(given).shape) for given in (spans, video_ids) if given is not None]
        raise InputError(
            f"{len(ids)} queries need spans (queries, predictions, 2) or video_ids (queries, predictions), "
            f"not {' and '.join(shapes) or 'nothing'}."
        )
    names, video = np.unique(videos.ravel(), return_inverse=True)
    start, end = (None, None) if times is None else times.reshape(-1, 2).T
    depth = videos.size // max(1, len(ids))
    ranking = Ranking(ids, np.arange(len(ids) + 1) * depth, video, start, end)
    moment_task = VMR if video_ids is None else VCMR
    task = VR if spans is None else moment_task
    return Predictions([as_id(name) for name in names.tolist()], {task.name: ranking}, "the arrays of predictions")
