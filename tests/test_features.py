"""Extraction, with tiny encoders of random weights."""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import cdcl_baselines
from cdcl_baselines import devices, open_features
from cdcl_bench import InputError
from tests.conftest import refused, run, write, write_lines
from tests.toys import SMALL, options, small_split, write_video

EXACT = {"precision": "float32", "device": "cpu"}


@torch.no_grad()
def test_text_features_are_the_encoders_own(bert):
    model, tokenizer = transformers.AutoModel.from_pretrained(bert), transformers.AutoTokenizer.from_pretrained(bert)

    def states(text, layer=-1):
        return model(**tokenizer(text, return_tensors="pt"), output_hidden_states=True).hidden_states[layer][0].numpy()

    texts = ["the chef", "the nurse opens the box .", "box " * 99]
    labels = write_lines(
        "a.jsonl", [{"desc_id": i, "desc": t, "vid_name": f"v{i}", "duration": 6} for i, t in enumerate(texts)]
    )
    store = cdcl_baselines.extract_queries(labels, "q", encoder=bert, layer=-2, **EXACT)
    np.testing.assert_allclose(store["0"], [states(texts[0], -2).mean(0), *states(texts[0], -2)[1:-1]], atol=1e-5)
    assert len(store["2"]) == 39

    lines = [{"text": texts[0], "start": 0.2, "end": 2}, {"text": texts[1], "start": 1.6, "end": 4.5}]
    store = cdcl_baselines.extract_subtitles(
        write_lines("s.jsonl", [{"vid_name": "v0", "sub": lines}]), labels, "s", encoder=bert, **EXACT
    )
    a, b = (states(text)[1:-1].max(0) for text in texts[:2])
    np.testing.assert_allclose(store["v0"], [a, np.maximum(a, b), b, 0 * a], atol=1e-5)
    assert store["v1"].shape == (4, 16) and not store["v1"].any()

    more = write_lines("more.jsonl", [{"vid_name": "v1", "sub": lines}])
    store = cdcl_baselines.extract_subtitles(more, labels, "s", encoder=bert, **EXACT)
    np.testing.assert_allclose([store["v0"][0], store["v1"][0]], [a, a], atol=1e-5)  # v0 is not silenced

    with zipfile.ZipFile("c.zip", "w") as archive:
        archive.write(
            write_lines("v.jsonl", [{"moment": 1 - i, "description": texts[i]} for i in (0, 1)]), "val/v.jsonl"
        )
    store = cdcl_baselines.extract_captions("c.zip", "c", encoder=bert, **EXACT)
    np.testing.assert_allclose(store["v"], [states(text).mean(0) for text in texts[1::-1]], atol=1e-5)


def inputs_of(kind, name):
    """The arguments of an extraction that gives one key, `name`."""
    labels = write_lines(f"{name}.jsonl", [{"desc_id": name, "desc": f"the {name}", "vid_name": name, "duration": 3}])
    colour = np.full((32, 32, 3), 40 * len(name), np.uint8)
    if kind == "subtitles":
        lines = [{"vid_name": name, "sub": [{"text": name, "start": 0, "end": 2}]}]
        return [write_lines(f"{name}-sub.jsonl", lines), "--annotations", labels]
    if kind == "captions":
        return [write_lines(f"{name}/{name}.jsonl", [{"moment": 0, "description": name}]).parent]
    if kind == "videos":
        return [write_video(f"{name}/{name}.mp4", [colour] * 3).parent]
    if kind == "dictionary":
        Path(name).mkdir()
        Image.fromarray(colour).save(f"{name}/1.jpg")
        box = {"x": 0, "y": 0, "w": 20, "h": 20, "names": [name]}
        return [write(f"{name}.json", [{"image_id": 1, "objects": [box]}]), name]
    return ["--annotations", labels]


@pytest.mark.parametrize("kind", ["queries", "sentences", "subtitles", "captions", "videos", "dictionary"])
def test_extracting_more_adds_to_a_store(kind, clip):
    command = ["extract", kind, "--encoder", clip, "-o", "store"]
    run(*command, *inputs_of(kind, "chef"), "--precision=bfloat16")
    before, more = open_features("store")["chef"].copy(), inputs_of(kind, "nurse")
    assert "precision bfloat16, not float32" in refused(*command, *more, "--precision=float32")
    assert "2 arrays" in run(*command, *more, "--precision=bfloat16")
    store = open_features("store")
    assert np.array_equal(store["chef"], before) and not np.array_equal(store["nurse"], before)
    assert (store.origin.kind, store.origin.precision) == (kind, "bfloat16")


