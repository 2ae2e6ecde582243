"""What `probe make` writes. Each row of the features says which video and clip it is, so every cut can be checked."""

import json
import math
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.features.layouts import open_files
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, write_store
from cdcl_bench.probes import edits
from cdcl_bench.probes.edits import PLACES, Piece
from cdcl_bench.probes.making import make_probe
from cdcl_bench.probes.planning import rebuild_probe
from cdcl_bench.probes.probe import load_probe
from cdcl_bench.probes.streams import ArrayStream
from tests.conftest import invoked, labels, refused, run, write, write_lines

CLIP = 1.5
SOURCE = synthetic_queries(6, per_video=2)
CLIPS = {
    video: np.array([[number, clip, 1] for clip in range(math.ceil(seconds / CLIP))], np.float16)
    for number, (video, seconds) in enumerate(SOURCE.video_durations.items())
}
WORDS = {name: np.full((2, 3), int(name), np.float32) for name in SOURCE.ids}
ALL_KINDS = ["--kind=move", "--kind=pad", "--kind=swap"]


def stored(layout, name, arrays):
    if layout == "store":
        write_store(name, Origin(), dict.fromkeys(arrays, ""), lambda keys: (Item(key, arrays[key]) for key in keys))
    elif layout == "h5":
        name += ".h5"
        with h5py.File(name, "w") as file:
            file.update(arrays)
    else:
        Path(name).mkdir()
        for key, rows in arrays.items():
            if layout == "npy":
                np.save(f"{name}/{key}", rows)
            else:
                np.savez_compressed(f"{name}/{key}", features=rows)
    return name


def loaded(layout, folder, key):
    """As a user's own code would read it."""
    if layout == "store":
        return open_files(folder).store[key]
    if layout == "h5":
        with h5py.File(next(Path(folder).glob("*.h5"))) as file:
            return file[key][()]
    found = np.load(f"{folder}/{key}.{layout}")
    return found if layout == "npy" else found["features"]


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def make():
    return ["probe", "make", "--annotations", write("source.jsonl", tvr.lines(SOURCE))]


@given(st.integers(0, 60), st.integers(1, 60), st.integers(0, 60))
def test_a_move_is_a_rotation_that_keeps_the_moment_whole(before, length, after):
    total, targets = before + length + after, []
    for place in PLACES:
        edit = edits.move(Piece("v", 0, total), Piece("v", before, before + length), place)
        shown = [clip for piece in edit.pieces for clip in range(piece.first, piece.stop)]
        assert shown == np.roll(np.arange(total), edit.shift).tolist()
        targets.append(before + edit.shift)
        assert shown[targets[-1] : targets[-1] + length] == list(range(before, before + length))
        assert abs(targets[-1] - place * (before + after)) <= 0.5
    assert targets[0] + targets[4] == targets[1] + targets[3] == before + after


@pytest.mark.parametrize("layout", ["npy", "npz", "h5", "store"])
def test_labels_and_streams_move_with_the_content(make, layout):
    short_subtitles = {video: rows[:-2] for video, rows in CLIPS.items()}
    inputs = {"video": CLIPS, "subtitles": short_subtitles, "queries": WORDS}
    run(*make, *ALL_KINDS, *(f"--{role}={stored(layout, role, arrays)}" for role, arrays in inputs.items()), "-o", "p")
    rows, pieces = lines("p/queries.jsonl"), {line["video"]: line["pieces"] for line in lines("p/edits.jsonl")}
    assert Counter(row["kind"] for row in rows) == {"move": 60, "pad": 24, "swap": 12}
    sources = {query.id: query for query in SOURCE}
    for row in rows:
        source = sources[str(row["source_id"])]
        (start, end), own = source.windows[0], CLIPS[source.video]
        video, subtitles = (loaded(layout, f"p/{role}", row["vid_name"]) for role in ("video", "subtitles"))
        cut = [CLIPS[p["video"]][round(p["start"] / CLIP) : round(p["end"] / CLIP)] for p in pieces[row["vid_name"]]]
        assert np.array_equal(video, np.concatenate(cut)) and len(video) * CLIP == row["duration"]
        assert video.dtype == (np.float32 if layout == "store" else np.float16)
        said = subtitles.any(axis=1)
        assert np.array_equal(subtitles[said], video[said]) and said.sum() >= len(video) - 4
        assert np.array_equal(loaded(layout, "p/queries", str(row["desc_id"])), WORDS[source.id])
        assert row["desc"] == source.text and row["ts"][1] - row["ts"][0] == pytest.approx(end - start)
        if row["kind"] == "swap":
            assert row["ts"] == [start, end] and len(video) == len(own) and own[0, 0] not in video[:, 0]
            continue
        shift = (row["ts"][0] - start) / CLIP
        assert shift == pytest.approx(round(shift))
        inside = np.arange(int(start / CLIP), math.ceil(end / CLIP))
        assert np.array_equal(video[inside + round(shift)], own[inside])
        if row["kind"] == "pad":
            assert row["pad_seconds"] == round(shift) * CLIP in (10.5, 15) and own[0, 0] != video[0, 0]
        else:
            assert abs(row["ts"][0] - row["place"] * (row["duration"] - (end - start))) <= 2 * CLIP


