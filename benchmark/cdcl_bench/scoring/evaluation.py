"""The one path from predictions to a result: match the ids, check the file, check the gallery, measure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Unpack

from cdcl_bench.datasets.companions import Durations
from cdcl_bench.datasets.faults import describe_faults, find_faults
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, labels_or_durations
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.findings import Finding, warn_once
from cdcl_bench.measures.ranks import Standing
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import DEPTH, Predictions
from cdcl_bench.predictions.reading import AnyPredictions, Given, first_predictions, read_predictions
from cdcl_bench.scoring import checks, matching, remarks
from cdcl_bench.scoring.gallery import searched_gallery
from cdcl_bench.scoring.joining import with_label_ids
from cdcl_bench.scoring.measuring import per_query_values
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.rules import Rules, ScoringOptions
from cdcl_bench.scoring.targets import Splits, Target, find_target, own_labels_with
from cdcl_bench.scoring.views import View, views_of
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.tasks import HD, TASKS, VMR


def score(
    predictions: Given,
    *,
    split: Splits = None,
    subset: str | None = None,
    annotations: Annotations | Durations = (),
    splits_dir: PathLike = DEFAULT_DIR,
    seed: int = 0,
    brief: bool = False,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Score a file, a DataFrame, a dict or a matrix on a split, or against annotations alone.

    With neither, the built split and subset are found from the query ids. With both, the annotations supply
    the split's labels. `seed` draws the resamples behind the intervals. With `brief`, only the
    figures of the one-screen summary are computed.
    """
    rules, labels = Rules(**options), labels_or_durations(annotations)
    given = read_predictions(predictions, depth=DEPTH, scores=_tasks_that_read_scores(labels))
    if isinstance(labels, Durations):
        labels = own_labels_with(labels, given)
    result = evaluate(given, find_target(given, split, subset, labels, splits_dir), rules, seed, brief)
    for finding in result.findings:
        subject = result.queries.source if finding.topic.startswith("labels") else given.source
        warn_once([finding], about=(subject, result.queries.source, result.queries.windows.sum()))
    return result


def _tasks_that_read_scores(labels: Queries | Durations | None) -> set[str]:
    """Recall goes by the order of a list. Scores are read by HD, by mAP, and maybe by an added measure."""
    tasks = {HD.name, *(name for name, task in TASKS.items() if task.added_measures)}
    return tasks | {VMR.name} if not isinstance(labels, Queries) or labels.protocol == "qvhighlights" else tasks


def evaluate(
    given: AnyPredictions, target: Target, rules: Rules | None = None, seed: int = 0, brief: bool = False
) -> Result:
    """Score against known labels. Warnings are kept in the result and not logged."""
    rules = rules or Rules()
    findings = checks.check_provenance(given.provenance, target, given.source)
    is_by_paragraph = matching.answers_paragraphs(given, target.queries)
    if is_by_paragraph:
        target = target._replace(queries=target.queries.paragraphs())
    queries, gallery = target.queries, target.queries.video_durations
    if isinstance(given, Predictions):
        given = _scorable_part(with_label_ids(first_predictions(given, DEPTH), queries), target)
    if isinstance(given, Predictions) and any(TASKS[task].timed for task in given.tasks):
        findings += _label_faults(queries)
        queries = queries.with_moments()
        if len(queries) < len(target.queries):
            given = matching.without_queries(given, target.queries.row_of.keys() - queries.row_of.keys())
        queries.require("score against", times=True)
        queries = queries.clipped() if rules.clip_labels else queries
    queries.require("score against", times=False)

    video_index = queries.video_index
    if isinstance(given, Predictions) and given.videos_are_numbers and target.split and not video_index:
        video_index = target.split.video_index
    given = check_predictions(given, queries, gallery, rules, video_index)
    searched, gallery_findings = searched_gallery(given, target, queries, gallery)
    findings += [*given.findings, *gallery_findings]

    views = views_of(given, queries, rules.strict_iou)
    measures = {task: TASKS[task].measures(rules.ious, brief) for task in views}
    values = {}
    for task, view in views.items():
        try:
            values[task] = per_query_values(view, measures[task], len(queries))
        except InputError as error:
            raise InputError(f"{given.source}, {task}, {error}") from None
        findings += remarks.doubts(given, task, view, queries)
        findings += _cut_off_lists(
            given.source, task, view, [name for name in measures[task] if name not in values[task]]
        )
    return Result(
        queries=queries,
        split=target.split,
        subset=target.subset,
        labels=target.labels,
        values=values,
        measures=measures,
        gallery=searched,
        predictions=given,
        rules=rules,
        seed=seed,
        findings=findings,
        notes=[note for task, view in views.items() if (note := remarks.threshold_note(task, view, rules))],
        ties=_tied_queries(views),
        longest_lists={task: view.longest_list for task, view in views.items()},
        by_paragraph=is_by_paragraph,
        brief=brief,
    )