def test_two_ranks_extract_what_one_does_and_keep_their_work_past_a_broken_video(clip):
    for i in range(5):
        write_video(f"videos/v{i}.mp4", [np.full((32, 32, 3), 40 * i + j) for j in range(15)])
    write("videos/v0-broken.mp4", "not a video")  # second in order, so the second rank meets it
    command = ["extract", "videos", "videos", "--encoder", clip, "--device=cpu", "--precision=float32", "-o"]
    launch = "torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
    launch += " --local-addr=127.0.0.1 -m -- cdcl_bench"
    two = subprocess.run([sys.executable, "-m", *launch.split(), *command, "two"], capture_output=True, text=True)
    assert two.returncode and "1 videos cannot be read: v0-broken.mp4" in two.stderr
    journal = Path("two/journal.jsonl").read_text()
    Path("videos/v0-broken.mp4").unlink()
    assert run(*command, "two").removeprefix("two") == run(*command, "one").removeprefix("one")  # the fingerprints
    assert Path("two/journal.jsonl").read_text() == journal  # the ranks had done it all


def test_a_gpu_without_kernels_is_found_at_the_start(monkeypatch):
    def fail(device):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore advice")

    answers = {"is_available": True, "device_count": 1, "set_device": None}
    for name, answer in (answers | {"get_device_name": "V100", "get_device_capability": (7, 0)}).items():
        monkeypatch.setattr(torch.cuda, name, lambda *given, answer=answer: answer)
    monkeypatch.setattr(devices, "_run_a_kernel", fail)
    with pytest.raises(InputError, match=r"V100.*compute capability 7\.0.*CUDA_VISIBLE_DEVICES"):
        devices.choose_device()
    assert devices.choose_device("cpu").type == "cpu"


def test_extracted_features_are_searched_matched_by_sentence_and_checked(bert):
    split = small_split()
    for video, seconds in split.queries().video_durations.items():
        texts = ["the pilot"] * int(np.ceil(seconds / 2))
        texts[10:13] = ["the chef drops the lamp" if video == "synthetic_000007" else "the pilot"] * 3
        write_lines(f"captions/{video}.jsonl", [{"moment": i, "description": text} for i, text in enumerate(texts)])
    run("extract", "captions", "captions", "--encoder", bert, "-o", "clips")
    run("extract", "queries", "--split", "small", "--encoder", bert, "-o", "queries")
    run(
        "train",
        "xml-cdcl",
        "--split=small",
        "--queries=queries",
        "--subtitles=clips",
        "-o",
        "run",
        *options(SMALL | {"learning_rate": 1e-5, "length_prior": 0, "span_choice": "likeliest"}),
    )
    for model in (["--video", "clips"], ["--model", "run"]):
        first = run("search", "the chef drops the lamp", *model)
        assert first.splitlines()[4].split()[:3] == ["synthetic_000007", "20.0", "26.0"]
        stamps = [path.stat().st_mtime_ns for path in Path("cache/indexes").rglob("*")]
        assert run("search", "the chef drops the lamp", *model) == first
        assert stamps and stamps == [path.stat().st_mtime_ns for path in Path("cache/indexes").rglob("*")]

    expected = cdcl_baselines.predict("run", depth=2).table()
    asked = split.queries()
    lines = [{"desc_id": key, "desc": text} for key, text in zip(asked.ids, asked.texts[::-1], strict=True)]
    renumbered = write_lines("renumbered.jsonl", lines)
    run("extract", "queries", "--annotations", renumbered, "--encoder", bert, "-o", "renumbered")
    found = cdcl_baselines.predict("run", queries="renumbered", depth=2).table()
    np.testing.assert_allclose(found["score"], expected["score"], atol=0.02)
    run("extract", "queries", "--split=small", "--encoder", bert, "--layer=-2", "-o", "inner")
    assert "layer -2, not -1" in refused("predict", "run", "--queries=inner", "-o", "p.json")


def test_a_folder_without_a_model_is_refused():
    small_split()
    Path("empty").mkdir()
    assert "cannot be loaded" in refused("extract", "queries", "--split", "small", "--encoder", "empty", "-o", "x")
