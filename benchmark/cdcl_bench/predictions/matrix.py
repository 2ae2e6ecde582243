"""A matrix of similarities, texts by videos: .npy in the order of the annotations, or .npz with ids."""

import io
import math
import zipfile
import zlib
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import IO, Any

import msgspec
import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from cdcl_bench.arrays import Floats, as_array
from cdcl_bench.datasets.ids import as_id
from cdcl_bench.errors import InputError, check_format, repeats, some
from cdcl_bench.files.content import Bytes, Content
from cdcl_bench.files.json_text import decode
from cdcl_bench.findings import Finding
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions, Ranking, concatenated
from cdcl_bench.tasks import T2V, V2T

MAX_LISTED = 50_000_000  # rows; the whole lists of MSVD have 37 million, and take 3.5 GB to write
BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, repr=False)
class Similarities:
    """Ids are given for both rows and columns, or for neither."""

    matrix: Floats
    query_ids: list[str] | None = None
    video_ids: list[str] | None = None
    source: str = "the similarity matrix"
    provenance: Provenance | None = None
    findings: tuple[Finding, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", as_array(self.matrix))
        for name in ("query_ids", "video_ids"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _ids(as_array(getattr(self, name))))
        if self.matrix.ndim != 2 or self.matrix.dtype.kind not in "fiu" or not self.matrix.size:
            found = f"{self.matrix.shape} of {self.matrix.dtype}"
            raise InputError(f"{self.source}: must be a matrix of numbers, texts by videos, not {found}.")
        if (self.query_ids is None) != (self.video_ids is None):
            raise InputError(f"{self.source}: must have both query_ids and video_ids, or neither.")
        for name, ids in (("query_ids", self.query_ids), ("video_ids", self.video_ids)):
            if repeated := repeats(ids or []):
                raise InputError(f"{self.source}: {name} must be unique, but these repeat: {some(repeated)}.")

    def __repr__(self) -> str:
        return f"<{' x '.join(map(str, self.matrix.shape))} similarities from {self.source}>"

    def ids(self) -> tuple[list[str], list[str]]:
        """Of the rows and of the columns."""
        if self.query_ids is None or self.video_ids is None:
            raise InputError(f"{self.source}: has no ids to list. Pass the annotations whose order it follows.")
        if self.matrix.shape != (len(self.query_ids), len(self.video_ids)):
            raise self.shape_error("its ids name", len(self.query_ids), len(self.video_ids))
        return self.query_ids, self.video_ids

    def shape_error(self, whose: str, texts: int, videos: int) -> InputError:
        rows, columns = self.matrix.shape
        return InputError(
            f"{self.source}: has {rows:,} rows and {columns:,} columns, "
            f"but {whose} {texts:,} texts and {videos:,} videos."
        )

    def check_finite(self) -> None:
        if not (np.isfinite(self.matrix.min()) and np.isfinite(self.matrix.max())):
            row, column = np.argwhere(~np.isfinite(self.matrix))[0]
            raise InputError(
                f"{self.source}, row {row}, column {column} (from 0): "
                f"the similarity is {self.matrix[row, column]}, not a finite number."
            )

    def lists_in_blocks(self, depth: int | None = None) -> dict[str, Iterator[Ranking]]:
        """The ranked lists of each task, for a block of rows at a time."""
        query_ids, video_ids = self.ids()
        self.check_finite()
        return {T2V.name: _lists(query_ids, self.matrix, depth), V2T.name: _lists(video_ids, self.matrix.T, depth)}

    def ranked(self, depth: int | None = None) -> Predictions:
        """The first `depth` videos of each text and texts of each video, or all. To score them, see `shortened`."""
        query_ids, video_ids = self.ids()
        check_listable(len(query_ids), len(video_ids), depth)
        tasks = {task: concatenated(blocks) for task, blocks in self.lists_in_blocks(depth).items()}
        return Predictions(video_ids, tasks, self.source, query_ids, self.provenance)


def check_listable(texts: int, videos: int, depth: int | None, whole_v2t: bool = False) -> None:
    videos_listed = min(videos, depth or videos)
    texts_listed = texts if whole_v2t else min(texts, depth or texts)
    rows = texts * videos_listed + videos * texts_listed
    if rows > MAX_LISTED:
        raise InputError(
            f"Ranked lists of {texts:,} texts and {videos:,} videos have {rows:,} rows; the limit is {MAX_LISTED:,}. "
            "Write the matrix as .npz, or keep fewer with --depth and --annotations."
        )


def _lists(ids: list[str], matrix: Floats, depth: int | None) -> Iterator[Ranking]:
    """Of equal scores, the earlier column comes first."""
    length = min(matrix.shape[1], depth or matrix.shape[1])
    step = max(1, BLOCK_VALUES // matrix.shape[1])
    for first in range(0, len(matrix), step):
        scores = np.ascontiguousarray(matrix[first : first + step])
        cost = -scores.astype(float)
        last_cost = np.partition(cost, length - 1, axis=1)[:, length - 1, None]
        is_better, is_tied = cost < last_cost, cost == last_cost
        room_for_tied = length - is_better.sum(axis=1, keepdims=True)
        kept = is_better | (is_tied & (is_tied.cumsum(axis=1, dtype=np.int32) <= room_for_tied))
        columns = kept.nonzero()[1].reshape(-1, length).astype(np.int32)
        order = np.take_along_axis(columns, cost[kept].reshape(-1, length).argsort(axis=1, kind="stable"), axis=1)
        listed = np.take_along_axis(scores, order, axis=1).ravel()
        yield Ranking(ids[first : first + step], np.arange(len(order) + 1) * length, order.ravel(), score=listed)


def recognises(content: Content) -> bool:
    return content.data[:6] == npy.MAGIC_PREFIX or content.data[:4] == b"PK\x03\x04"


def read(content: Content, depth: int | None, scores: Container[str]) -> Similarities:
    if content.data[:2] != b"PK":
        return Similarities(_array(content.data, content.name), source=content.name)
    try:
        with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
            arrays = {name[:-4]: _array(archive.read(name), f"{content.name} ({name})") for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{content.name}: is cut off or damaged ({error}).") from None
    check_format(content.name, arrays.pop("format_version", np.ones(1, int)).ravel()[0], FORMAT_VERSION)
    query_ids, video_ids = (_ids(arrays.pop(key)) if key in arrays else None for key in ("query_ids", "video_ids"))
    provenance = None
    if "provenance" in arrays:
        provenance = decode(Content(content.name, arrays.pop("provenance").tobytes()), Provenance)
    if len(arrays) != 1 and not ("similarity" in arrays and query_ids):
        raise InputError(f"{content.name}: must hold similarity, query_ids and video_ids, not {some(arrays)}.")
    matrix = arrays.get("similarity", next(iter(arrays.values())))
    return Similarities(matrix, query_ids, video_ids, content.name, provenance)


def _ids(array: NDArray[Any]) -> list[str]:
    return [
        as_id(each.decode(errors="replace") if isinstance(each, bytes) else each) for each in array.ravel().tolist()
    ]


def _array(data: Bytes, name: str) -> NDArray[Any]:
    """A view of the bytes, so a header cannot ask for more memory than the file has."""
    head = io.BytesIO(data[: 1 << 16])
    try:
        read_header = npy.read_array_header_1_0 if npy.read_magic(head) == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(head)
        if not dtype.hasobject:
            return np.frombuffer(data, dtype, math.prod(shape), head.tell()).reshape(
                shape, order="F" if by_column else "C"
            )
    except ValueError, OverflowError:
        raise InputError(f"{name}: is cut off, or is not a NumPy array.") from None
    raise InputError(f"{name}: holds pickled objects, which are never read. Save ids with np.array(ids, dtype=str).")


def write(given: Similarities, file: IO[bytes]) -> None:
    arrays: dict[str, Any] = {"format_version": FORMAT_VERSION, "similarity": given.matrix}
    if given.query_ids:
        arrays |= {"query_ids": given.query_ids, "video_ids": given.video_ids}
    if given.provenance:
        arrays["provenance"] = np.frombuffer(msgspec.json.encode(given.provenance), np.uint8)
    np.savez(file, **arrays)
