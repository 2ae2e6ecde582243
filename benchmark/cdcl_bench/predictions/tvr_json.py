"""TVR's submission layout: `video2idx`, and for each task a list of queries with their ranked rows."""

import os
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import IO

import msgspec
import numpy as np

from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.datasets.queries import RawId, as_id, as_json_id
from cdcl_bench.errors import InputError, check_format, some
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode
from cdcl_bench.predictions.json_rows import parse_lists
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions, Ranking, concatenated

BLOCK_BYTES = 1 << 20
KEYS = {"VCMR": "VCMR", "VMR": "SVMR", "VR": "VR"}


class _Entry(msgspec.Struct, gc=False):
    desc_id: RawId
    predictions: msgspec.Raw


class _File(msgspec.Struct):
    video2idx: dict[str, int] | None = None
    VCMR: list[_Entry] | None = None
    SVMR: list[_Entry] | None = None
    VMR: list[_Entry] | None = None
    VR: list[_Entry] | None = None
    format_version: int = 1


def recognises(content: Content) -> bool:
    keys = (b'"video2idx"', b'"predictions"', b'"VCMR"', b'"SVMR"', b'"VMR"', b'"VR"')
    return content.head.startswith(b"{") and any(content.data.find(key, 0, 1 << 24) >= 0 for key in keys)


def read(content: Content, depth: int | None, scores: bool) -> Predictions:
    file = decode(content, _File)
    check_format(content.name, file.format_version, FORMAT_VERSION)
    if not file.video2idx:
        raise InputError(f"{content.name}: has no `video2idx`, the map from each video id to its index in the rows.")
    if file.SVMR and file.VMR:
        raise InputError(f"{content.name}: has both SVMR and VMR, which are one task. Keep one.")
    index = _VideoIndex(file.video2idx, content.name)
    tasks = {}
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        parse = partial(_parse, index=index, depth=depth, scores=scores)
        lists = {"VCMR": file.VCMR, "VMR": file.SVMR or file.VMR, "VR": file.VR}
        begun = {task: pool.map(partial(parse, timed=task != "VR"), _blocks(own)) for task, own in lists.items() if own}
        for task, parts in begun.items():
            try:
                tasks[task] = concatenated(parts)
            except InputError as error:
                raise InputError(f"{content.name}, {KEYS[task]}, {error}") from None
    return Predictions(index.videos, tasks, content.name)


class _VideoIndex:
    """Turns the file's video indices, which may be any whole numbers, into places in `videos`."""

    def __init__(self, video2idx: dict[str, int], source: str) -> None:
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


def _blocks(entries: list[_Entry]) -> Iterator[list[_Entry]]:
    block = np.cumsum([len(entry.predictions) for entry in entries]) // BLOCK_BYTES
    for first, last in pairwise([0, *(np.flatnonzero(np.diff(block)) + 1).tolist(), len(entries)]):
        yield entries[first:last]


def _parse(entries: list[_Entry], index: _VideoIndex, timed: bool, depth: int | None, scores: bool) -> Ranking:
    ids = [as_id(entry.desc_id) for entry in entries]
    counts, columns = parse_lists([entry.predictions for entry in entries], ids, 4 if scores else 3 if timed else 1)
    start, end = columns[1:3] if timed else (None, None)
    ranking = Ranking(ids, offsets_of(counts), columns[0], start, end, columns[3] if scores else None).first(depth)  # type: ignore[arg-type]
    return replace(ranking, video=index.places(ranking))


def write(predictions: Predictions, file: IO[bytes]) -> None:
    """Write a file that the official evaluator reads too."""
    encode = msgspec.json.encode
    file.write(b'{"format_version":%d,"video2idx":' % FORMAT_VERSION)
    file.write(encode({name: i for i, name in enumerate(predictions.videos)}))
    for task, ranking in predictions.tasks.items():
        columns = [ranking.video, *ranking.times, *([] if ranking.score is None else [ranking.score])]
        file.write(b',"%s":[' % KEYS[task].encode())
        for i, (name, (first, last)) in enumerate(zip(ranking.query_ids, pairwise(ranking.offsets), strict=True)):
            rows = list(zip(*(column[first:last].tolist() for column in columns), strict=True))
            file.write((b",\n" if i else b"\n") + encode({"desc_id": as_json_id(name), "predictions": rows}))
        file.write(b"]")
    file.write(b"}\n")
