"""Predictions from arrays and DataFrames, for scoring inside a training loop."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from cdcl_bench.datasets.queries import RawId, as_id
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.columns import from_table
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions, Ranking

if TYPE_CHECKING:
    import pandas as pd


def from_frame(frame: "pd.DataFrame") -> Predictions:
    try:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"The table of predictions has a column of mixed types or a repeated name: {error}") from None
    return from_table(table, "the table of predictions")


def predictions_from_arrays(
    query_ids: Iterable[RawId], spans: ArrayLike | None = None, video_ids: ArrayLike | None = None
) -> Predictions:
    """From (queries, guesses, 2) `spans` in seconds and (queries, guesses) `video_ids`, best first.

    Spans alone answer VMR, videos alone VR, and both VCMR. With one guess a query, that axis may be left out.
    """
    ids = [as_id(name) for name in np.asarray(list(query_ids)).tolist()]
    times = None if spans is None else np.asarray(spans, float)
    videos = np.full(times.shape[:-1], OWN_VIDEO) if video_ids is None and times is not None else np.asarray(video_ids)
    if (
        videos.ndim not in (1, 2)
        or len(videos) != len(ids)
        or (times is not None and times.shape != (*videos.shape, 2))
    ):
        found = " and ".join(str(np.shape(given)) for given in (spans, video_ids) if given is not None) or "nothing"
        raise InputError(
            f"{len(ids)} queries need spans (queries, guesses, 2) or video_ids (queries, guesses), not {found}."
        )
    names, video = np.unique(videos.ravel(), return_inverse=True)
    start, end = (None, None) if times is None else times.reshape(-1, 2).T
    ranking = Ranking(ids, np.arange(len(ids) + 1) * (videos.size // max(1, len(ids))), video, start, end)
    task = "VR" if spans is None else "VMR" if video_ids is None else "VCMR"
    return Predictions([as_id(name) for name in names.tolist()], {task: ranking}, "the arrays of predictions")
