import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import transformers

import cdcl_baselines
from cdcl_baselines import open_features
from cdcl_bench import InputError
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, write_store
from tests.conftest import refused, run, write, write_lines
from tests.toys import SMALL, options, small_split, write_hdf5

EXACT = {"precision": "float32", "device": "cpu"}


def test_every_source_packs_to_the_same_store():
    arrays = {str(i): np.random.default_rng(i).normal(size=(i + 1, 4)).astype(np.float32) for i in range(3)}
    for folder in ("npy", "npz"):
        Path(folder).mkdir()
    for key, array in arrays.items():
        np.save(f"npy/{key}", array.astype(float))
        np.savez(f"npz/qid{key}", last_hidden_state=array)
    stores = [open_features(path) for path in ("npy", "npz", write_hdf5("a.h5", arrays | {"0-mask": [1]}))]
    assert len({store.fingerprint for store in stores}) == 1
    assert all(np.array_equal(stores[2][key], array) for key, array in arrays.items())
    assert open_features(write_hdf5("a.h5", arrays | {"2": arrays["2"] + 1})).fingerprint != stores[0].fingerprint
    np.save("npy/3", np.array([{}]))
    with pytest.raises(InputError, match=r"3\.npy"):
        open_features("npy")


def test_a_damaged_array_in_hdf5_is_named():
    with h5py.File("a.h5", "w") as file:
        first = file.create_dataset("v1", data=np.ones((50, 50)), compression="gzip").id.get_chunk_info(0).byte_offset
    data = Path("a.h5").read_bytes()
    write("a.h5", data[:first] + bytes(8) + data[first + 8 :])
    with pytest.raises(InputError, match=r"a\.h5, v1: is damaged"):
        open_features("a.h5")


def test_packing_holds_one_array_at_a_time():
    path = write_hdf5("big.h5", {str(i): np.ones((256, 1024)) for i in range(40)})
    tracemalloc.start()
    store = open_features(path)
    assert store["39"].sum() == 1 << 18 and tracemalloc.get_traced_memory()[1] < 8 << 20
    tracemalloc.stop()


def test_a_torn_store_is_finished_without_redoing_work():
    asked, stamps = [], dict.fromkeys("abcd", "")

    def produce(keys):
        asked.append(keys)
        return (Item(key, np.full((2, 3), ord(key))) for key in keys)

    whole = write_store("store", Origin(), stamps, produce).fingerprint
    Path("store/store.json").unlink()
    write("store/journal.jsonl", Path("store/journal.jsonl").read_bytes()[:-9])
    write("store/rows.f32", Path("store/rows.f32").read_bytes()[:60])
    with pytest.raises(InputError, match="unfinished"):
        open_features("store")
    store = write_store("store", Origin(), stamps, produce)
    assert (store.fingerprint, asked[1], store["c"][1, 2]) == (whole, ["c", "d"], ord("c"))
    with pytest.raises(InputError, match="another way"):
        write_store("store", Origin(encoder="other"), stamps, produce)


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

    with zipfile.ZipFile("c.zip", "w") as archive:
        archive.write(
            write_lines("v.jsonl", [{"moment": 1 - i, "description": texts[i]} for i in (0, 1)]), "val/v.jsonl"
        )
    store = cdcl_baselines.extract_captions("c.zip", "c", encoder=bert, **EXACT)
    np.testing.assert_allclose(store["v"], [states(text).mean(0) for text in texts[1::-1]], atol=1e-5)


def test_search_finds_a_caption_and_reuses_its_index(bert):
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
        *options(SMALL | {"learning_rate": 1e-5}),
    )
    for model in (["--video", "clips"], ["--model", "run"]):
        first = run("search", "the chef drops the lamp", *model)
        assert first.splitlines()[4].split()[:3] == ["synthetic_000007", "20.0", "26.0"]
        stamps = [path.stat().st_mtime_ns for path in Path("cache/indexes").rglob("*.safetensors")]
        assert run("search", "the chef drops the lamp", *model) == first
        assert stamps and stamps == [path.stat().st_mtime_ns for path in Path("cache/indexes").rglob("*.safetensors")]
    Path("empty").mkdir()
    assert "cannot be loaded" in refused("extract", "queries", "--split", "small", "--encoder", "empty", "-o", "x")
