"""Score a submission."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from cdcl_bench.datasets.faults import describe_faults, find_faults
from cdcl_bench.datasets.reading import Annotations, optional_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.measures.guesses import in_true_video, located
from cdcl_bench.measures.recall import IOUS, Columns
from cdcl_bench.measures.registry import task_values
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import DEPTH
from cdcl_bench.predictions.reading import AnyPredictions, Given, read_predictions
from cdcl_bench.scoring.gallery import searched_gallery
from cdcl_bench.scoring.matching import Target, find_target
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.text_video import evaluate_text_video
from cdcl_bench.scoring.units import unit_warning
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR

log = logging.getLogger(__name__)


def score(
    predictions: Given,
    *,
    split: str | Split | None = None,
    subset: str | None = None,
    annotations: Annotations = (),
    splits_dir: PathLike = DEFAULT_DIR,
    ious: Sequence[float] = IOUS,
    clip_labels: bool = False,
    seed: int = 0,
) -> Result:
    """Score a file, a DataFrame or a matrix on a split, or against annotations alone.

    With neither, the built split and subset are found from the query ids. With both, the annotations supply
    the split's labels. `seed` draws the resamples behind the intervals.
    """
    if not ious or not all(0 < threshold <= 1 for threshold in ious):
        raise InputError("IoU thresholds must be above 0 and at most 1.")
    given, target = read_and_match(predictions, split, subset, annotations, splits_dir)
    if clip_labels:
        target = target._replace(queries=target.queries.clipped())
    return warned(replace(evaluate(given, target, ious), seed=seed))


def warned(result: Result) -> Result:
    for warning in result.warnings:
        log.warning("%s", warning)
    return result


def read_and_match(
    predictions: Given, split: str | Split | None, subset: str | None, annotations: Annotations, splits_dir: PathLike
) -> tuple[AnyPredictions, Target]:
    labels = optional_annotations(annotations)
    given = read_predictions(predictions, depth=DEPTH, scores=False)
    if given.query_ids is None and (labels is None or split is not None):
        raise InputError(
            f"{given.source}: has no ids. Pass only the file whose order it follows, with --annotations, "
            "or give it ids with cdcl-bench convert."
        )
    by_video = not isinstance(given, Similarities) and list(given.tasks) == ["V2T"]
    target = find_target(given.query_ids or [], given.source, split, subset, labels, splits_dir, by_video)
    unscored = not isinstance(given, Similarities) and "VMR" in given.tasks and given.tasks["VMR"].score is None
    if unscored and target.queries.protocol == "qvhighlights":
        given = read_predictions(predictions, depth=DEPTH)  # mAP is the one moment metric that reads scores
    return given, target


def evaluate(given: AnyPredictions, target: Target, ious: Sequence[float] = IOUS) -> Result:
    """Score against known labels, keeping the warnings in the result."""
    if isinstance(given, Similarities) or given.text_video:
        return evaluate_text_video(given, target)
    queries = target.queries
    queries.require("score against", times=set(given.tasks) != {"VR"})
    predictions = located(given.first(DEPTH), queries)
    warnings = [f"{line} Labels are scored as released." for line in describe_faults(find_faults(queries))]
    values: dict[str, Columns] = {}
    for task in predictions.tasks:
        guesses = in_true_video(predictions, task, queries)
        try:
            values[task] = task_values(task, queries, guesses, ious)
        except InputError as error:
            raise InputError(f"{predictions.source}, {task}, {error}") from None
        if task != "VR" and (warning := unit_warning(queries, guesses)):
            warnings.append(f"{predictions.source}, {task}: {warning}")
    gallery, doubts = searched_gallery(predictions, target)
    return Result(*target, values, gallery, warnings + doubts)