def test_several_video_streams_and_file_name_patterns_are_kept(make):
    Path("clip").mkdir()
    for video, rows in CLIPS.items():
        times = CLIP * np.arange(len(rows))
        np.savez(f"clip/{video}__ViT__fps.npz", image_embeddings=rows, frame_timestamps=times)
    stored("npz", "words", {f"qid{name}": rows for name, rows in WORDS.items()})
    run(*make, "--video=clip", "--video", stored("h5", "slowfast", CLIPS), "--queries=words", "-o", "p")
    row = lines("p/queries.jsonl")[0]
    clip = np.load(f"p/video/clip/{row['vid_name']}__ViT__fps.npz")
    assert np.array_equal(clip["image_embeddings"], loaded("h5", "p/video/slowfast", row["vid_name"]))
    assert np.array_equal(clip["frame_timestamps"], CLIP * np.arange(row["duration"] / CLIP))
    assert Path(f"p/queries/qid{row['desc_id']}.npz").exists()


def test_queries_that_cannot_move_are_counted_and_named():
    source = labels([10, 20], [0, 100], [1, 98], [30, 30], [95, 104], [5, 9], [5, 9])
    clips = {f"v{i}": np.zeros((100, 2)) for i in range(5)} | {"v6": np.zeros((50, 2))}
    result = invoked("probe", "make", "--annotations", source, "--video", stored("npy", "clips", clips), "-o", "p")
    left_out = json.loads(Path("p/probe.json").read_text())["left_out"]
    assert list(left_out) == ["2", "3", "4", "6", "7"] and len(set(left_out.values())) == 4
    assert "2 left out because the moment leaves too little room to move: 2, 3" in result.stderr
    assert "of disk" in result.stderr and not result.stdout
    # The four seconds past the video's end have no content to move with.
    assert {row["ts"][1] - row["ts"][0] for row in lines("p/queries.jsonl") if row["source_id"] == 5} == {5}
    assert "no query can be probed" in refused("probe", "make", "--annotations", labels([0, 100]), "-o", "q")


def test_several_windows_move_as_one_with_their_saliency():
    record = {"qid": 7, "query": "a", "vid": "v", "duration": 150, "relevant_windows": [[20, 24], [40, 42]]}
    record |= {"relevant_clip_ids": [10, 11, 20], "saliency_scores": [[1], [2], [3]]}
    make_probe("p", annotations=write_lines("qv.jsonl", [record]), clip_seconds=2)
    rows = sorted(lines("p/queries.jsonl"), key=lambda row: row["place"])
    assert [row["relevant_windows"] for row in rows[::4]] == [[[0, 4], [20, 22]], [[128, 132], [148, 150]]]
    assert rows[4]["relevant_clip_ids"] == [64, 65, 74] and rows[4]["saliency_scores"] == [[1], [2], [3]]
    assert all(row["qid"] == row["desc_id"] and row["vid"] == row["vid_name"] for row in rows)


def test_the_sample_is_seeded_and_ids_tell_nothing_of_the_place():
    source = synthetic_queries(260)
    probe = make_probe("a", annotations=source)
    assert len(set(probe.source_ids)) == 1000
    ids, places = np.array(probe.queries.ids, int), [trial.place for trial in probe.trials]
    assert all(abs(np.corrcoef(values, places)[0, 1]) < 0.05 for values in (ids, ids % 5, np.arange(len(ids))))
    shuffled = make_probe("b", annotations=source.take(range(len(source))[::-1]))
    assert shuffled.manifest.digest == probe.manifest.digest == load_probe("a").manifest.digest
    other = make_probe("c", annotations=source, seed=1, at_most=50)
    assert not set(other.queries.ids) & set(probe.queries.ids) and not set(other.source_ids) <= set(probe.source_ids)


