"""Frames from video files, by their time stamps, decoding no more than they need."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from cdcl_baselines.features.pictures import Pixels, Shape, picture
from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.errors import InputError

__all__ = ["Pixels", "Shape", "evenly", "read_frames"]
MAX_HOURS = 24
HELD = 240  # frames that wait to be encoded together


def evenly(count: int, most: int | None) -> Ints:
    """CLIP4Clip's choice of at most `most` of `count` items, from the first to the last."""
    return np.arange(count) if most is None or count <= most else np.arange(most) * (count - 1) // max(1, most - 1)


@dataclass(frozen=True)
class _Timeline:
    """The packets of a stream, in the order of the file. AVI and raw streams have no `exact` display times."""

    stamps: Ints
    keyframes: NDArray[np.bool_]
    exact: bool
    tick: float
    seconds: float

    def shown_at(self, times: Floats) -> Ints:
        """The display index of the frame on screen at each time. Stamps are rounded, hence the two milliseconds."""
        ordered = np.sort(self.stamps)
        return np.searchsorted((ordered - ordered[0]) * self.tick, times + 0.002, "right") - 1

    def needed(self, wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Each wanted packet, and those before it back to a keyframe that is not displayed after it."""
        keys, packets = np.flatnonzero(self.keyframes), np.flatnonzero(wanted)
        in_time = np.searchsorted(np.maximum.accumulate(self.stamps[keys]), self.stamps[packets], "right")
        firsts = np.append(0, keys)[np.minimum(np.searchsorted(keys, packets, "right"), in_time)]
        needed = np.zeros(len(wanted), bool)
        for first, packet in zip(firsts, packets, strict=True):
            needed[first : packet + 1] = True
        return needed


def read_frames(
    path: Path, shape: Shape, every: float = 1.0, most: int | None = None, encode: Callable[[Pixels], Any] = np.asarray
) -> tuple[NDArray[Any], float]:
    """(frames, height, width, 3) upright RGB frames at 0, `every`, ... seconds, and the video's duration.

    With `encode`, frames are replaced by its rows as they come, so a long video is never held whole.
    """
    try:
        timeline = _timeline(path)
        count = max(1, math.ceil(timeline.seconds / every - 0.01))
        shown = timeline.shown_at(evenly(count, most) * every).tolist()
        wanted = set(shown)
        quick = _decode_needed(path, timeline, wanted, shape) if timeline.exact else iter(())
        found, parts = _encoded(quick, encode)
        if len(found) < len(wanted):
            found, parts = _encoded(_decode_all(path, wanted, shape), encode)
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: cannot be decoded: {error.strerror}.") from None
    # Many sound files list a few more packets than they have frames, so the last frame stands in for those.
    reaches_end = bool(found) and max(found) >= len(timeline.stamps) - 4
    if not found or (len(wanted) - len(found) > 1 and not reaches_end):
        raise InputError(f"{path}: is damaged: {len(found)} of the {len(wanted)} frames needed can be decoded.")
    last = found[max(found)]
    return np.concatenate(parts)[[found.get(index, last) for index in shown]], timeline.seconds


def _encoded(frames: Iterator[tuple[int, Pixels]], encode: Callable[[Pixels], Any]) -> tuple[dict[int, int], list[Any]]:
    """The row of each frame, and the rows in parts. An array kept for each frame would fragment the heap."""
    indices, parts = [], []
    while held := dict(islice(frames, HELD)):
        indices += list(held)
        parts.append(encode(np.stack(list(held.values()))))
    return {index: row for row, index in enumerate(indices)}, parts


def _open(path: Path) -> Any:
    """Only the file itself is opened, whatever its name or content refers to."""
    container = av.open(f"file:{path}", options={"protocol_whitelist": "file"})
    if not container.streams.video:
        container.close()
        raise InputError(f"{path}: has no video stream.")
    container.streams.video[0].codec_context.thread_count = 1  # files are decoded side by side instead
    return container


def _packets(container: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(container.streams.video[0]) if packet.size)


def _timeline(path: Path) -> _Timeline:
    with _open(path) as container:
        stream = container.streams.video[0]
        packets = [(p.pts, p.dts, p.is_keyframe, p.is_discard) for p in _packets(container)]
        if not packets:
            raise InputError(f"{path}: has no frames.")
        shown, decoded, keyframes, hidden = zip(*packets, strict=True)
        exact = None not in shown and not any(hidden) and container.format.name != "avi"
        tick, rate = float(stream.time_base), float(stream.average_rate or stream.guessed_rate or 25)
        stamps = next((own for own in (shown, decoded) if None not in own), None)
        if stamps is None:
            stamps, tick = tuple(range(len(packets))), 1 / rate
        visible = np.array(stamps)[~np.array(hidden)]
        last = float(np.diff(np.sort(visible)[-2:]).sum() * tick) or 1 / rate
        seconds = float(np.ptp(visible) * tick) + last if len(visible) else 0.0
        stated = (stream.duration or 0) * stream.time_base
    if not 0 < seconds <= MAX_HOURS * 3600:
        raise InputError(f"{path}: lasts {seconds:g} s; the limit is {MAX_HOURS} hours.")
    if stated > 1.1 * seconds + 2 and len(packets) < 0.9 * stated * rate:
        raise InputError(f"{path}: is cut off after {seconds:.0f} of {float(stated):.0f} s.")
    return _Timeline(visible, np.array(keyframes), exact, tick, round(seconds, 6))


def _decode_needed(path: Path, timeline: _Timeline, shown: set[int], shape: Shape) -> Iterator[tuple[int, Pixels]]:
    ordered = np.sort(timeline.stamps)
    index_of = {int(ordered[index]): index for index in shown}
    wanted = np.isin(timeline.stamps, list(index_of))
    needed = np.append(timeline.needed(wanted), False)
    with _open(path) as container:
        decoder = container.streams.video[0].codec_context
        for i, packet in zip(range(np.flatnonzero(wanted)[-1] + 1), _packets(container), strict=False):
            if needed[i]:
                decoder.skip_frame = "DEFAULT" if wanted[i] else "NONREF"
                frames = decoder.decode(packet) + ([] if needed[i + 1] else decoder.decode(None))
                yield from ((index_of[f.pts], picture(f, decoder, shape)) for f in frames if f.pts in index_of)
                if not needed[i + 1]:
                    decoder.flush_buffers()


def _decode_all(path: Path, shown: set[int], shape: Shape) -> Iterator[tuple[int, Pixels]]:
    with _open(path) as container:
        stream = container.streams.video[0]
        for index, frame in zip(range(max(shown) + 1), container.decode(stream), strict=False):
            if index in shown:
                yield index, picture(frame, stream.codec_context, shape)
