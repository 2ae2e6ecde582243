"""Rewrite predictions in another layout."""

import logging

from cdcl_bench.datasets.reading import Annotations, optional_annotations
from cdcl_bench.files.content import PathLike
from cdcl_bench.measures.guesses import located
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.reading import AnyPredictions, Given, check_output, read_predictions, write_predictions

log = logging.getLogger(__name__)


def convert(
    predictions: Given, output: PathLike, *, annotations: Annotations = (), depth: int | None = None
) -> AnyPredictions:
    """Write any layout as JSON or Parquet, or a matrix as .npz. `annotations` give the ids or videos that it lacks."""
    check_output(output)
    given, labels = read_predictions(predictions), optional_annotations(annotations)
    if labels is not None:
        given = given.labelled(labels, log.warning) if isinstance(given, Similarities) else located(given, labels)
    if depth is not None:
        given = given.ranked(depth) if isinstance(given, Similarities) else given.cut(depth)
    write_predictions(given, output)
    log.info("Wrote %s: %r", output, given)
    return given
