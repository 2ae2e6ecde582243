"""TVR's submission layout: `video2idx`, and for each task a list of queries with their ranked rows."""

import os
import re
from collections import Counter
from collections.abc import Container, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain, pairwise
from typing import IO, cast

import msgspec
import numpy as np

from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.datasets.ids import RawId, as_id, as_json_id
from cdcl_bench.errors import InputError, check_format, some
from cdcl_bench.files.content import Content
from cdcl_bench.predictions.json_head import Head, head_of
from cdcl_bench.predictions.json_outline import decode_outline, listed_text
from cdcl_bench.predictions.json_rows import parse_lists
from cdcl_bench.predictions.ordering import doubts_about_order
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions, Ranking, concatenated
from cdcl_bench.tasks import HD, TASKS, VCMR, VMR, VR, Task

BLOCK_BYTES = 1 << 21
KEYS = {VCMR.name: "VCMR", VMR.name: "SVMR", VR.name: "VR", HD.name: "HD"}


class _Entry(msgspec.Struct, gc=False):
    desc_id: RawId
    predictions: msgspec.Raw


class _File(Head):
    video2idx: dict[str, int] | None = None
    VCMR: list[_Entry] | None = None
    SVMR: list[_Entry] | None = None
    VMR: list[_Entry] | None = None
    VR: list[_Entry] | None = None
    HD: list[_Entry] | None = None
    # `convert` writes these two, so that a table scores the same in this layout.
    task_unstated: bool = False
    ranked_by_score: tuple[str, ...] = ()


def recognises(content: Content) -> bool:
    keys = re.compile(rb'"(?:video2idx|VCMR|SVMR|VMR|VR)"\s*:')
    return content.head.startswith(b"{") and keys.search(content.data, 0, 1 << 24) is not None


def read(content: Content, depth: int | None, scores: Container[str]) -> Predictions:
    """Scores are half of a file's digits, so outside the tasks in `scores` they are only sampled."""
    file, lists = decode_outline(content, _File, b"predictions")
    check_format(content.name, file.format_version, FORMAT_VERSION)
    if file.SVMR and file.VMR:
        raise InputError(f"{content.name}: has both SVMR and VMR, which are one task. Keep one.")
    file.SVMR = file.SVMR or file.VMR
    index = _VideoIndex(file.video2idx, content.name) if file.video2idx else None
    tasks, begun, findings = {}, {}, []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        try:
            for task, key in KEYS.items():
                if blocks := _blocks(getattr(file, key) or [], lists):
                    by_score = key in file.ranked_by_score
                    parse = partial(_parse, task=TASKS[task], index=index, depth=depth, by_score=by_score)
                    is_sampled = len(blocks) > 1 and task not in scores and not by_score
                    begun[task] = pool.map(partial(parse, scores=not is_sampled), blocks[1:] if is_sampled else blocks)
                    if is_sampled:
                        sample = parse(blocks[0], scores=True)
                        begun[task] = chain([replace(sample, score=None)], begun[task])
                        place = f"{content.name}, {task}, of the first {len(sample.query_ids):,} queries"
                        findings += doubts_about_order(sample, TASKS[task], False, place)
            for task, parts in begun.items():
                tasks[task] = concatenated(parts)
        except InputError as error:
            raise InputError(f"{content.name}, {KEYS[task]}, {error}") from None
    return Predictions(
        index.videos if index else [],
        tasks,
        content.name,
        provenance=file.provenance,
        task_unstated=file.task_unstated,
        videos_are_numbers=index is None,
        findings=tuple(findings),
    )


def named_videos(numbered: Predictions, video2idx: Mapping[str, int]) -> Predictions:
    """Turn the video indices of a file that had no `video2idx` into ids."""
    index, tasks = _VideoIndex(video2idx, numbered.source), {}
    for task, ranking in numbered.tasks.items():
        try:
            tasks[task] = replace(ranking, video=index.places(ranking))
        except InputError as error:
            raise InputError(f"{numbered.source}, {KEYS[task]}, {error}") from None
    return replace(numbered, videos=index.videos, tasks=tasks, videos_are_numbers=False)


