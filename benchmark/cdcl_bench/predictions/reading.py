"""Read a prediction file of any layout, and write one."""

import gzip
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.predictions import parquet, tvr_json
from cdcl_bench.predictions.ranking import Predictions

# Each module has `recognises(content)` and `read(content, depth, scores)`. The first to recognise a file reads it.
LAYOUTS = {"Parquet": parquet, "TVR submission JSON": tvr_json}
SUFFIXES = (".json", ".json.gz", ".parquet")


def read_predictions(path: PathLike, *, depth: int | None = None, scores: bool = True) -> Predictions:
    """Read the first `depth` guesses of each query, or all. Leaving out the `scores` saves time."""
    content = read_content(path)
    for layout in LAYOUTS.values():
        if layout.recognises(content):
            predictions: Predictions = layout.read(content, depth, scores)
            return predictions
    looks = " It looks like annotations." if b'"desc"' in content.head or b'"query"' in content.head else ""
    raise InputError(
        f"{content.name}: is not a prediction file in a known layout ({', '.join(LAYOUTS)}; UTF-8).{looks}"
    )


def check_output(path: PathLike) -> str:
    """The layout that a file name asks for."""
    for suffix in SUFFIXES:
        if Path(path).name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path}: the name of a prediction file must end in {', '.join(SUFFIXES)}.")


def write_predictions(predictions: Predictions, path: PathLike) -> None:
    """Write TVR's JSON layout or Parquet, as the name says."""
    suffix = check_output(path)
    with staged(path) as draft, draft.open("wb") as file:
        if suffix == ".json.gz":
            with gzip.GzipFile("", "wb", 4, file, mtime=0) as packed:
                tvr_json.write(predictions, packed)  # type: ignore[arg-type]
        else:
            (parquet if suffix == ".parquet" else tvr_json).write(predictions, file)