def check_predictions(
    given: AnyPredictions,
    queries: Queries,
    gallery: Mapping[str, float],
    rules: Rules,
    video_index: Mapping[str, int] | None = None,
) -> AnyPredictions:
    """Match the ids and check the file. The result is in seconds, with what is odd about it in its `findings`.

    `gallery` gives each video's duration, or 0. The queries need no true times, and may withhold their videos.
    """
    if isinstance(given, Similarities):
        given = matching.labelled_matrix(given, queries, gallery)
        query_ids, video_ids = given.ids()
        matching.rows_of(query_ids, queries.row_of, "queries", given.source, queries.source)
        if missing := gallery.keys() - set(video_ids):
            raise InputError(
                f"{given.source}: has no column for these videos of {queries.source}: {some(sorted(missing))}."
            )
        given.check_finite()
        return given
    given = with_label_ids(given, queries)
    given = matching.with_label_videos(given, queries, gallery, video_index or queries.video_index)
    for task in given.tasks:
        matching.query_rows(given, task, queries)
    unit_is_known = bool(rules.units or given.unit or given.provenance)
    given = checks.in_seconds(given, rules.units, gallery)
    return replace(given, findings=(*given.findings, *checks.check_lists(given, queries, gallery, unit_is_known)))


def _scorable_part(predictions: Predictions, target: Target) -> Predictions:
    """Without the queries of other subsets, and the tasks that these labels cannot score."""
    queries, reasons = target.queries, {}
    for task in predictions.tasks:
        if TASKS[task].ranks == "clips" and queries.saliency is None:
            reasons[task] = f"{queries.source} has no saliency labels"
        elif TASKS[task].searches_gallery and target.among_others and not predictions.task_unstated:
            reasons[task] = "it was searched in a larger gallery"
    if reasons.keys() == predictions.tasks.keys():
        raise InputError(f"{predictions.source}: cannot be scored: {'; '.join(reasons.values())}.")
    for task, reason in reasons.items():
        others = {name: ranking for name, ranking in predictions.tasks.items() if name != task}
        predictions = replace(predictions, tasks=others).with_finding(task, f"{task} is left out, as {reason}.")
    if target.among_others:
        others_ids = set(predictions.query_ids) - queries.row_of.keys()
        text = f"only {queries.source} is scored; its {len(others_ids):,} other queries are left out."
        predictions = matching.without_queries(replace(predictions, asked=None), others_ids).with_finding(
            "others", text
        )
    return predictions


def _label_faults(queries: Queries) -> list[Finding]:
    findings = []
    for kind, ids in find_faults(queries).items():
        (line,) = describe_faults({kind: ids})
        handling = (
            "Such queries are left out of the figures." if kind == "no_moment" else "They are scored as released."
        )
        findings.append(Finding(f"labels {kind}", f"{line} {handling}"))
    return findings


def _cut_off_lists(source: str, task: str, view: View, missing_measures: list[str]) -> list[Finding]:
    standing = view.answers
    if not isinstance(standing, Standing) or not missing_measures:
        return []
    cut_off = int((standing.best_rank != standing.worst_rank).sum())
    text = (
        f"{source}, {task}: {cut_off:,} lists are cut off before the true answer or within its tie. "
        f"A missing answer is a miss, and {' and '.join(missing_measures)} cannot be given."
    )
    return [Finding(f"{task} cut off", text)] if cut_off else []


def _tied_queries(views: dict[str, View]) -> dict[str, int]:
    counts = {
        task: int((view.answers.tied > 1).sum()) for task, view in views.items() if isinstance(view.answers, Standing)
    }
    return {task: count for task, count in counts.items() if count or TASKS[task].text_video}
