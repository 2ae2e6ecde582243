"""Write the edits of one source video as video files. This needs PyAV.

All the footage that the edits use is encoded once, into a *reel* that has a keyframe at every cut. Each new file is
then spliced from the reel's packets. That is several times faster than encoding each, and it gives the moment the
very same pixels at every place.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from fractions import Fraction
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import av
import numpy as np

from cdcl_bench.files.atomic import DRAFT_PREFIX, staged
from cdcl_bench.probes.edits import Edit, Piece
from cdcl_bench.probes.video_reading import SAMPLE_BYTES, SAMPLE_RATE, VideoFormat, copy_sound, format_of, frames_at

# Without B-frames, packets come in the order of display, so a run of them that begins at a keyframe stands alone.
ENCODER_OPTIONS = {"preset": "veryfast", "crf": "20", "bf": "0", "forced-idr": "1", "threads": "1"}
Reel = dict[tuple[str, int], int]  # a source video and a frame of it, to the frame of the reel


def write_edits(
    home: str, edits: dict[Path, Edit], sources: Mapping[str, Path], clip_seconds: float, scratch: Path
) -> None:
    """Write each edit to its path, in the size and frame rate of the video `home`."""
    target = format_of(sources[home])
    spliced = {path: _resampled(edit, clip_seconds * target.rate) for path, edit in edits.items()}
    with TemporaryDirectory(prefix=DRAFT_PREFIX, dir=scratch) as folder, ExitStack() as stack:
        reel_path = Path(folder, "reel.mp4")
        reel = _encode_reel(reel_path, [piece for pieces in spliced.values() for piece in pieces], sources, target)
        encoded, sounds = stack.enter_context(av.open(f"file:{reel_path}")), {}
        if target.has_sound:
            for number, (video, clips) in enumerate(_clips_used(edits).items()):
                sounds[video] = stack.enter_context(Path(folder, f"{number}.pcm").open("w+b"))
                copy_sound(sources[video], clips * clip_seconds, sounds[video])
        for path, edit in edits.items():
            with staged(path, ours=True) as draft, av.open(f"file:{draft}", "w", _container_of(path)) as output:
                tracks = [_pictures(output, encoded, reel, spliced[path], target.rate)]
                if sounds:
                    tracks.append(_sound(output, sounds, _resampled(edit, clip_seconds * SAMPLE_RATE)))
                for packet in heapq.merge(*tracks, key=lambda packet: packet.dts * packet.time_base):
                    output.mux(packet)


def _container_of(path: Path) -> str:
    return {".mkv": "matroska", ".mov": "mov"}.get(path.suffix.lower(), "mp4")


def _clips_used(edits: dict[Path, Edit]) -> dict[str, int]:
    used: dict[str, int] = defaultdict(int)
    for edit in edits.values():
        for piece in edit.pieces:
            used[piece.video] = max(used[piece.video], piece.stop)
    return used


def _resampled(edit: Edit, per_clip: float) -> list[Piece]:
    """The pieces counted in frames or in samples. Each is displaced by half of one at most, and errors never add up."""
    pieces, clips_before = [], 0
    for piece in edit.pieces:
        begins, ends = round(clips_before * per_clip), round((clips_before + piece.clips) * per_clip)
        first = max(0, begins + round((piece.first - clips_before) * per_clip))
        if ends > begins:
            pieces.append(Piece(piece.video, first, first + ends - begins))
        clips_before += piece.clips
    return pieces


def _encode_reel(path: Path, pieces: list[Piece], sources: Mapping[str, Path], target: VideoFormat) -> Reel:
    cuts = {(piece.video, piece.first) for piece in pieces}
    needed: dict[str, set[int]] = defaultdict(set)
    for piece in pieces:
        needed[piece.video].update(range(piece.first, piece.stop))
    reel: Reel = {}
    with av.open(f"file:{path}", "w") as output:
        stream: Any = output.add_stream("libx264", target.rate, options=ENCODER_OPTIONS)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = target.width, target.height, "yuv420p"
        position = 0
        for video, frames in needed.items():
            numbers = sorted(frames)
            for number, frame in zip(numbers, frames_at(sources[video], numbers, target), strict=True):
                if position == 0:
                    for name in ("colorspace", "color_primaries", "color_trc"):
                        setattr(encoder, name, getattr(frame, name, 2))
                frame.pts, frame.time_base = position, 1 / target.rate
                frame.pict_type = av.video.frame.PictureType.NONE
                if (video, number) in cuts:
                    frame.pict_type = av.video.frame.PictureType.I
                    reel[video, number] = position
                output.mux(stream.encode(frame))
                position += 1
        output.mux(stream.encode())
    return reel


def _pictures(output: Any, encoded: Any, reel: Reel, pieces: list[Piece], rate: Fraction) -> Iterator[Any]:
    """Add a video stream to `output`, and return its packets."""
    source = encoded.streams.video[0]
    stream = output.add_stream_from_template(source)
    ticks = round(1 / (rate * source.time_base))

    def packets() -> Iterator[Any]:
        position = 0
        for piece in pieces:
            encoded.seek(reel[piece.video, piece.first] * ticks, stream=source)
            for packet in islice(encoded.demux(source), piece.clips):
                packet.stream, packet.duration = stream, ticks
                packet.pts = packet.dts = position * ticks
                position += 1
                yield packet

    return packets()


def _sound(output: Any, sounds: Mapping[str, BinaryIO], pieces: list[Piece]) -> Iterator[Any]:
    """Add an audio stream to `output`, and return its packets. Where a source has no sound, there is silence."""
    stream = output.add_stream("aac", SAMPLE_RATE, layout="stereo", options={"aac_coder": "fast"})

    def packets() -> Iterator[Any]:
        position = 0
        for piece in pieces:
            for first in range(piece.first, piece.stop, SAMPLE_RATE):
                count = min(SAMPLE_RATE, piece.stop - first)
                sounds[piece.video].seek(first * SAMPLE_BYTES)
                data = sounds[piece.video].read(count * SAMPLE_BYTES).ljust(count * SAMPLE_BYTES, b"\0")
                frame = av.AudioFrame.from_ndarray(np.frombuffer(data, np.int16)[None], "s16", "stereo")
                frame.sample_rate, frame.pts, frame.time_base = SAMPLE_RATE, position, Fraction(1, SAMPLE_RATE)
                position += count
                yield from stream.encode(frame)
        yield from stream.encode()

    return packets()
