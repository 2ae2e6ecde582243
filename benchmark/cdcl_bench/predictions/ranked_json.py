"""Text-video ranked lists as JSON: `T2V` holds `{query_id, video_ids}` and `V2T` holds `{video_id, query_ids}`."""

from typing import IO

import msgspec
import numpy as np

from cdcl_bench.arrays import offsets_of
from cdcl_bench.datasets.queries import RawId, as_id
from cdcl_bench.errors import InputError, check_format
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions, Ranking

KEYS = {"T2V": ("query_id", "video_ids"), "V2T": ("video_id", "query_ids")}


class _ForText(msgspec.Struct, gc=False, rename={"asker": "query_id", "ranked": "video_ids"}):
    asker: RawId
    ranked: list[RawId]
    scores: list[float] | None = None


class _ForVideo(msgspec.Struct, gc=False, rename={"asker": "video_id", "ranked": "query_ids"}):
    asker: RawId
    ranked: list[RawId]
    scores: list[float] | None = None


class _File(msgspec.Struct):
    T2V: list[_ForText] = []
    V2T: list[_ForVideo] = []
    format_version: int = 1


def recognises(content: Content) -> bool:
    return content.head.startswith(b"{") and (b'"T2V"' in content.head or b'"V2T"' in content.head)


def read(content: Content, depth: int | None, scores: bool) -> Predictions:
    file = decode(content, _File)
    check_format(content.name, file.format_version, FORMAT_VERSION)
    tasks, names = {}, {}
    for task in KEYS:
        if entries := getattr(file, task):
            items = [item for entry in entries for item in entry.ranked]
            place: dict[str, int] = {}
            code = {raw: place.setdefault(as_id(raw), len(place)) for raw in dict.fromkeys(items)}
            scored = any(entry.scores for entry in entries)
            if scored and (odd := [entry.asker for entry in entries if len(entry.scores or ()) != len(entry.ranked)]):
                raise InputError(f"{content.name}, {task}, {odd[0]}: must have one score for each id, as others have.")
            names[task] = list(place)
            tasks[task] = Ranking(
                [as_id(entry.asker) for entry in entries],
                offsets_of([len(entry.ranked) for entry in entries]),
                np.fromiter(map(code.__getitem__, items), np.int32, len(items)),
                score=np.concatenate([entry.scores or [] for entry in entries]) if scored else None,
            )
    return Predictions(names.get("T2V", []), tasks, content.name, names.get("V2T", []))


def write(predictions: Predictions, file: IO[bytes]) -> None:
    record: dict[str, object] = {"format_version": FORMAT_VERSION}
    for task, ranking in predictions.tasks.items():
        names, (asker, ranked) = np.array(predictions.candidates(task), object)[ranking.video], KEYS[task]
        record[task] = [
            {asker: name, ranked: names[a:b].tolist()}
            | ({} if ranking.score is None else {"scores": ranking.score[a:b].tolist()})
            for name, a, b in zip(ranking.query_ids, ranking.offsets[:-1], ranking.offsets[1:], strict=True)
        ]
    file.write(msgspec.json.encode(record))
