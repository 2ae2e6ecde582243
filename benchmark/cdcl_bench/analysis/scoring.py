"""Score a submission."""

import logging
from collections.abc import Sequence

from cdcl_bench.analysis.gallery import searched_gallery
from cdcl_bench.analysis.matching import Target, find_target
from cdcl_bench.analysis.result import Result
from cdcl_bench.analysis.units import unit_warning
from cdcl_bench.datasets.faults import describe_faults, find_faults
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Paths, read_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.metrics.guesses import in_true_video
from cdcl_bench.metrics.recall import IOUS, Columns
from cdcl_bench.metrics.registry import METRICS
from cdcl_bench.predictions.ranking import DEPTH, Predictions
from cdcl_bench.predictions.reading import read_predictions
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR

log = logging.getLogger(__name__)


def score(
    predictions: PathLike | Predictions,
    *,
    split: str | Split | None = None,
    subset: str | None = None,
    annotations: Paths | Queries = (),
    splits_dir: PathLike = DEFAULT_DIR,
    ious: Sequence[float] = IOUS,
) -> Result:
    """Score predictions on a split, or against annotations alone.

    With neither, the built split and subset are found from the query ids. With both, the annotations supply
    the split's labels.
    """
    if not ious or not all(0 < threshold <= 1 for threshold in ious):
        raise InputError("IoU thresholds must be above 0 and at most 1.")
    labels = annotations if isinstance(annotations, Queries) else read_annotations(annotations) if annotations else None
    if isinstance(predictions, Predictions):
        given = predictions
    else:
        given = read_predictions(predictions, depth=DEPTH, scores=False)
    target = find_target(given.query_ids, given.source, split, subset, labels, splits_dir)
    if target.queries.protocol == "qvhighlights" and not isinstance(predictions, Predictions):
        given = read_predictions(predictions, depth=DEPTH)  # mAP is the one metric that reads scores
    result = evaluate(given, target, ious)
    for warning in result.warnings:
        log.warning("%s", warning)
    return result


def evaluate(predictions: Predictions, target: Target, ious: Sequence[float] = IOUS) -> Result:
    """Score against known labels, keeping the warnings in the result."""
    queries, predictions = target.queries, predictions.first(DEPTH)
    queries.require("score against", times=set(predictions.tasks) != {"VR"})
    warnings = [f"{line} Labels are scored as released." for line in describe_faults(find_faults(queries))]
    values: dict[str, Columns] = {}
    for task in predictions.tasks:
        guesses = in_true_video(predictions, task, queries)
        try:
            values[task] = {k: v for metric in METRICS[task] for k, v in metric(queries, guesses, ious).items()}
        except InputError as error:
            raise InputError(f"{predictions.source}, {task}, {error}") from None
        if task != "VR" and (warning := unit_warning(queries, guesses)):
            warnings.append(f"{predictions.source}, {task}: {warning}")
    gallery, doubts = searched_gallery(predictions, target)
    return Result(queries, values, target.split, target.subset, gallery, warnings + doubts)
