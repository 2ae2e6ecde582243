"""A run is never used with the wrong videos, features or options."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.searching import coarse
from cdcl_baselines.training import stepping
from cdcl_bench import InputError
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, write_store
from tests.conftest import ROOT, invoked, refused, run, write, write_lines
from tests.toys import SMALL, flags, options, write_hdf5

QUICK = SMALL | {"epochs": 1, "device": "cpu"}


@pytest.fixture
def trained(small, features):
    cdcl_baselines.train("xml", "run", split=small, **features, **QUICK)


def stored(folder, arrays, **origin):
    items = [Item(key, rows) for key, rows in arrays.items()]
    return write_store(folder, Origin(**origin), dict.fromkeys(arrays, ""), lambda keys: iter(items)).folder


def random_clips(queries, seconds=1.5, width=16, seed=0):
    rng = np.random.default_rng(seed)
    return {video: rng.normal(size=(int(np.ceil(s / seconds)), width)) for video, s in queries.video_durations.items()}


@pytest.mark.usefixtures("trained")
def test_a_split_that_was_rebuilt_or_renewed_is_refused(small):
    seen, digest = small.videos("train"), small.digest
    cdcl_bench.make_split("small", "small.jsonl", criterion="location", seed=3)
    assert cdcl_baselines.predict("run").provenance.trained_on_digest == digest  # its own version is still there
    assert "trained or selected on" in refused("predict", "run", "--split=small", "-o", "p.json")
    shutil.rmtree("splits")
    rebuilt = cdcl_bench.make_split("small", "small.jsonl", criterion="location", seed=3)
    assert "an earlier small@v1" in refused("predict", "run", "-o", "p.json")

    leaked = len(set(seen) & set(rebuilt.videos("test")))
    result = invoked("predict", "run", "--annotations", rebuilt.folder / "test.jsonl", "-o", "p.json")
    assert f"trained on {leaked} of these" in result.stderr
    assert f"trained on {leaked} of the videos" in refused("score", "p.json", "--split=small")


@pytest.mark.usefixtures("trained")
def test_its_own_training_subset_and_a_split_without_its_videos_are_answered(small):
    assert cdcl_baselines.predict("run", subset="train").provenance.trained_videos == len(small.videos("train"))
    cdcl_bench.import_split("other", test=small.folder / "test_ood.jsonl")
    assert cdcl_baselines.predict("run", split="other").provenance.trained_videos == 0


def test_a_run_of_format_1_is_refused_on_a_rebuilt_split():
    old = ROOT / "tests/stored/v1"
    cdcl_bench.import_split("s", test=old / "labels.csv")
    given = [f"--queries={old / 'queries'}", f"--video={old / 'video'}", "-o", "p.json"]
    assert "is not the s@v1" in refused("predict", old / "xml-cdcl.safetensors", *given)


def test_ids_that_name_other_sentences_are_matched_by_text_or_refused(bert):
    rows = [
        f"v{i // 3},{i},{i + 4},30,{word}"
        for i, word in enumerate(["box", "book", "ladder", "bottle", "chef", "pilot"])
    ]
    header = "video_id,start,end,duration,query"
    first, resorted = (write(name, "\n".join([header, *own])) for name, own in (("a.csv", rows), ("b.csv", rows[::-1])))
    split = cdcl_bench.import_split("s", train=first)
    ours = cdcl_baselines.extract_queries(first, "queries", encoder=bert, precision="float32")
    brought = write_hdf5("queries.h5", {key: ours[key] for key in ours.entries})
    video = write_hdf5("video.h5", random_clips(split.queries()))
    for folder, queries in (("ours", ours), ("brought", brought)):
        cdcl_baselines.train("xml", folder, split=split, queries=queries, video=video, **QUICK)
    before, after = (
        cdcl_baselines.predict("ours", annotations=file, depth=1).tasks["VMR"] for file in (first, resorted)
    )
    np.testing.assert_allclose(before.score, after.score[::-1], atol=1e-5)
    assert "now name other sentences" in refused("predict", "brought", "--annotations", resorted, "-o", "p.json")


def test_other_features_are_refused_and_new_videos_are_not(small, features):
    clips, origin = random_clips(small.queries()), {"kind": "videos", "encoder": "e", "clip_seconds": 1.5}
    features["video"] = stored("video", clips, **origin)
    cdcl_baselines.train("xml", "run", split=small, **features, **QUICK)
    for cause, change in {"layer -2": {"layer": -2}, "kind captions": {"kind": "captions"}}.items():
        assert cause in refused("predict", "run", "--video", stored(cause, clips, **origin | change), "-o", "p.json")

    new = write_lines("new.jsonl", [{"desc_id": small.queries().ids[0], "vid_name": "new", "duration": 15}])
    video, subtitles = (
        stored("more", {"new": np.ones((10, 16))}, **origin),
        write_hdf5("s.h5", {"new": np.ones((10, 8))}),
    )
    assert cdcl_baselines.predict("run", annotations=new, video=video, subtitles=subtitles).videos == ["new"]

    write_hdf5(features["subtitles"], random_clips(small.queries(), width=8, seed=1))
    assert "is not what the model was trained on" in refused("predict", "run", "-o", "p.json")


@pytest.mark.parametrize("steps", [0, 5])
def test_an_unfinished_run_is_refused(small, features, monkeypatch, steps):
    original, count = stepping.Stepper.step, iter(range(100))
    monkeypatch.setattr(
        stepping.Stepper, "step", lambda *given: sys.exit() if next(count) == steps else original(*given)
    )
    with pytest.raises(SystemExit):
        cdcl_baselines.train("xml", "run", split=small, **features, **QUICK | {"epochs": 2})
    assert "is unfinished" in refused("predict", "run", "-o", "p.json")
    alone = invoked("predict", shutil.copy("run/model.safetensors", "copy.safetensors"), "-o", "p.json")
    assert ("has not finished" if alone.exit_code == 0 else "is unfinished") in alone.stderr


def test_a_run_that_kept_step_0_is_named_wherever_it_goes(small, features):
    command = [
        "train",
        "xml",
        "--split=small",
        "-o",
        "run",
        *flags(features),
        *options(SMALL | {"learning_rate": 1e-12}),
    ]
    for arguments in (command, ["predict", "run", "-o", "p.json"], ["score", "p.json"]):
        result = invoked(*arguments)
        assert result.exit_code == 0 and re.search("Warning: .*untrained", result.stderr)


@pytest.mark.usefixtures("small")
def test_a_blind_baseline_obeys_or_refuses_each_option():
    def lengths(name, **given):
        return np.diff(cdcl_baselines.predict(name, split="small", **given).tasks["VMR"].offsets)

    assert [set(lengths("chance", depth=depth)) for depth in (1, 9)] == [{1}, {9}]
    assert 1 <= lengths("prior", nms=0.1).min() < lengths("prior").min()
    for option in ("--gallery=x", "--device=bogus", "--video=x", "--queries=x", "--clip-seconds=2"):
        assert option.split("=")[0] in refused("predict", "prior", "--split=small", option, "-o", "p.json")
    assert "--subset" in refused("predict", "whole-video", "--annotations=small.jsonl", "--subset=val", "-o", "p.json")


@pytest.mark.parametrize("name", ["curves.csv", "run.json", "model.safetensors"])
def test_a_users_file_in_the_folder_is_left_alone(features, name):
    write(f"run/{name}", "mine")
    assert name in refused("train", "xml", "--split=small", "-o", "run", *flags(features))
    assert Path("run", name).read_text() == "mine"


def test_search_knows_the_clip_length_or_asks_for_it(bert):
    sentence = cdcl_baselines.extract_queries(write("q.csv", "video_id,query\nv,the box"), "q", encoder=bert)
    clips = np.random.default_rng(0).normal(size=(75, 16))
    clips[50:60] = sentence.sentence(next(iter(sentence.entries)))
    command = ["search", "the box", "--encoder", bert, "--video", write_hdf5("video.h5", {"v": clips}), "-n1"]
    assert "--clip-seconds" in refused(*command)
    assert run(*command, "--clip-seconds=2").split()[-3:-1] == ["100.0", "120.0"]


def test_a_wrong_clip_length_shows_in_short_videos_too():
    labels = write("l.csv", "query_id,video_id,start,end,duration,query\n1,v,0,4,10,a")
    given = {"queries": write_hdf5("q.h5", {"1": np.ones((1, 4))}), "video": write_hdf5("v.h5", {"v": np.eye(10, 4)})}
    with pytest.raises(InputError, match="about every 1 s"):
        cdcl_baselines.predict("similarity", annotations=labels, **given)
    found = cdcl_baselines.predict("similarity", annotations=labels, clip_seconds=1, **given).tasks["VMR"]
    assert (found.start[0], found.end[0]) == (0, 4)


def test_training_asks_for_the_clip_length_when_no_duration_shows_it():
    cdcl_bench.import_split("s", train=write("l.csv", "query_id,video_id,start,end,query\n1,v,0,4,a\n2,w,2,4,b"))
    queries, video = (write_hdf5(f"{ids}.h5", dict.fromkeys(ids, np.eye(10, 4))) for ids in ("12", "vw"))
    command = ["train", "xml", "--split=s", "--queries", queries, "--video", video, "-o", "run", *options(SMALL)]
    assert "--clip-seconds" in refused(*command)
    run(*command, "--clip-seconds=2")
    assert json.loads(Path("run/run.json").read_text())["moment_lengths"] == [1, 1]


def test_video_given_twice_is_joined_and_the_cosines_read_their_own_part(small):
    queries = small.queries()
    texts = stored(
        "texts", {key: np.random.default_rng(int(key)).normal(size=(2, 16)) for key in queries.ids}, encoder="e"
    )
    motion = stored("motion", random_clips(queries, width=16, seed=1), encoder="other", clip_seconds=1.5)
    frames = stored("frames", random_clips(queries), encoder="e", clip_seconds=1.5)
    run(
        "train",
        "xml",
        "--split=small",
        "--queries",
        texts,
        "--video",
        motion,
        "--video",
        frames,
        "-o",
        "run",
        *options(SMALL),
    )
    record = json.loads(Path("run/run.json").read_text())
    assert (record["model"], record["inputs"]["video"]["width"]) == ("xml-cosine", 32)
    assert cdcl_baselines.predict("run").provenance.model == "xml-cosine"
    joined, alone = (
        cdcl_baselines.predict("similarity", split=small, queries=texts, video=video).tasks["VR"].score
        for video in ([frames, motion], frames)
    )
    np.testing.assert_allclose(joined, alone, atol=1e-5)


def test_similarity_answers_captions_with_the_cosine_of_the_mean_frame():
    captions = write("c.csv", "query_id,video_id,query\n1,a,x\n2,b,y\n3,b,z")
    texts, frames = np.random.default_rng(0).normal(size=(2, 3, 4))
    given = {
        "queries": write_hdf5("q.h5", {str(i + 1): row[None] for i, row in enumerate(texts)}),
        "video": write_hdf5("v.h5", {"a": frames[:1], "b": frames[1:]}),
    }

    def unit(x):
        return x / np.linalg.norm(x, axis=-1, keepdims=True)

    found = cdcl_baselines.predict("similarity", annotations=captions, **given)
    np.testing.assert_allclose(found.matrix, unit(texts) @ unit([frames[0], unit(frames[1:]).mean(0)]).T, atol=1e-6)


@pytest.mark.usefixtures("trained")
def test_locate_on_arrays_equals_predict(small, monkeypatch):
    monkeypatch.setattr("cdcl_baselines.searching.answering.VIDEOS_AT_ONCE", 2)
    model, test = cdcl_baselines.load_run("run", device="cpu"), small.queries("test")
    tables = [
        found.table().query("task == 'VMR'").astype({"query_id": str}).sort_values(["query_id", "rank"])
        for found in (cdcl_baselines.locate(model, test, model.inputs, depth=2), cdcl_baselines.predict("run", depth=2))
    ]
    assert tables[0]["video_id"].tolist() == tables[1]["video_id"].tolist()
    np.testing.assert_allclose(*(table[["start", "end", "score"]] for table in tables), atol=1e-5)


def test_an_extension_on_video_ids_never_matters(small, features):
    clips = random_clips(small.queries())
    features["video"] = write_hdf5("avi.h5", {f"{video}.avi": rows for video, rows in clips.items()})
    cdcl_baselines.train("xml", "run", split=small, **features, **QUICK)
    gallery = write("gallery.txt", "\n".join(f"{video}.mp4" for video in small.videos("test")))
    assert cdcl_baselines.predict("run", gallery=gallery).videos == sorted(small.videos("test"))


@pytest.mark.skipif(not coarse.is_supported(torch.device("cpu")), reason="needs oneDNN and AVX2")
def test_a_cached_index_with_a_coarse_copy_answers_as_a_plain_one(bert, monkeypatch):
    rng = np.random.default_rng(0)
    clips = stored("clips", {f"v{i}": rng.normal(size=(1 + i % 5, 16)) for i in range(100)}, clip_seconds=2)
    monkeypatch.setattr("cdcl_baselines.searching.moments.VIDEOS", 10)
    expected = cdcl_baselines.search("the box", video=clips, encoder=bert, device="cpu")
    shutil.rmtree("cache/indexes")
    monkeypatch.setattr("cdcl_baselines.searching.index.COARSE_FROM", 1)
    searcher = cdcl_baselines.Searcher(video=clips, encoder=bert, device="cpu")
    for _ in range(2):
        pd.testing.assert_frame_equal(searcher("the box"), expected, atol=1e-5)
    assert list(Path("cache/indexes").rglob("codes-0"))
