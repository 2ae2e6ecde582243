"""Recognise annotation files by their content, and make one table of queries from them."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from cdcl_bench.arrays import owners
from cdcl_bench.datasets import activitynet, charades, companions, didemo, lsmdc, msrvtt, msvd, plain, qvhighlights, tvr
from cdcl_bench.datasets.companions import Durations, VideoList
from cdcl_bench.datasets.queries import Queries, Query, Rows
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike, read_content

if TYPE_CHECKING:
    import pandas as pd

Paths = PathLike | Sequence[PathLike]
Annotations: TypeAlias = "Paths | Queries | pd.DataFrame"
File = Rows | VideoList | Durations

# Each module has `recognises(content)` and `read(content)`. The first to recognise a file reads it.
LAYOUTS = {
    "TVR": tvr,
    "QVHighlights": qvhighlights,
    "ActivityNet or TACoS": activitynet,
    "DiDeMo": didemo,
    "MSR-VTT": msrvtt,
    "MSVD": msvd,
    "Charades-STA": charades,
    "LSMDC": lsmdc,
    "CSV of video_id,start,end,duration,query or video_id,caption": plain,
    "video ids or durations": companions,
}


def path_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def read_annotations(annotations: Annotations) -> Queries:
    """Read one annotation file or DataFrame, or pool several files, as a table of queries.

    A list of video ids among the files keeps those videos only, in its order. A file of durations fills them in.
    """
    if isinstance(annotations, Queries):
        return annotations
    if not isinstance(annotations, str | os.PathLike | Sequence):
        return assemble([plain.from_frame(annotations)])
    if not path_list(annotations):
        raise InputError("No annotation file was given.")
    return assemble([read_file(path) for path in path_list(annotations)])


def optional_annotations(annotations: Annotations) -> Queries | None:
    return None if isinstance(annotations, Sequence) and not annotations else read_annotations(annotations)


def read_video_ids(path: PathLike) -> list[str]:
    """The videos that a list, a file of durations or an annotation file names."""
    file = read_file(path)
    return (
        list(file.seconds)
        if isinstance(file, Durations)
        else file.videos
        if isinstance(file, VideoList)
        else assemble([file]).videos
    )


def read_file(path: PathLike) -> File:
    content = read_content(path)
    for layout in LAYOUTS.values():
        if layout.recognises(content):
            file: File = layout.read(content)
            return file
    content.refuse_foreign()
    raise InputError(f"{content.name}: is not an annotation file in a known layout ({'; '.join(LAYOUTS)}).")


def assemble(files: Sequence[File], numbered: Counter[str] | None = None) -> Queries:
    """A query with no id gets `VIDEO#N`, where N counts that video's queries from 0, going on from `numbered`."""
    parts = [file for file in files if isinstance(file, Rows)]
    if not parts:
        raise InputError(f"{files[0].source}: holds only video ids or durations. Pass the file of the queries too.")
    source = " + ".join(part.source for part in parts)
    if len(protocols := sorted({part.protocol for part in parts})) > 1:
        raise InputError(f"{source}: cannot be pooled, as they are scored by different rules ({some(protocols)}).")
    rows = [query for part in parts for query in part.queries]
    if lists := [file for file in files if isinstance(file, VideoList)]:
        rows = _listed(rows, lists, source)
    if not rows:
        raise InputError(f"{source}: holds no queries.")
    numbered = Counter() if numbered is None else numbered
    seconds = {video: value for file in files if isinstance(file, Durations) for video, value in file.seconds.items()}
    for query in rows:
        query.duration = query.duration or seconds.get(query.video, 0.0)
        if not query.id:
            query.id = f"{query.video}#{numbered[query.video]}"
            numbered[query.video] += 1
    return _finite(Queries(rows, protocols[0], source))


def _listed(rows: list[Query], lists: list[VideoList], source: str) -> list[Query]:
    by_video = defaultdict(list)
    for query in rows:
        by_video[query.video].append(query)
    for videos, name in lists:
        if missing := [video for video in videos if video not in by_video]:
            raise InputError(f"{name}: lists {len(missing):,} videos that {source} lacks: {some(missing)}.")
    return [query for video in dict.fromkeys(v for each in lists for v in each.videos) for query in by_video[video]]


def _finite(queries: Queries) -> Queries:
    bad = ~np.isfinite(queries.duration)
    bad[owners(queries.window_offsets)[~np.isfinite(queries.windows).all(axis=1)]] = True
    if bad.any():
        ids = some(queries.ids[row] for row in np.flatnonzero(bad))
        raise InputError(f"{queries.source}: these queries have a time that is NaN or infinite: {ids}.")
    return queries
