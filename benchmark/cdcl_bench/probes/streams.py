"""The clip features or video files that a probe edits: which videos they cover, at what clip length, and their cuts."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.pooling import with_durations
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.units import duration_advice
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.feature_files import Copier, FeatureFiles, Size
from cdcl_bench.features.folders import VIDEO_SUFFIXES, files_by_id
from cdcl_bench.features.keys import ById
from cdcl_bench.features.layouts import open_files
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.store import Item, Store
from cdcl_bench.files.content import PathLike
from cdcl_bench.findings import counted
from cdcl_bench.probes.edits import Edit, Piece
from cdcl_bench.probes.planning import SLACK, clips_in
from cdcl_bench.probes.probe import FINEST_CLIP

log = logging.getLogger(__name__)
type Source = PathLike | Store | Mapping[str, ArrayLike]
USUAL_CLIP_SECONDS = (0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 5.0)
SPARE_CLIPS, SPARE_SECONDS = 3, 2.0  # an input may differ from its labelled duration by the larger of these


class InMemory(FeatureFiles):
    """Arrays by id, for a probe that is never written."""

    def __init__(self, name: str, arrays: Mapping[str, ArrayLike]) -> None:
        self.arrays, self.paths = arrays, []
        self.keys_as_given = {str(key): key for key in arrays}
        super().__init__(name, self.keys_as_given, Origin())

    def read_stored(self, names: Iterable[str]) -> Iterator[Item]:
        return (Item(name, np.asarray(self.arrays[self.keys_as_given[name]])) for name in names)

    def sizes(self, keys: Iterable[str]) -> Iterator[Size]:
        return (Size.of(rows.shape, rows.itemsize) for rows in (self.read(key).rows for key in keys))

    def write_like(self, folder: Path, keys: list[str], copies: Copier) -> str:
        raise TypeError("Arrays in memory have no layout.")


def open_arrays(source: Source) -> FeatureFiles:
    return InMemory("the arrays in memory", source) if isinstance(source, Mapping) else open_files(source)


class ArrayStream:
    """Features with one row a clip. A stream of subtitles may end early, as nothing more is said."""

    def __init__(self, files: FeatureFiles, videos: list[str], is_subtitles: bool = False) -> None:
        self.files, self.name, self.paths, self.is_subtitles = files, files.name, files.paths, is_subtitles
        if files.origin.max_frames:
            raise InputError(f"{self.name}: holds a few chosen frames of each video, and not a row for every clip.")
        present = [video for video in videos if video in files.stored_names]
        if not present:
            files.require(videos, "videos")
        self.sizes = dict(zip(present, files.sizes(present), strict=True))
        self._read = lru_cache(2)(files.read)  # the query's video, and the one that pads it

    def clips(self, clip_seconds: float) -> dict[str, int]:
        return {video: size.rows for video, size in self.sizes.items()}

    def bytes_of(self, edit: Edit, clip_seconds: float) -> int:
        return edit.clips * self.sizes[edit.pieces[0].video].row_bytes

    def cut(self, edit: Edit) -> Floats:
        parts = [self._rows_of(piece) for piece in edit.pieces]
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"{self.name}: these videos differ in width: {some(p.video for p in edit.pieces)}.")
        return np.concatenate(parts)

    def _rows_of(self, piece: Piece) -> Floats:
        rows = np.atleast_2d(self._read(piece.video).rows)
        if len(rows) < piece.stop:
            lacking = [(0, piece.stop - len(rows))] + [(0, 0)] * (rows.ndim - 1)
            rows = np.pad(rows, lacking, "constant" if self.is_subtitles else "edge")
        return rows[piece.first : piece.stop]


class VideoStream:
    """Video files. `seconds` is the length of each that can be read."""

    is_subtitles = False

    def __init__(self, folder: Path, videos: list[str]) -> None:
        if not find_spec("av"):
            raise InputError(f"{folder}: editing video files needs PyAV. Run pip install av.")
        from cdcl_bench.probes.video_reading import seconds_of

        self.name, self.files = str(folder), ById(files_by_id(folder, VIDEO_SUFFIXES))
        self.paths = [self.files[video] for video in videos if video in self.files]
        if not self.paths:
            raise InputError(f"{folder}: has no file for any of the videos, such as {some(videos, 2)}.")
        self.seconds = {}
        for video in filter(self.files.__contains__, videos):
            try:
                self.seconds[video] = seconds_of(self.files[video])
            except InputError as error:
                log.warning("%s", error)

    def clips(self, clip_seconds: float) -> dict[str, int]:
        return {video: math.floor(seconds / clip_seconds + SLACK) for video, seconds in self.seconds.items()}

    def bytes_of(self, edit: Edit, clip_seconds: float) -> int:
        """An estimate: fast encoding at high quality takes up to about twice the bit rate of the source."""
        video = edit.pieces[-1].video
        return round(2 * self.files[video].stat().st_size * edit.clips * clip_seconds / self.seconds[video])


Stream = ArrayStream | VideoStream


def open_streams(video: Source | Sequence[Source], subtitles: Source | None, labels: Queries) -> list[Stream]:
    """The streams of `video` in order, and then that of `subtitles`."""
    videos = sorted(labels.videos)
    streams: list[Stream] = []
    for source in _each(video):
        if isinstance(source, str | os.PathLike) and _holds_video_files(Path(source)):
            streams.append(VideoStream(Path(source), videos))
        else:
            streams.append(ArrayStream(open_arrays(source), videos))
    if subtitles is not None:
        streams.append(ArrayStream(open_arrays(subtitles), videos, is_subtitles=True))
    return streams


def with_durations_of_files(labels: Queries, video: Source | Sequence[Source]) -> Queries:
    """Where the labels give no duration, as Charades-STA's do not, a video file supplies it."""
    untimed = sorted(name for name, seconds in labels.video_durations.items() if name and not seconds)
    for source in _each(video):
        if untimed and isinstance(source, str | os.PathLike) and _holds_video_files(Path(source)):
            return with_durations(labels, VideoStream(Path(source), untimed).seconds)
    return labels


