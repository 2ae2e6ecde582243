"""The manual's own model, defined outside the package, is trained, predicted with and searched."""

import re

import numpy as np
import pytest

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.models.registry import MODELS
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, write_store
from tests.conftest import ROOT, refused, run, write
from tests.toys import small_split


@pytest.fixture
def model_file():
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/own-model.md").read_text(), re.DOTALL)[1]
    MODELS.pop("span-mean", None)
    yield f"--model-file={write('span_mean.py', code)}"
    MODELS.pop("span-mean", None)


def clips_that_show_their_queries(queries, store):
    """Each clip of a moment is its sentence's vector, turned so that a model has to learn the way back."""
    rng = np.random.default_rng(0)
    sentences = np.stack([store.sentence(key) for key in queries.ids])
    signals = (sentences - sentences.mean(0))[:, ::-1] / sentences.std(0).mean()
    clips = {
        video: rng.normal(0, 0.1, (int(np.ceil(s / 3)), store.width)) for video, s in queries.video_durations.items()
    }
    for query, signal in zip(queries, signals, strict=True):
        start, end = query.windows[0]
        clips[query.video][int(start / 3) : int(np.ceil(end / 3))] += signal
    origin = Origin("synthetic", clip_seconds=3)
    return write_store("clips", origin, dict.fromkeys(clips, ""), lambda keys: (Item(key, clips[key]) for key in keys))


def test_the_manuals_model(model_file, bert):
    split = small_split(120)
    store = cdcl_baselines.extract_queries(split.queries(), "queries", encoder=bert, precision="float32")
    clips_that_show_their_queries(split.queries(), store)
    features = ["--split=small", "--queries=queries", "--video=clips", "--device=cpu"]
    assert "--model-file" in refused("train", "span-mean", *features)
    run("train", "span-mean-rotation", model_file, *features, "--epochs=12", "--set=learning_rate=0.03", "-o", "run")

    del MODELS["span-mean"]
    assert "--model-file" in refused("predict", "run", "-o", "p.parquet")
    run("predict", "run", model_file, "--device=cpu", "-o", "p.parquet")
    found, chance = (
        cdcl_bench.score(each).metrics for each in ("p.parquet", cdcl_baselines.predict("chance", split=split))
    )
    assert found["VMR"]["R1@0.3"] > chance["VMR"]["R1@0.3"] + 30 and set(found) == {"VCMR", "VMR", "VR"}

    query = next(iter(split.queries("test")))
    gallery = write("gallery.txt", "\n".join(split.videos()))
    best = cdcl_baselines.predict("run", gallery=gallery, depth=1, device="cpu").table().iloc[0]
    searcher = cdcl_baselines.Searcher("run", device="cpu")
    first = searcher(query.text).iloc[0]
    assert cdcl_baselines.search(query.text, cdcl_baselines.load_run("run", device="cpu")).iloc[0].equals(first)
    with pytest.raises(cdcl_bench.InputError, match="one sentence"):
        searcher([query.text])
    assert (first.video_id, first.start, first.score) == (
        best.video_id,
        best.start,
        pytest.approx(best.score, abs=1e-3),
    )
    shown = run("search", query.text, "--model=run", model_file, "--device=cpu")
    assert "span-mean-rotation" in shown and best.video_id in shown


def test_a_bundled_name_cannot_be_taken():
    with pytest.raises(cdcl_bench.InputError, match="free name"):
        cdcl_baselines.register("xml")
