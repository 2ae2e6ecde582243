"""Rewrite predictions in another layout."""

import logging
from collections.abc import Iterable

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, optional_annotations
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.reading import AnyPredictions, Given, check_output, read_predictions, write_predictions
from cdcl_bench.predictions.shortening import shortened
from cdcl_bench.scoring.checks import in_seconds
from cdcl_bench.scoring.joining import with_label_ids
from cdcl_bench.scoring.matching import answers_paragraphs, labelled_matrix, with_label_videos
from cdcl_bench.tasks import TASKS

log = logging.getLogger(__name__)


@protecting_inputs()
def convert(
    predictions: Given,
    output: PathLike,
    *,
    annotations: Annotations = (),
    depth: int | None = None,
    units: str | None = None,
) -> AnyPredictions:
    """Write any layout as JSON or Parquet, in seconds, or a matrix as .npz.

    `annotations` give the ids, videos and durations that the file lacks.
    """
    check_output(output)
    given, labels = read_predictions(predictions), optional_annotations(annotations)
    if labels is not None:
        labels = labels.paragraphs() if answers_paragraphs(given, labels) else labels
        given = _completed(given, labels)
    if not isinstance(given, Similarities):
        given = in_seconds(given, units, labels.video_durations if labels else {})
    for finding in given.findings:
        log.warning("%s", finding.text)
    if depth is not None:
        given = shortened(given, depth, labels)
        _say_what_depth_costs(given.tasks, depth, has_labels=labels is not None)
    write_predictions(given, output)
    log.info("Wrote %s: %r", output, given)
    return given


def _completed(given: AnyPredictions, labels: Queries) -> AnyPredictions:
    if isinstance(given, Similarities):
        return labelled_matrix(given, labels, labels.video_of)
    return with_label_videos(with_label_ids(given, labels), labels, labels.video_of, labels.video_index)


def _say_what_depth_costs(tasks: Iterable[str], depth: int, has_labels: bool) -> None:
    for task in map(TASKS.__getitem__, tasks):
        if task.ranks == "texts" and not has_labels:
            log.info("%s stays whole: to shorten it, pass --annotations, which say whose caption each is.", task.name)
        elif depth < max(measure.k for measure in task.measures().values()):
            log.info("%s: recall at K above %d will count these %d predictions only.", task.name, depth, depth)