def _each(sources: Source | Sequence[Source]) -> Sequence[Source]:
    return [sources] if isinstance(sources, str) or not isinstance(sources, Sequence) else sources


def _holds_video_files(folder: Path) -> bool:
    for _, _, names in os.walk(folder, followlinks=True):
        suffixes = {os.path.splitext(name)[1].lower() for name in names}  # noqa: PTH122, as Path is slow for thousands
        if suffixes & {".npy", ".npz"}:
            return False
        if suffixes & set(VIDEO_SUFFIXES):
            return True
    return False


def clip_length(streams: list[Stream], durations: dict[str, float], given: float | None) -> float:
    """The clip length that the user gives, that the features record, or that alone fits their numbers of rows."""
    arrays = [stream for stream in streams if isinstance(stream, ArrayStream)]
    for stream in arrays:
        _refuse_fixed_length(stream, durations)
    chosen = given
    for stream in arrays:
        recorded = stream.files.origin.clip_seconds
        if chosen is not None and recorded and not math.isclose(chosen, recorded, rel_tol=0.01):
            raise InputError(f"{stream.name}: has a row for every {recorded:g} s, not for every {chosen:g} s.")
        chosen = recorded if chosen is None else chosen
    if chosen is not None:
        return chosen
    if not arrays:
        return FINEST_CLIP
    lead = arrays[0]
    rows, seconds = np.transpose([(size.rows, durations[video]) for video, size in lead.sizes.items()])
    fitting = [each for each in USUAL_CLIP_SECONDS if np.mean(np.abs(rows - seconds / each) <= 1) >= 0.8]
    if len(fitting) != 1:
        raise InputError(f"{lead.name}: does not record its clip length. {_clip_hint(lead, durations)}")
    log.info("%s has a row for every %g s of the labelled durations, so that is the clip length.", lead.name, *fitting)
    return fitting[0]


def _refuse_fixed_length(stream: ArrayStream, durations: dict[str, float]) -> None:
    """Some clip length would fit the videos of the most common duration, but only by accident."""
    counts = {size.rows for size in stream.sizes.values()}
    if len(counts) > 1:
        return
    rows = max(*counts, 1)
    short, long = np.quantile([durations[video] for video in stream.sizes], [0.1, 0.9], method="nearest")
    spare_seconds = max(SPARE_SECONDS, long * min(SPARE_CLIPS / rows, 0.1))
    if long - short <= spare_seconds:
        return
    cause = "pooled, or have a batch axis before their clips" if rows == 1 else "resampled or padded"
    raise InputError(
        f"{stream.name}: has {counted(rows, 'row', 'rows')} for every video, whether it lasts {short:.0f} s or "
        f"{long:.0f} s. The features are {cause}. Pass them with a row for each clip."
    )


def _clip_hint(stream: ArrayStream, durations: dict[str, float]) -> str:
    """The last row of a video covers half a clip on average."""
    likely = np.median([durations[video] / max(size.rows - 0.5, 1) for video, size in stream.sizes.items()])
    return (
        f"It has a row for roughly every {likely:.2g} s. Give --clip-seconds the exact length, which is the frames "
        "between two rows divided by the frame rate. Features that were resampled cannot be probed."
    )


def survey(
    streams: list[Stream], durations: dict[str, float], clip_seconds: float
) -> tuple[dict[str, int], dict[str, str]]:
    """The clips of each video whose input ends a little early, and why each unusable video is so."""
    due = {video: clips_in(seconds, clip_seconds) for video, seconds in sorted(durations.items())}
    spare = max(SPARE_CLIPS, SPARE_SECONDS / clip_seconds)
    clips, unusable = dict(due), {}
    for stream in streams:
        present = stream.clips(clip_seconds)
        misfits = {video for video, count in present.items() if abs(count - due[video]) > spare}
        if len(misfits) > len(present) / 2:
            if isinstance(stream, ArrayStream) and stream.files.origin.kind != "videos":
                hint = _clip_hint(stream, durations)
            else:
                hint = duration_advice([due[video] for video in present], [max(n, 1) for n in present.values()])
            raise InputError(f"{stream.name}: most videos do not last as long as their labels say. {hint}")
        for video in due:
            if not present.get(video):
                unusable[video] = "an input lacks the video"
            elif video in misfits and not (stream.is_subtitles and present[video] < due[video]):
                unusable[video] = "an input does not last as long as the labels say"
            elif not stream.is_subtitles:
                clips[video] = min(clips[video], present[video])
    return {video: count for video, count in clips.items() if count < due[video]}, dict(sorted(unusable.items()))
