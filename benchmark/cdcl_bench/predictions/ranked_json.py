"""Text-video ranked lists as JSON: `T2V` holds `{query_id, video_ids}` and `V2T` holds `{video_id, query_ids}`."""

import re
from collections.abc import Container
from dataclasses import replace
from itertools import pairwise
from typing import IO

import msgspec
import numpy as np

from cdcl_bench.arrays import offsets_of
from cdcl_bench.datasets.ids import RawId, as_id
from cdcl_bench.errors import InputError, check_format
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode
from cdcl_bench.predictions.json_head import Head, head_of
from cdcl_bench.predictions.ordering import by_falling_score
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions, Ranking
from cdcl_bench.tasks import T2V, V2T

KEYS = {T2V.name: ("query_id", "video_ids"), V2T.name: ("video_id", "query_ids")}


class _ForText(msgspec.Struct, gc=False, rename={"asker": "query_id", "ranked": "video_ids"}):
    asker: RawId
    ranked: list[RawId]
    scores: list[float] | None = None


class _ForVideo(msgspec.Struct, gc=False, rename={"asker": "video_id", "ranked": "query_ids"}):
    asker: RawId
    ranked: list[RawId]
    scores: list[float] | None = None


class _File(Head):
    T2V: list[_ForText] | None = None
    V2T: list[_ForVideo] | None = None


def recognises(content: Content) -> bool:
    return content.head.startswith(b"{") and bool(re.search(rb'"(?:T2V|V2T)"\s*:', content.head))


def read(content: Content, depth: int | None, scores: Container[str]) -> Predictions:
    file = decode(content, _File)
    check_format(content.name, file.format_version, FORMAT_VERSION)
    tasks, candidates = {}, {}
    for task in KEYS:
        if entries := getattr(file, task):
            tasks[task], candidates[task] = _ranking(entries, f"{content.name}, {task}")
    videos, texts = candidates.get(T2V.name, []), candidates.get(V2T.name, [])
    return Predictions(videos, tasks, content.name, texts, file.provenance)


def _ranking(entries: list[_ForText] | list[_ForVideo], place: str) -> tuple[Ranking, list[str]]:
    """The ranking and the ids of its candidates. Scores, where there are any, order each list as they do a table."""
    listed = [name for entry in entries for name in entry.ranked]
    number_of: dict[str, int] = {}
    code = {raw: number_of.setdefault(as_id(raw), len(number_of)) for raw in dict.fromkeys(listed)}
    ranking = Ranking(
        [as_id(entry.asker) for entry in entries],
        offsets_of([len(entry.ranked) for entry in entries]),
        np.fromiter(map(code.__getitem__, listed), np.int32, len(listed)),
    )
    if any(entry.scores for entry in entries):
        for entry in entries:
            if len(entry.scores or ()) != len(entry.ranked):
                raise InputError(f"{place}, {entry.asker}: must have one score for each id, as others have.")
        ranking = by_falling_score(replace(ranking, score=np.concatenate([entry.scores or [] for entry in entries])))
    return ranking, list(number_of)


def write(predictions: Predictions, file: IO[bytes]) -> None:
    record = head_of(predictions)
    for task, ranking in predictions.tasks.items():
        if ranking.score is not None and (ranking.continues_list() & (np.diff(ranking.score) > 0)).any():
            ranking = replace(ranking, score=None)  # its ranks overrule its scores, which would order a list here
        asker_key, ranked_key = KEYS[task]
        names = np.array(predictions.candidates(task), object)[ranking.video]
        entries = []
        for name, (first, last) in zip(ranking.query_ids, pairwise(ranking.offsets), strict=True):
            entries.append({asker_key: name, ranked_key: names[first:last].tolist()})
            if ranking.score is not None:
                entries[-1]["scores"] = ranking.score[first:last].tolist()
        record[task] = entries
    file.write(msgspec.json.encode(record))