def test_a_probe_of_format_1_opens_and_is_rebuilt_from_its_labels():
    folder = Path(__file__).parent / "stored/v1/probe"
    source = cdcl_bench.read_annotations(folder / "source.jsonl")
    assert list(rebuild_probe(folder / "probe.json", source).queries.windows.flat) == list(
        load_probe(folder).queries.windows.flat
    )
    with pytest.raises(cdcl_bench.InputError, match="whose labels are not"):
        rebuild_probe(folder / "probe.json", SOURCE)


@pytest.mark.parametrize("layout", ["npy", "h5", "store"])
def test_an_interrupted_probe_is_refused_and_then_resumed(make, layout, monkeypatch):
    make += ["--video", stored(layout, "clips", CLIPS), "--subtitles", stored(layout, "words", CLIPS), "-o"]
    run(*make, "whole")
    cuts, cut = [], ArrayStream.cut

    def counted(stream, edit):
        cuts.append(edit)
        if len(cuts) == 80:
            raise KeyboardInterrupt
        return cut(stream, edit)

    monkeypatch.setattr(ArrayStream, "cut", counted)
    assert invoked(*make, "p").exit_code
    assert "unfinished" in refused("probe", "score", "p", "any.json")
    assert "other labels, features or options" in refused(*make, "p", "--seed=1")
    run(*make, "p")
    assert len(cuts) == (140 if layout == "h5" else 121)  # an HDF5 file is begun again
    assert contents("p") == contents("whole")


def test_the_manifest_names_no_folder_of_the_user(make):
    run("probe", "make", "--annotations", make[-1].resolve(), "-o", "p")
    assert json.loads(Path("p/probe.json").read_text())["source"] == "source.jsonl"


def test_refusals(make):
    clips = stored("npy", "clips", CLIPS)
    write("mine/notes.txt", "keep")
    assert "holds other files" in refused(*make, "-o", "mine") and list(contents("mine").values()) == [b"keep"]
    assert "roughly every 1.5 s" in refused(*make, "--video", clips, "--clip-seconds=1", "-o", "p")
    fixed = stored("npy", "fixed", {video: np.zeros((128, 2)) for video in CLIPS})
    for length in ([], ["--clip-seconds=1.5"]):
        assert "rows for every video" in refused(*make, "--video", fixed, *length, "-o", "p")
    batched = stored("npy", "batched", {video: rows[None] for video, rows in CLIPS.items()})
    assert "batch axis" in refused(*make, "--video", batched, "-o", "p")
    assert "no features for 6" in refused(*make, "--video", stored("npy", "others", WORDS), "-o", "p")
    assert "--clip-seconds" in refused(*make, "--video", clips, "--clip-seconds=0", "-o", "p")
    assert "lies within clips" in refused(*make, "--video", clips, "-o", "clips/p")
    assert not Path("p").exists() and not Path("clips/p").exists()
    run(*make, "--video", clips, "-o", "p")
    np.save(f"clips/{SOURCE.videos[0]}", CLIPS[SOURCE.videos[0]].astype(np.float32))
    assert "other labels, features or options" in refused(*make, "--video", clips, "-o", "p")
    write("p/queries.jsonl", Path("p/queries.jsonl").read_text().replace('"place":0.25', '"place":0.75', 1))
    assert "has changed" in refused("probe", "score", "p", "any.json")


def test_too_little_disk_is_found_first(make, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    assert "--at-most" in refused(*make, "--video", stored("npy", "clips", CLIPS), "-o", "p")
    assert not Path("p").exists()


def test_array_features_need_neither_torch_nor_the_baselines(make):
    code = "import sys; from cdcl_bench.cli import main; main(standalone_mode=False); print(*sys.modules)"
    arguments = [*map(str, make), "--video", stored("h5", "clips", CLIPS), "-o", "p"]
    modules = set(subprocess.check_output([sys.executable, "-c", code, *arguments], text=True).split())
    assert not modules & {"torch", "av", "cdcl_baselines", "pandas", "scipy", "matplotlib"}
