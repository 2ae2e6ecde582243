"""Check a file whose ids match the labels. What would give a wrong figure is refused, and what is odd is named."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cdcl_bench.arrays import Floats, ranges
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.findings import Finding, counted
from cdcl_bench.measures.highlights import CLIP_SECONDS
from cdcl_bench.predictions.ordering import doubts_about_order
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.predictions.ranking import Predictions, Ranking
from cdcl_bench.scoring.matching import candidate_videos, query_rows
from cdcl_bench.scoring.targets import Target
from cdcl_bench.scoring.unit_evidence import Sample, are_starts_and_lengths, suspect_unit
from cdcl_bench.scoring.units import SECONDS, Unit
from cdcl_bench.tasks import TASKS

SAMPLED_QUERIES, SAMPLED_DEPTH = 1000, 10


def check_provenance(provenance: Provenance | None, target: Target, source: str) -> list[Finding]:
    """A file from `cdcl-bench predict` says what it was asked, and what its model was trained on."""
    if provenance is None:
        return []
    asked = provenance.questions_digest
    if asked and not target.among_others and asked not in _digests(target.queries):
        raise InputError(
            f"{source}: answers other sentences or ids than those of {target.queries.source}. It was made for "
            f"{provenance.trained_on or 'other labels'}. Score it on those labels, or predict again."
        )
    if provenance.trained_videos and target.subset not in (None, "train", "all"):
        is_own_split = target.split is not None and target.split.digest == provenance.trained_on_digest
        if not is_own_split:
            raise InputError(
                f"{source}: its model was trained on {provenance.trained_videos:,} of the videos that it answers, in "
                f"{provenance.trained_on}. Train on {target.split} to score on it."
            )
    if provenance.untrained:
        return [Finding("untrained", f"{source}: its run kept the weights of step 0, so the model is untrained.")]
    return []


def _digests(queries: Queries) -> Iterator[str]:
    yield queries.questions_digest
    yield queries.with_moments().questions_digest


def in_seconds(predictions: Predictions, units: str | None, durations: Mapping[str, float]) -> Predictions:
    """With every time in seconds, by --units or else by the unit that the file names."""
    predictions = _converted(predictions, units, durations)
    return _with_closed_ends(predictions, durations) if predictions.open_ended else predictions


def _converted(predictions: Predictions, units: str | None, durations: Mapping[str, float]) -> Predictions:
    if units is None and predictions.unit == "frames":
        raise InputError(f"{predictions.source}: its answers count frames. Pass their rate as --units frames:FPS.")
    unit = Unit.parse(units or predictions.unit or SECONDS.option)
    if predictions.unit and not unit.option.startswith(predictions.unit):
        text = f"its answers say {predictions.unit}, but are read as {unit.words}, as --units asks."
        predictions = predictions.with_finding("other unit", text)
    if unit is SECONDS:
        return replace(predictions, unit=SECONDS.option) if predictions.unit else predictions
    tasks = dict(predictions.tasks)
    for task, ranking in predictions.tasks.items():
        if TASKS[task].ranks == "moments":
            duration = _durations(predictions, durations)[ranking.video]
            if unit.of_video and not (duration > 0).all():
                lacking = some(predictions.videos[video] for video in np.unique(ranking.video[duration <= 0]))
                raise InputError(
                    f"{predictions.source}: its times are {unit.words}, but the labels give no duration for {lacking}. "
                    "Pass the file of durations with another --annotations."
                )
            start, end = (unit.seconds(times, duration) for times in ranking.times)
            tasks[task] = replace(ranking, start=start, end=end)
    return replace(predictions, tasks=tasks, unit=None)


def _with_closed_ends(predictions: Predictions, durations: Mapping[str, float]) -> Predictions:
    """An answer that runs "until the end" ends with its video. Where that time is unknown, the span is left out."""
    ((task, ranking),) = predictions.tasks.items()
    duration, end = _durations(predictions, durations)[ranking.video], ranking.times[1]
    is_open = end == np.inf
    is_unknown = is_open & (duration <= 0)
    closed = replace(ranking, end=np.where(is_open, duration, end)).where(~is_unknown)
    predictions = replace(predictions, tasks={task: closed}, open_ended=False)
    if not is_unknown.any():
        return predictions
    count = counted(int(is_unknown.sum()), "span runs", "spans run")
    return predictions.with_finding(
        "open end",
        f"{count} until the end of a video whose duration is unknown, and cannot be scored. "
        "Pass the file of durations with --annotations.",
    )


def _durations(predictions: Predictions, durations: Mapping[str, float]) -> Floats:
    return np.array([durations.get(name, 0.0) for name in predictions.videos], float)


def check_lists(
    predictions: Predictions, queries: Queries, durations: Mapping[str, float], unit_is_known: bool
) -> list[Finding]:
    """`durations` are those of the gallery. The queries need no true times, and may withhold their videos."""
    if predictions.videos and durations.keys().isdisjoint(predictions.videos):
        raise InputError(
            f"{predictions.source}: names none of the videos of {queries.source}. "
            f"It has {some(predictions.videos, 2)}; the labels have {some(durations, 2)}."
        )
    findings = []
    for task, ranking in predictions.tasks.items():
        place, texts = f"{predictions.source}, {task}", {}
        if TASKS[task].ranks == "clips":
            _check_clips(predictions, task)
        else:
            findings += doubts_about_order(ranking, TASKS[task], predictions.has_ties(task), place)
        if TASKS[task].ranks == "moments":
            texts["reversed"] = _reversed_spans(ranking, place)
            if not unit_is_known:
                _refuse_other_unit(predictions, task, queries, durations)
            texts["overshoot"] = _overshoots(ranking, _durations(predictions, durations))
        findings += [Finding(f"{task} {topic}", f"{place}: {text}") for topic, text in texts.items() if text]
    return findings


def _check_clips(predictions: Predictions, task: str) -> None:
    ranking = predictions.tasks[task]
    if ranking.score is None:
        raise InputError(f"{predictions.source}: {task} needs a score for each clip.")
    if np.isnan(ranking.score).any():
        place = ranking.place(int(np.isnan(ranking.score).argmax()))
        raise InputError(f"{predictions.source}, {task}, {place}: the clip's score is missing, NaN or infinite.")
    start = ranking.times[0]
    if (is_off_grid := (start % CLIP_SECONDS != 0) | (start < 0)).any():
        place = ranking.place(int(is_off_grid.argmax()))
        raise InputError(f"{predictions.source}, {task}, {place}: a clip starts at a multiple of {CLIP_SECONDS:g} s.")


def _reversed_spans(ranking: Ranking, place: str) -> str | None:
    start, end = ranking.times
    rows = np.flatnonzero(end < start)
    if not len(rows):
        return None
    if len(rows) > len(start) / 2:
        raise InputError(
            f"{place}: {len(rows):,} of {len(start):,} spans are reversed, ending before they start, first at "
            f"{ranking.place(int(rows[0]))}. Give each as start, then end; not end first, and not start and length."
        )
    count = counted(len(rows), "span is", "spans are")
    return f"{count} reversed, ending before the start; each is a miss. Queries: {some(ranking.queries_at(rows))}."


def _overshoots(ranking: Ranking, durations: Floats) -> str | None:
    """The last clip of a video ends a little after it, which is no fault."""
    first = ranking.offsets[:-1][ranking.lengths > 0]
    duration = durations[ranking.video[first]]
    rows = first[(duration > 0) & (ranking.times[1][first] > 1.1 * duration + 2)]
    if not len(rows):
        return None
    count = counted(len(rows), "top prediction ends", "top predictions end")
    return f"{count} well after the video ({some(ranking.queries_at(rows), 3)}). Spans are scored as they stand."


def _refuse_other_unit(predictions: Predictions, task: str, queries: Queries, durations: Mapping[str, float]) -> None:
    ranking = predictions.tasks[task]
    lists = np.arange(0, len(ranking.query_ids), len(ranking.query_ids) // SAMPLED_QUERIES + 1)
    lengths = np.minimum(ranking.lengths[lists], SAMPLED_DEPTH)
    rows = ranges(ranking.offsets[lists], lengths)
    if not len(rows):
        return
    start, end = ranking.times
    listed = Sample(start[rows], end[rows], _durations(predictions, durations)[ranking.video[rows]])

    query = np.repeat(query_rows(predictions, task, queries)[lists], lengths)
    is_in_true_video = candidate_videos(predictions, task, queries)[ranking.video[rows]] == queries.video[query]
    judged = np.flatnonzero(is_in_true_video & queries.has_windows[query])
    firsts = judged[np.unique(query[judged], return_index=True)[1]]
    answers = Sample(*(column[firsts] for column in listed))
    if are_starts_and_lengths(answers, query[firsts], queries):
        raise InputError(
            f"{predictions.source}, {task}: the spans look like start and length: many are reversed, and they fit far "
            "better so. Give start and end. To score them as they stand, pass --units seconds."
        )
    if suspicion := suspect_unit(listed, answers, query[firsts], queries):
        unit = suspicion.unit
        needs_durations = unit.of_video and not (listed.duration > 0).any()
        raise InputError(
            f"{predictions.source}, {task}: the times look like {unit.words}: {suspicion.reason}. "
            f"Pass --units {unit.option}{', and the durations as another --annotations' if needs_durations else ''}. "
            "To score them as they stand, pass --units seconds."
        )
