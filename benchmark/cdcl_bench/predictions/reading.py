"""Read predictions of any layout, and write them."""

import gzip
import os
from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import check_writable, staged
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.predictions import (
    in_memory,
    json_answers,
    matrix,
    moment_detr,
    parquet,
    plain_csv,
    ranked_json,
    tvr_json,
)
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions
from cdcl_bench.tasks import TASKS

if TYPE_CHECKING:
    import pandas as pd

AnyPredictions = Predictions | Similarities
type Given = PathLike | AnyPredictions | pd.DataFrame | np.ndarray | Mapping[Any, Any] | list[dict[str, Any]]

# Each module has `recognises(content)` and `read(content, depth, scores)`. The first to recognise a file reads it.
LAYOUTS = {
    "Parquet": parquet,
    "NumPy matrix": matrix,
    "Moment-DETR JSONL": moment_detr,
    "T2V and V2T JSON": ranked_json,
    "TVR submission JSON": tvr_json,
    "JSON of answers": json_answers,
    "CSV of query_id,video_id,start,end,score or of query_id,answer": plain_csv,
}
SUFFIXES = (".json", ".json.gz", ".parquet", ".npz")


def read_predictions(given: Given, *, depth: int | None = None, scores: bool | Container[str] = True) -> AnyPredictions:
    """From a file, a DataFrame, a dict of query ids to spans or texts, or a similarity matrix.

    Reading only the first `depth` moments or videos of each query saves time and memory. So may naming in
    `scores` the tasks whose scores are needed.
    """
    if isinstance(given, Predictions | Similarities):
        return given
    if isinstance(given, Mapping) or (hasattr(given, "items") and getattr(given, "ndim", 0) == 1):  # or a Series
        return in_memory.from_mapping(dict(given.items()))
    if isinstance(given, list) and given and isinstance(given[0], dict):
        return in_memory.from_list(given)
    if not isinstance(given, str | os.PathLike):
        is_frame = hasattr(given, "columns")
        return in_memory.from_frame(cast("pd.DataFrame", given)) if is_frame else Similarities(cast(Any, given))
    content = read_content(given)
    if isinstance(scores, bool):
        scores = TASKS if scores else ()
    for layout in LAYOUTS.values():
        if layout.recognises(content):
            found: AnyPredictions = layout.read(content, depth, scores)
            return first_predictions(found, depth) if isinstance(found, Predictions) else found
    content.refuse_foreign()
    raise InputError(f"{content.name}: is not a prediction file in a known layout ({'; '.join(LAYOUTS)}).")


def first_predictions(predictions: Predictions, depth: int | None) -> Predictions:
    """Text-video lists stay whole for the mean rank, and lists with ties for the size of a tie. Clips are no list."""
    tasks = dict(predictions.tasks)
    for name, ranking in predictions.tasks.items():
        if not (TASKS[name].text_video or predictions.has_ties(name) or TASKS[name].ranks == "clips"):
            tasks[name] = ranking.first(depth)
    is_unchanged = all(tasks[name] is predictions.tasks[name] for name in tasks)
    return predictions if is_unchanged else replace(predictions, tasks=tasks)


def check_output(path: PathLike) -> str:
    """Refuse, before any work, a name that cannot take predictions. Returns the suffix that sets the layout."""
    suffix = _suffix(path)
    check_writable(path)
    return suffix


def _suffix(path: PathLike) -> str:
    for suffix in SUFFIXES:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path}: the name of a prediction file must end in {', '.join(SUFFIXES)}.")


def write_predictions(submission: AnyPredictions, path: PathLike) -> None:
    """Write JSON, Parquet or a matrix, as the name says. A matrix becomes whole ranked lists where it must."""
    suffix = _suffix(path)
    layout: Any = matrix
    if suffix != ".npz":
        submission = submission.ranked() if isinstance(submission, Similarities) else submission
        _check_self_contained(submission)
        json_layout = ranked_json if submission.text_video else tvr_json
        layout = parquet if suffix == ".parquet" else json_layout
    elif isinstance(submission, Predictions):
        raise InputError(f"{path}: .npz holds a similarity matrix, and these are ranked lists. Choose .parquet.")
    with staged(path) as draft, draft.open("wb") as file:
        if suffix == ".json.gz":
            with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                layout.write(submission, packed)
        else:
            layout.write(submission, file)


def _check_self_contained(predictions: Predictions) -> None:
    lacking = {
        "does not name its videos": OWN_VIDEO in predictions.videos or predictions.videos_are_numbers,
        "has no query ids": predictions.ids_unstated,
        f"gives its times in {predictions.unit}": predictions.unit not in (None, "seconds"),
    }
    for fault, applies in lacking.items():
        if applies:
            raise InputError(f"{predictions.source}: {fault}. Convert it with its labels as --annotations.")
