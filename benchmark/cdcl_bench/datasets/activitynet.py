"""A map from each video to parallel `timestamps` and `sentences`: ActivityNet Captions, the CD splits and TACoS."""

import msgspec

from cdcl_bench.datasets.columns import Columns, Rows, Span
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import Content
from cdcl_bench.files.json_text import decode_map, is_map_of_objects


class _Video(msgspec.Struct, gc=False):
    timestamps: list[Span]
    sentences: list[str]
    duration: float = 0.0
    video_duration: float = 0.0
    fps: float = 0.0
    num_frames: float = 0.0


def recognises(content: Content) -> bool:
    return is_map_of_objects(content) and b'"timestamps"' in content.head


def read(content: Content) -> Rows:
    texts: list[str] = []
    videos: list[str] = []
    durations: list[float] = []
    windows: list[tuple[Span]] = []
    for name, video in decode_map(content, _Video).items():
        count = len(video.sentences)
        if len(video.timestamps) != count:
            raise InputError(f"{content.name}, {name}: has {len(video.timestamps)} timestamps and {count} sentences.")
        duration, rate = video.duration or video.video_duration, 1.0
        if not duration and video.fps > 0:  # TACoS counts frames
            duration, rate, name = video.num_frames / video.fps, video.fps, name.removesuffix(".avi")
        texts += [text.strip() for text in video.sentences]
        videos += [name] * count
        durations += [duration] * count
        windows += [((start / rate, end / rate),) for start, end in video.timestamps]
    return Rows(Columns.of(texts, videos, durations=durations, windows=windows), "plain", content.name)