class _VideoIndex:
    """Turns the file's video indices, which may be any whole numbers, into places in `videos`."""

    def __init__(self, video2idx: Mapping[str, int], source: str) -> None:
        ordered = sorted(video2idx, key=video2idx.__getitem__)
        self.videos = [as_id(name) for name in ordered]
        if max(map(abs, video2idx.values())) >= 2**53:
            raise InputError(f"{source}: `video2idx` has an index beyond 2^53. Number the videos from 0.")
        self.numbers = np.array([video2idx[name] for name in ordered], float)
        if (np.diff(self.numbers) == 0).any():
            number = Counter(video2idx.values()).most_common(1)[0][0]
            names = some(name for name in ordered if video2idx[name] == number)
            raise InputError(f"{source}: in `video2idx`, videos {names} share the index {number}. Give each its own.")
        self.consecutive = self.numbers[-1] - self.numbers[0] == len(ordered) - 1

    def places(self, ranking: Ranking) -> Ints:
        given = ranking.video
        near = given - self.numbers[0] if self.consecutive else np.searchsorted(self.numbers, given)
        places = np.fmin(np.fmax(near, 0), len(self.videos) - 1).astype(np.int32)
        unknown = self.numbers[places] != given
        if unknown.any():
            row = int(unknown.argmax())
            raise InputError(f"{ranking.place(row)}: the video index {given[row]:.15g} is not in `video2idx`.")
        return places


def _blocks(entries: list[_Entry], lists: list[memoryview]) -> list[list[_Entry]]:
    for entry in entries:
        entry.predictions = cast(msgspec.Raw, listed_text(entry.predictions, lists))
    block = np.cumsum([len(entry.predictions) for entry in entries]) // BLOCK_BYTES
    edges = [0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(entries)]
    return [entries[first:last] for first, last in pairwise(edges) if first < last]


def _parse(
    entries: list[_Entry], task: Task, index: _VideoIndex | None, depth: int | None, by_score: bool, scores: bool
) -> Ranking:
    """Without an index, the videos stay the file's own numbers, as floats."""
    ids = [as_id(entry.desc_id) for entry in entries]
    width = 4 if scores else 3
    lengths, columns = parse_lists([entry.predictions for entry in entries], ids, width if task.timed or scores else 1)
    start, end = columns[1:3] if task.timed else (None, None)
    ranking = Ranking(
        ids, offsets_of(lengths), cast(Ints, columns[0]), start, end, columns[3] if scores else None, by_score
    )
    if not by_score and task.ranks != "clips":
        ranking = ranking.first(depth)
    return replace(ranking, video=index.places(ranking)) if index else ranking


def write(predictions: Predictions, file: IO[bytes]) -> None:
    """Write a file that the official evaluator reads too."""
    encode, head = msgspec.json.encode, head_of(predictions)
    if predictions.task_unstated:
        head["task_unstated"] = True
    if by_score := [KEYS[task] for task, ranking in predictions.tasks.items() if ranking.by_score]:
        head["ranked_by_score"] = by_score
    head["video2idx"] = {name: i for i, name in enumerate(predictions.videos)}
    file.write(encode(head).removesuffix(b"}"))
    for task, ranking in predictions.tasks.items():
        columns = [ranking.video, *ranking.times, *([] if ranking.score is None else [ranking.score])]
        file.write(b',"%s":[' % KEYS[task].encode())
        for i, (name, (first, last)) in enumerate(zip(ranking.query_ids, pairwise(ranking.offsets), strict=True)):
            rows = list(zip(*(column[first:last].tolist() for column in columns), strict=True))
            file.write((b",\n" if i else b"\n") + encode({"desc_id": as_json_id(name), "predictions": rows}))
        file.write(b"]")
    file.write(b"}\n")
