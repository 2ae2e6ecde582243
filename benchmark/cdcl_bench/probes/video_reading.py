"""Read the pictures and the sound of a video file on an even grid of times. This needs PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import av
import numpy as np

from cdcl_bench.errors import InputError

SAMPLE_RATE = 44100
SAMPLE_BYTES = 4  # two channels of 16 bits
MOST_FRAMES_A_SECOND = 240
ROUNDING = 0.002  # seconds by which a frame's stored time may be late


class VideoFormat(NamedTuple):
    """The size is that of the upright picture in square pixels, rounded to the even numbers that H.264 needs."""

    width: int
    height: int
    rate: Fraction
    has_sound: bool


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Only the file itself is opened, whatever its name or content refers to."""
    try:
        with av.open(f"file:{path}", options={"protocol_whitelist": "file"}) as container:
            if not container.streams.video:
                raise InputError(f"{path}: has no video stream.")
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot be decoded: {error.strerror}.") from None


def seconds_of(path: Path) -> float:
    with opened(path) as container:
        stream = container.streams.video[0]
        if stream.duration:
            return float(stream.duration * stream.time_base)
        if container.duration:
            return float(container.duration / av.time_base)
        return float(sum(packet.size > 0 for packet in container.demux(stream)) / _rate(stream))


def format_of(path: Path) -> VideoFormat:
    with opened(path) as container:
        stream = container.streams.video[0]
        _, frame = next(_timed_frames(container, path))
        width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
        if _quarter_turns(frame) % 2:
            width, height = height, width
        return VideoFormat(2 * round(width / 2), 2 * round(height / 2), _rate(stream), bool(container.streams.audio))


def frames_at(path: Path, numbers: Iterable[int], target: VideoFormat) -> Iterator[Any]:
    """The picture on screen at each of these rising frame numbers of `target`, in its size. The last one is held."""
    with opened(path) as container:
        frames = _timed_frames(container, path)
        shown, coming = next(frames), next(frames, None)
        for number in numbers:
            time = float(number / target.rate)
            while coming is not None and coming[0] <= time + ROUNDING:
                shown, coming = coming, next(frames, None)
            if coming is None and shown[0] < 0.9 * min(time, _stated_seconds(container)) - 2:
                raise InputError(f"{path}: is cut off after {shown[0]:.0f} s. Copy it again, or remove it.")
            yield _upright(shown[1], target)


def copy_sound(path: Path, seconds: float, output: BinaryIO) -> None:
    """Write the first seconds of the sound as 16-bit stereo samples, beginning at the time of the first picture."""
    with opened(path) as container:
        if not container.streams.audio:
            return
        picture, sound = container.streams.video[0], container.streams.audio[0]
        origin = float((picture.start_time or 0) * picture.time_base)
        resampler = av.AudioResampler("s16", "stereo", SAMPLE_RATE)
        position: int | None = None
        for frame in container.decode(sound):
            if position is None:
                position = round(((frame.time or 0) - origin) * SAMPLE_RATE)
            for resampled in resampler.resample(frame):
                output.seek(max(position, 0) * SAMPLE_BYTES)
                output.write(resampled.to_ndarray().tobytes()[max(-position, 0) * SAMPLE_BYTES :])
                position += resampled.samples
            if position > seconds * SAMPLE_RATE:
                break


def _rate(stream: Any) -> Fraction:
    rate = Fraction(stream.average_rate or stream.guessed_rate or 25)
    return min(rate.limit_denominator(1001), Fraction(MOST_FRAMES_A_SECOND))


def _stated_seconds(container: Any) -> float:
    return float((container.duration or 0) / av.time_base)


def _timed_frames(container: Any, path: Path) -> Iterator[tuple[float, Any]]:
    """Each frame with its seconds since the first. AVI and raw streams store none, so there they are counted."""
    stream = container.streams.video[0]
    counted, first_time = container.format.name == "avi", None
    for number, frame in enumerate(container.decode(stream)):
        time = float(number / _rate(stream)) if counted or frame.time is None else frame.time
        if first_time is None:
            first_time = time
        yield time - first_time, frame
    if first_time is None:
        raise InputError(f"{path}: has no frames.")


def _quarter_turns(frame: Any) -> int:
    return round(float(frame.rotation) / 90) % 4


def _upright(frame: Any, target: VideoFormat) -> Any:
    if _quarter_turns(frame):
        pixels = np.rot90(frame.to_ndarray(format="rgb24"), _quarter_turns(frame))
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
    return frame.reformat(target.width, target.height, "yuv420p", dst_color_range="MPEG")
