"""Read predictions of any layout, and write them."""

import gzip
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.predictions import in_memory, matrix, moment_detr, parquet, plain_csv, ranked_json, tvr_json
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import Predictions

if TYPE_CHECKING:
    import pandas as pd

AnyPredictions = Predictions | Similarities
Given: TypeAlias = "PathLike | AnyPredictions | pd.DataFrame | np.ndarray"

# Each module has `recognises(content)` and `read(content, depth, scores)`. The first to recognise a file reads it.
LAYOUTS = {
    "Parquet": parquet,
    "NumPy matrix": matrix,
    "Moment-DETR JSONL": moment_detr,
    "T2V and V2T JSON": ranked_json,
    "TVR submission JSON": tvr_json,
    "CSV of query_id,video_id,start,end,score": plain_csv,
}
SUFFIXES = (".json", ".json.gz", ".parquet", ".npz")


def read_predictions(given: Given, *, depth: int | None = None, scores: bool = True) -> AnyPredictions:
    """From a file, a DataFrame of guesses or a similarity matrix.

    Reading only the first `depth` moments of each query, or leaving out their `scores`, saves time.
    """
    if isinstance(given, Predictions | Similarities):
        return given
    if not isinstance(given, str | os.PathLike):
        return in_memory.from_frame(given) if hasattr(given, "columns") else Similarities(np.asarray(given))  # type: ignore[arg-type]
    content = read_content(given)
    for layout in LAYOUTS.values():
        if layout.recognises(content):
            submission: AnyPredictions = layout.read(content, depth, scores)
            return submission
    content.refuse_foreign()
    looks = " It looks like annotations." if b'"desc"' in content.head or b'"query"' in content.head else ""
    raise InputError(f"{content.name}: is not a prediction file in a known layout ({'; '.join(LAYOUTS)}).{looks}")


def check_output(path: PathLike) -> str:
    """The layout that a file name asks for."""
    for suffix in SUFFIXES:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path}: the name of a prediction file must end in {', '.join(SUFFIXES)}.")


def write_predictions(submission: AnyPredictions, path: PathLike) -> None:
    """Write JSON, Parquet or a matrix, as the name says. A matrix becomes whole ranked lists where it must."""
    suffix = check_output(path)
    layout: Any = matrix
    if suffix != ".npz":
        submission = submission.ranked() if isinstance(submission, Similarities) else submission
        submission.require_videos()
        layout = parquet if suffix == ".parquet" else ranked_json if submission.text_video else tvr_json
    elif isinstance(submission, Predictions):
        raise InputError(f"{path}: .npz holds a similarity matrix, and these are ranked lists. Choose .parquet.")
    with staged(path) as draft, draft.open("wb") as file:
        if suffix == ".json.gz":
            with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                layout.write(submission, packed)
        else:
            layout.write(submission, file)
