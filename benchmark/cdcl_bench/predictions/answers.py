"""VMR from records that each hold one query's whole answer, as free text or as spans, or else one span of it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cdcl_bench.arrays import offsets_of
from cdcl_bench.datasets.columns import Columns
from cdcl_bench.datasets.ids import as_id, video_key
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.clock import seconds_of
from cdcl_bench.files.csv_table import LINE, column_name
from cdcl_bench.findings import counted
from cdcl_bench.predictions.fields import VAGUE_ANSWERS, roles_of, unused_names
from cdcl_bench.predictions.free_text import TextSpan, spans_in
from cdcl_bench.predictions.ranking import OWN_VIDEO, Predictions, Ranking
from cdcl_bench.tasks import VMR

Span = tuple[float, float]
SHOWN_ANSWERS = 3
SAMPLED_RECORDS = 20  # in which other spans are sought, as the first answer may have none
FEWEST_ALIKE = 20  # answers, below which one usual span may be chance


@dataclass
class _Answer:
    id: str
    video: str
    sentence: str
    duration: float
    truth: list[Span] | None
    spans: list[TextSpan]
    scores: list[float]  # NaN where there is none
    text: str | None  # as the model wrote it


def from_records(records: Iterable[Mapping[str, Any]], source: str) -> Predictions:
    """A record names its query by an id, or by its video and sentence."""
    answers, unused, all_roles = [], dict[str, None](), set[str]()
    roles_by_keys: dict[tuple[str, ...], dict[str, str]] = {}
    for number, given in enumerate(records, 1):
        record = {column_name(key): value for key, value in given.items()}
        place = f"{source}, line {record[LINE]}" if LINE in record else f"{source}, record {number}"
        has_new_keys = tuple(record) not in roles_by_keys
        if has_new_keys:
            roles = roles_by_keys[tuple(record)] = roles_of(list(record), place)
            unused |= dict.fromkeys(unused_names(record, roles))
            all_roles |= roles.keys()
        roles = roles_by_keys[tuple(record)]
        if has_new_keys or number <= SAMPLED_RECORDS:
            _refuse_other_spans(record, roles, place)
        answers.append(_answer({role: record[name] for role, name in roles.items()}, place))
    if not {"answer", "start"} & all_roles:
        raise InputError(f"{source}: holds no answers. Give each record a response, or a start and an end.")
    if "start" in all_roles:
        _refuse_several_spans_without_ids(answers, source)
    _refuse_rows_with_videos(answers, source)
    predictions = _predictions(answers, source)
    if unused:
        return predictions.with_finding("unused columns", f"these fields are not used: {some(unused, 10)}.")
    return predictions


def _refuse_other_spans(record: Mapping[str, Any], roles: dict[str, str], place: str) -> None:
    """Under a vague name the span may be the truth, so no field that we do not know may hold another."""
    if roles.get("answer") not in VAGUE_ANSWERS:
        return
    for name in unused_names(record, roles):
        if name not in ("prompt", "input") and spans_in(str(record[name])):
            raise InputError(
                f"{place}: is ambiguous: both {roles['answer']} and {name} hold a span. "
                "Name the model's answer response, and any true span gt_timestamp."
            )


def _refuse_rows_with_videos(answers: list[_Answer], source: str) -> None:
    """TVR's rows are video index, start and end. Read as start, end and score, they would all be misses."""
    rows = [(*span[:2], score) for each in answers for span, score in zip(each.spans, each.scores, strict=True)]
    if rows and all(first % 1 == 0 and third > max(second, 1) for first, second, third in rows):
        raise InputError(
            f"{source}: its rows look like video index, start and end. Give start, end and an optional score."
        )


def _answer(fields: dict[str, Any], place: str) -> _Answer:
    name, video = ("" if fields.get(role) is None else as_id(fields[role]) for role in ("query_id", "video_id"))
    sentence = str(fields.get("sentence") or "")
    if not name and not (video and sentence):
        raise InputError(f"{place}: names no query. Give it a query_id, or a video_id and its sentence as query.")
    if ("start" in fields) != ("end" in fields):
        raise InputError(f"{place}: has a start or an end, but not both.")
    given = [fields["start"], fields["end"]] if "start" in fields else fields.get("answer", "")
    while isinstance(given, list) and len(given) == 1:  # lmms-eval wraps a text in lists
        given = given[0]
    if isinstance(given, str):
        spans, text = spans_in(given, sentence), given
        scores = [np.nan] * len(spans)
    else:
        rows, text = _listed_spans(given, place), None
        spans, scores = [TextSpan(row[0], row[1], None) for row in rows], [row[2] for row in rows]
    duration = _number(fields.get("duration") or 0, place)
    return _Answer(name, video, sentence, duration, _truth(fields.get("truth"), place), spans, scores, text)


def _listed_spans(given: Any, place: str) -> list[tuple[float, float, float]]:
    """Start, end and score of one span or of a list of them."""
    if given is None or given in ([], [None, None]):
        return []
    is_list_of_spans = isinstance(given, list | tuple) and isinstance(given[0], list | tuple)
    rows = given if is_list_of_spans else [given]
    if not all(isinstance(row, list | tuple) and len(row) in (2, 3) for row in rows):
        raise InputError(f"{place}: must hold text, [start, end] or a list of such spans, not {str(given)[:60]}.")
    return [
        (_number(row[0], place), _number(row[1], place), _number(row[2], place) if row[2:] else np.nan) for row in rows
    ]


