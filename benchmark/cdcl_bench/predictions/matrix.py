"""A matrix of similarities, texts by videos: .npy in the order of the annotations, or .npz with ids."""

import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries, as_id
from cdcl_bench.errors import InputError, check_format, repeats, some
from cdcl_bench.files.content import Bytes, Content
from cdcl_bench.predictions.provenance import Provenance
from cdcl_bench.predictions.ranking import FORMAT_VERSION, Predictions, Ranking, concatenated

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

    def __post_init__(self) -> None:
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

    def labelled(self, queries: Queries, warn: Callable[[str], None]) -> "Similarities":
        """The matrix the right way round, with its own ids or else those of the queries."""
        ids, videos, matrix = self.query_ids or queries.ids, self.video_ids or queries.videos, self.matrix
        if matrix.shape != (len(ids), len(videos)):
            if matrix.shape != (len(videos), len(ids)):
                due = "its ids name" if self.query_ids else f"{queries.source} has"
                raise InputError(
                    f"{self.source}: has {len(matrix):,} rows and {matrix.shape[1]:,} columns, "
                    f"but {due} {len(ids):,} texts and {len(videos):,} videos."
                )
            warn(f"{self.source}: is videos by texts, and was turned to be texts by videos.")
            matrix = matrix.T
        return Similarities(matrix, ids, videos, self.source)

    def ranked(self, depth: int | None = None) -> Predictions:
        """The first `depth` videos of each text and texts of each video, or all."""
        if self.query_ids is None or self.video_ids is None:
            raise InputError(f"{self.source}: has no ids to list. Pass the annotations whose order it follows.")
        if not np.isfinite(self.matrix).all():
            raise InputError(
                f"{self.source}, row {np.argwhere(~np.isfinite(self.matrix))[0, 0]} (from 0): is not finite."
            )
        check_listable(len(self.query_ids), len(self.video_ids), depth)
        tasks = {
            "T2V": concatenated(_lists(self.query_ids, self.matrix, depth)),
            "V2T": concatenated(_lists(self.video_ids, self.matrix.T, depth)),
        }
        return Predictions(self.video_ids, tasks, self.source, self.query_ids)


def check_listable(texts: int, videos: int, depth: int | None) -> None:
    rows = texts * min(videos, depth or videos) + videos * min(texts, depth or texts)
    if rows > MAX_LISTED:
        raise InputError(
            f"Ranked lists of {texts:,} texts and {videos:,} videos have {rows:,} rows; the limit is {MAX_LISTED:,}. "
            "Write the matrix as .npz, or keep fewer with --depth."
        )


def _lists(ids: list[str], matrix: Floats, depth: int | None) -> Iterator[Ranking]:
    """Of a block of rows at a time. Of equal scores, the earlier column comes first."""
    count, step = min(matrix.shape[1], depth or matrix.shape[1]), max(1, BLOCK_VALUES // matrix.shape[1])
    for first in range(0, len(matrix), step):
        scores = np.ascontiguousarray(matrix[first : first + step])
        cost = -scores.astype(float)
        edge = np.partition(cost, count - 1, axis=1)[:, count - 1, None]
        above, level = cost < edge, cost == edge
        kept = above | (level & (level.cumsum(axis=1, dtype=np.int32) <= count - above.sum(axis=1, keepdims=True)))
        columns = kept.nonzero()[1].reshape(-1, count).astype(np.int32)
        order = np.take_along_axis(columns, cost[kept].reshape(-1, count).argsort(axis=1, kind="stable"), axis=1)
        listed = np.take_along_axis(scores, order, axis=1).ravel()
        yield Ranking(ids[first : first + step], np.arange(len(order) + 1) * count, order.ravel(), score=listed)


def recognises(content: Content) -> bool:
    return content.data[:6] == npy.MAGIC_PREFIX or content.data[:4] == b"PK\x03\x04"


def read(content: Content, depth: int | None, scores: bool) -> Similarities:
    if content.data[:2] != b"PK":
        return Similarities(_array(content.data, content.name), source=content.name)
    try:
        with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
            arrays = {name[:-4]: _array(archive.read(name), f"{content.name} ({name})") for name in archive.namelist()}
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{content.name}: is cut off or damaged ({error}).") from None
    check_format(content.name, arrays.pop("format_version", np.ones(1, int)).ravel()[0], FORMAT_VERSION)
    query_ids, video_ids = (_ids(arrays.pop(key)) if key in arrays else None for key in ("query_ids", "video_ids"))
    if len(arrays) != 1 and not ("similarity" in arrays and query_ids):
        raise InputError(f"{content.name}: must hold similarity, query_ids and video_ids, not {some(arrays)}.")
    return Similarities(arrays.get("similarity", next(iter(arrays.values()))), query_ids, video_ids, content.name)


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
    except (ValueError, OverflowError):
        raise InputError(f"{name}: is cut off, or is not a NumPy array.") from None
    raise InputError(f"{name}: holds pickled objects, which are never read. Save ids with np.array(ids, dtype=str).")


def write(given: Similarities, file: IO[bytes]) -> None:
    ids: dict[str, Any] = {"query_ids": given.query_ids, "video_ids": given.video_ids} if given.query_ids else {}
    np.savez(file, format_version=FORMAT_VERSION, similarity=given.matrix, **ids)
