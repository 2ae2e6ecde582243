"""Recognise annotation files by their content, and make one table of queries from them."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from cdcl_bench.datasets import (
    activitynet,
    charades,
    companions,
    didemo,
    json_records,
    lsmdc,
    msrvtt,
    msvd,
    plain,
    qvhighlights,
    tvr,
)
from cdcl_bench.datasets.column_names import fields_of
from cdcl_bench.datasets.companions import Durations, VideoList
from cdcl_bench.datasets.pooling import File, assemble
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import Content, PathLike, read_content
from cdcl_bench.files.csv_table import find_header

if TYPE_CHECKING:
    import pandas as pd

Paths = PathLike | Sequence[PathLike]
type Annotations = Paths | Queries | pd.DataFrame

# Each module has `recognises(content)` and `read(content)`. The first to recognise a file reads it.
LAYOUTS = {
    "TVR": tvr,
    "QVHighlights": qvhighlights,
    "DiDeMo": didemo,
    "JSON records with the columns of the CSV": json_records,
    "ActivityNet or TACoS": activitynet,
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
    if not (files := _files(annotations)):
        raise InputError("No annotation file was given.")
    return assemble(files)


def optional_annotations(annotations: Annotations) -> Queries | None:
    return None if isinstance(annotations, Sequence) and not annotations else read_annotations(annotations)


def labels_or_durations(annotations: Annotations | Durations) -> Queries | Durations | None:
    """Durations are enough for a log that holds its own true spans."""
    if isinstance(annotations, Queries | Durations):
        return annotations
    files = _files(annotations)
    durations = [file for file in files if isinstance(file, Durations)]
    if len(durations) < len(files):
        return assemble(files)
    seconds = {video: value for file in durations for video, value in file.seconds.items()}
    return Durations(seconds, durations[0].source) if durations else None


def _files(annotations: "Paths | pd.DataFrame") -> list[File]:
    if isinstance(annotations, str | os.PathLike | Sequence):
        return [read_file(path) for path in path_list(annotations)]
    return [plain.from_frame(annotations)]


def read_video_ids(path: PathLike) -> list[str]:
    """The videos that a list, a file of durations or an annotation file names."""
    file = read_file(path)
    if isinstance(file, Durations):
        return list(file.seconds)
    return file.videos if isinstance(file, VideoList) else assemble([file]).videos


def read_file(path: PathLike) -> File:
    return parse(read_content(path))


def parse(content: Content) -> File:
    for layout in LAYOUTS.values():
        if layout.recognises(content):
            file: File = layout.read(content)
            return file
    content.refuse_foreign()
    if content.head.startswith((b"```", b"//", b"#")):
        raise InputError(f"{content.name}: begins with a comment or a code fence. Remove it, and keep only the data.")
    if keys := json_records.first_keys(content):
        raise InputError(
            f"{content.name}: is JSON in no known layout of annotations: its first record has {some(keys, 10)}. "
            "Give each record a video_id, and a query or start and end."
        )
    if header := find_header(content, lambda names: {"start", "end"} <= fields_of(names).keys()):
        raise InputError(
            f"{content.name}: is no table of labels. That needs the column video_id, and a sentence if it has a score; "
            f"it has {some(header.names, 10)}."
        )
    raise InputError(f"{content.name}: is not an annotation file in a known layout ({'; '.join(LAYOUTS)}).")
