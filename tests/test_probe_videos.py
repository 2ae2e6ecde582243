"""Probes of video files. Each source frame shows its video and its number in binary, and its sound rises in pitch."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from tests.conftest import invoked, run, write, write_lines

BITS, SIDE, SECONDS, SOUND_RATE = 12, 16, 8, 16000
# A name, its frames a second, its codec, and how it is stored.
SOURCES = {
    "plain.mp4": (Fraction(30000, 1001), "libx264", {"sound": True}),
    "old.avi": (Fraction(10), "mpeg4", {}),
    "uneven.mkv": (Fraction(25), "libx264", {"dropped": True}),
    "phone.mov": (Fraction(24), "libx264", {"rotation": 90}),
}


def write_source(name, code, rate, codec, sound=False, dropped=False, rotation=0):
    """Returns the time of each frame by the number that it shows."""
    times = {code + i: float(i / rate) for i in range(round(SECONDS * rate)) if not (dropped and i % 7 == 3)}
    with av.open(f"videos/{name}", "w") as container:
        stream = container.add_stream(codec, rate)
        audio = container.add_stream("aac", SOUND_RATE, layout="mono") if sound else None
        encoder = stream.codec_context
        encoder.width, encoder.height = (SIDE, BITS * SIDE) if rotation else (BITS * SIDE, SIDE)
        if rotation:
            stream.set_display_rotation(rotation)
        for number in times:
            bits = (255 * (number >> np.arange(BITS) & 1)).astype(np.uint8)
            image = np.rot90(np.tile(bits.repeat(SIDE), (SIDE, 1)), -rotation // 90)
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "gray")
            frame.pts, frame.time_base = number - code, 1 / rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
        if audio:
            time = np.arange(SECONDS * SOUND_RATE) / SOUND_RATE  # the pitch at time t is 500 (1 + t) Hz
            wave = 0.5 * np.sin(2 * np.pi * 500 * (time + time**2 / 2))
            frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
            frame.sample_rate, frame.pts, frame.time_base = SOUND_RATE, 0, Fraction(1, SOUND_RATE)
            container.mux(audio.encode(frame) + audio.encode())
    return times


def source_time(pieces, time):
    for piece in pieces:
        if time < piece["end"] - piece["start"]:
            return piece["video"], piece["start"] + time
        time -= piece["end"] - piece["start"]
    return None, None


@pytest.fixture
def made():
    Path("videos").mkdir()
    times = {
        Path(name).stem: write_source(name, 512 * number, rate, codec, **stored)
        for number, (name, (rate, codec, stored)) in enumerate(SOURCES.items())
    }
    rows = [
        {"desc_id": i, "desc": "a", "vid_name": video, "duration": SECONDS, "ts": [2.37, 4.11]}
        for i, video in enumerate([*times, "broken"])
    ]
    write("videos/broken.mp4", "not a video")
    command = ["probe", "make", "--annotations", write_lines("labels.jsonl", rows), "--video=videos", "-o", "p"]
    command += ["--kind=move", "--kind=pad", "--kind=swap", "--pad-seconds=9.3"]
    result = invoked(*command)
    assert not result.exit_code and "broken.mp4" in result.stderr and "1 left out" in result.stderr
    pieces = {line["video"]: line["pieces"] for line in map(json.loads, Path("p/edits.jsonl").read_text().splitlines())}
    return command, times, pieces


def test_frames_are_the_sources_frames_at_the_times_of_the_edits(made):
    command, times, pieces = made
    files = sorted(Path("p/video").iterdir())
    assert len(files) == 4 * 7 and {path.suffix for path in files} == {".mp4", ".mkv", ".mov"}
    for path in files:
        with av.open(path) as container:
            one_frame = float(1 / container.streams.video[0].guessed_rate)
            frames = [(frame.time, frame.to_ndarray(format="gray")) for frame in container.decode(video=0)]
        assert abs(len(frames) * one_frame - sum(p["end"] - p["start"] for p in pieces[path.stem])) <= one_frame
        for time, image in frames:
            number = int((image[SIDE // 2, SIDE // 2 :: SIDE] > 127) @ (1 << np.arange(BITS)))
            on_screen = set()
            for moment in np.linspace(max(time - one_frame, 0), time + one_frame, 9):
                video, at = source_time(pieces[path.stem], moment)
                if video:
                    on_screen.add(max(each for each, shown in times[video].items() if shown <= at + 1e-6))
            assert number in on_screen, (path, time)

    # Only the video whose file is missing is written again.
    before = {path: path.stat().st_mtime_ns for path in files}
    files[0].unlink()
    run(*command)
    assert sum(path.stat().st_mtime_ns != before[path] for path in files) == 7


def test_labels_without_durations_take_those_of_the_video_files():
    Path("videos").mkdir()
    write_source("plain.mp4", 0, Fraction(10), "libx264")
    run("probe", "make", "--annotations", write("sta.txt", "plain 2 4##a door opens\n"), "--video=videos", "-o", "p")
    moved = [json.loads(line) for line in Path("p/queries.jsonl").read_text().splitlines()]
    assert {query["duration"] for query in moved} == {SECONDS}
    assert sorted(query["ts"][0] for query in moved) == [0, 1.5, 3, 4.5, 6]


def test_the_sound_moves_with_the_picture(made):
    _, _, pieces = made
    checked = 0
    for path in Path("p/video").iterdir():
        with av.open(path) as container:
            if not container.streams.audio:
                continue
            rate = container.streams.audio[0].codec_context.rate
            samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
        for time in np.arange(0.33, len(samples) / rate - 0.2, 1.0):
            (video, at), (_, later) = (source_time(pieces[path.stem], time + step) for step in (0, 0.05))
            window = samples[round(time * rate) :][: rate // 20]
            if video != "plain":
                assert np.abs(window).max() < 0.01
            elif later > at and at > 0.1:
                pitch = np.abs(np.fft.rfft(window, rate)).argmax()
                assert pitch / 500 - 1 == pytest.approx(at + 0.025, abs=1 / 30)
                checked += 1
    assert checked > 30