def _number(value: Any, place: str) -> float:
    try:
        return seconds_of(value)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{place}: {str(value)[:40]!r} is not a number or a time.") from None


def _truth(given: Any, place: str) -> list[Span] | None:
    if isinstance(given, str) and re.fullmatch(r"[\[(][-+\d\s.,e\[\]()]*", given):  # a list as Python prints it
        numbers = [_number(text, place) for text in re.findall(r"[-+\d.e]+", given)]
        return list(zip(numbers[::2], numbers[1::2], strict=False)) or None
    rows = spans_in(given) if isinstance(given, str) else _listed_spans(given, place)
    return [(row[0], row[1]) for row in rows if row[1] != np.inf] or None


def _refuse_several_spans_without_ids(answers: list[_Answer], source: str) -> None:
    """Rows of one video and sentence could be a ranked list or repeated queries. Only the labels can tell."""
    keys = [f"{answer.video}: {answer.sentence}" for answer in answers]
    if len(set(keys)) < len(keys) / 2:
        raise InputError(
            f"{source}: gives most queries several rows, such as {some(repeats(keys), 1)}. "
            "A table of ranked spans needs the column query_id."
        )


def _predictions(answers: list[_Answer], source: str) -> Predictions:
    unit = _keep_one_unit(answers)
    ids = [answer.id for answer in answers]
    have_sentences = all(answer.video and answer.sentence for answer in answers)
    ids_unstated = have_sentences and (not all(ids) or bool(repeats(ids)))
    if ids_unstated:
        ids = _numbered(answers)
    lengths = [len(answer.spans) for answer in answers]
    start, end = np.array([span[:2] for answer in answers for span in answer.spans], float).reshape(-1, 2).T
    score = np.array([score for answer in answers for score in answer.scores], float)
    videos, video = np.unique([answer.video or OWN_VIDEO for answer in answers], return_inverse=True)
    ranking = Ranking(
        ids, offsets_of(lengths), np.repeat(video, lengths), start, end, None if np.isnan(score).all() else score
    )
    open_ended = any(span.end == np.inf for answer in answers if answer.text for span in answer.spans)
    predictions = Predictions(
        videos.tolist(), {VMR.name: ranking}, source, ids_unstated=ids_unstated, unit=unit, open_ended=open_ended
    )
    if all(answer.video for answer in answers):
        predictions = replace(predictions, asked=_asked(answers, ids, source))
    return _with_one_usual_span(_with_unanswered(predictions, answers), answers)


def _keep_one_unit(answers: list[_Answer]) -> str | None:
    """The unit that most answers name, if they do. A span that names another unit than most is dropped."""
    units = Counter(answer.spans[0].unit or "seconds" for answer in answers if answer.spans)
    usual = units.most_common(1)[0][0] if units else "seconds"
    for answer in answers:
        if answer.text is not None:
            answer.spans = [span for span in answer.spans if span.unit in (usual, None)]
            answer.scores = answer.scores[: len(answer.spans)]
    named = sum(answer.spans[0].unit is not None for answer in answers if answer.spans)
    return usual if 2 * named > units.total() else None


def _numbered(answers: list[_Answer]) -> list[str]:
    seen, ids = Counter[str](), []
    for answer in answers:
        video = video_key(answer.video)
        ids.append(f"{video}#{seen[video]}")
        seen[video] += 1
    return ids


def _asked(answers: list[_Answer], ids: list[str], source: str) -> Queries:
    columns = Columns.of(
        [answer.sentence for answer in answers],
        [answer.video for answer in answers],
        ids=ids,
        durations=[answer.duration for answer in answers],
        windows=[answer.truth for answer in answers],
    )
    return Queries(columns, "plain", f"the true spans in {source}")


def _with_unanswered(predictions: Predictions, answers: list[_Answer]) -> Predictions:
    unanswered = [answer.text or "" for answer in answers if not answer.spans]
    if not unanswered:
        return predictions
    examples = "; ".join(repr(text[:70]) for text in list(dict.fromkeys(unanswered))[:SHOWN_ANSWERS])
    count = counted(len(unanswered), "answer", "answers")
    return predictions.with_finding(
        "no span", f"no span was found in {count} of {len(answers):,}. Each counts as a miss. For example: {examples}."
    )


def _with_one_usual_span(predictions: Predictions, answers: list[_Answer]) -> Predictions:
    """A model may copy the example of its prompt, and a log may hold the prompt itself."""
    firsts = Counter(answer.spans[0][:2] for answer in answers if answer.text and answer.spans)
    if firsts.total() < FEWEST_ALIKE:
        return predictions
    (start, end), count = firsts.most_common(1)[0]
    if count <= firsts.total() / 2:
        return predictions
    text = f"{count:,} of {len(answers):,} answers were read as {start:g} to {end:g}. Is that the prompt's example?"
    return predictions.with_finding("one span", text)
