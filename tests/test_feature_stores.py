"""Users' feature files, and what a run records of them. None of this needs torch, and all data is synthetic."""

import os
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench import InputError
from cdcl_bench.datasets.queries import Query
from cdcl_bench.features.keys import sentence_stamp
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.packing import open_features
from cdcl_bench.features.signature import Signature
from cdcl_bench.features.writing import Item, write_store
from tests.conftest import ROOT, write


def random_arrays(keys, width=6, rows=5, seed=0):
    rng = np.random.default_rng(seed)
    return {str(key): rng.normal(size=(rows, width)).astype(np.float32) for key in keys}


def npy_folder(folder, arrays, pattern="{}.npy"):
    for key, array in arrays.items():
        path = Path(folder, pattern.format(key))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, array)
    return folder


def npz_folder(folder, files):
    Path(folder).mkdir(exist_ok=True)
    for name, arrays in files.items():
        np.savez(Path(folder, f"{name}.npz"), **arrays)
    return folder


def hdf5(name, arrays):
    with h5py.File(name, "w") as file:
        file.update(arrays)
    return name


def store_of(folder, arrays, origin):
    return write_store(folder, origin, dict.fromkeys(arrays, ""), lambda keys: (Item(k, arrays[k]) for k in keys))


def holds(store, arrays):
    return set(store.entries) == set(arrays) and all(np.array_equal(store[key], arrays[key]) for key in arrays)


def asking(sentences):
    return cdcl_bench.Queries([Query(key, text) for key, text in sentences.items()], "tvr", "labels.csv")


def test_every_layout_packs_to_the_same_store():
    arrays = random_arrays(["a1", "b2", "c3"])
    sources = [
        npy_folder("doubles", {key: array.astype(float) for key, array in arrays.items()}),
        npz_folder("detr", {f"qid{key}": {"last_hidden_state": array} for key, array in arrays.items()}),
        npz_folder("info", {key: {"x": array, "info": np.array({}), "fps": 2} for key, array in arrays.items()}),
        npz_folder("two", {key: {"flow": -array, "rgb": array} for key, array in arrays.items()}) + "::rgb",
        npy_folder(npy_folder("named", arrays, "v_{}_rgb.npy"), {"a1": np.ones(3)}, "v_{}_flow.npy")
        + "/v_{id}_rgb.npy",
        npy_folder("nested", arrays, "{}/feat.npy") + "/{id}/feat.npy",
        hdf5("tvr.h5", arrays | {"a1-mask": [1]}),
        hdf5("c3d.h5", {f"{key}/c3d": array for key, array in arrays.items()}),
        hdf5("groups.h5", {f"{key}/{n}": n * array for key, array in arrays.items() for n in (1, 2)}) + "::1",
        [npy_folder("train", {"a1": arrays["a1"]}), npy_folder("val", {key: arrays[key] for key in ("b2", "c3")})],
    ]
    stores = list(map(open_features, sources))
    assert all(holds(store, arrays) and holds(open_features(store.source), arrays) for store in stores)
    assert len({store.fingerprint for store in stores}) == 1
    for ambiguous in ("two", "groups.h5"):
        with pytest.raises(InputError, match="::NAME"):
            open_features(ambiguous)
    with pytest.raises(InputError, match=r"give their pattern"):
        open_features(npy_folder("rgb", random_arrays(["video1"]), "{}_rgb.npy")).require(["video1"], "videos")


def test_a_pickled_or_damaged_array_is_named():
    with pytest.raises(InputError, match=r"3\.npy"):
        open_features(npy_folder("npy", {"3": np.array([{}])}))
    with h5py.File("a.h5", "w") as file:
        first = file.create_dataset("v1", data=np.ones((50, 50)), compression="gzip").id.get_chunk_info(0).byte_offset
    data = Path("a.h5").read_bytes()
    write("a.h5", data[:first] + bytes(8) + data[first + 8 :])
    with pytest.raises(InputError, match=r"a\.h5, v1: is damaged"):
        open_features("a.h5")


def test_described_file_names_give_their_ids_and_timestamps_the_clip_length():
    arrays = random_arrays(["00607", "a__b1"])
    files = {
        f"{key}__ViT-B_32__fps_2": {"frame_timestamps": np.arange(5) / 2, "image_embeddings": array, "json": "{}"}
        for key, array in arrays.items()
    }
    store = open_features(npz_folder("clip", files))
    assert holds(store, arrays) and store.origin.clip_seconds == 0.5


def test_an_extension_on_a_video_id_never_matters():
    arrays = random_arrays(["k0.avi", "k1"])
    store = open_features(hdf5("a.h5", arrays))
    store.require(["k0", "k1.mp4"], "videos")
    assert np.array_equal(store["k0"], arrays["k0.avi"]) and np.array_equal(store["k1.mp4"], arrays["k1"])


def test_moment_detrs_sentence_is_its_pooler_output_but_older_runs_keep_the_mean():
    tokens, pooled = random_arrays([7])["7"], np.arange(6.0)
    store = open_features(npz_folder("q", {"qid7": {"last_hidden_state": tokens, "pooler_output": pooled}}))
    assert np.array_equal(store.sentence("7"), pooled) and np.array_equal(store["7"], tokens)
    assert np.array_equal(Signature.of(store).open().sentence("7"), pooled)
    fingerprint = open_features(npy_folder("plain", {"7": tokens})).fingerprint
    older = Signature(store.source, 6, fingerprint, Origin())
    assert np.array_equal(older.open().sentence("7"), tokens.mean(0))


def test_streams_are_joined_as_moment_detr_joins_them():
    slowfast, clip = random_arrays("ab", 4, rows=21), random_arrays("abc", 2, rows=20, seed=1)
    store = open_features([npy_folder("slowfast", slowfast), hdf5("clip.h5", clip)])
    unit = [rows[:20] / (np.sqrt((rows[:20] ** 2).sum(1, keepdims=True)) + 1e-5) for rows in (slowfast["b"], clip["b"])]
    np.testing.assert_allclose(store["b"], np.hstack(unit), rtol=1e-6)
    assert list(store.entries) == ["a", "b"] and [part.width for part in store.origin.parts] == [4, 2]
    with pytest.raises(InputError, match="width 2, not 4, in source 1"):
        Signature.of(store).open(["clip.h5", "slowfast"])
    with pytest.raises(InputError, match="a has 21, 42 rows"):
        open_features(["slowfast", npy_folder("twice", random_arrays("ab", rows=42))])
    with pytest.raises(InputError, match="no id in common"):
        open_features(["slowfast", npy_folder("other", random_arrays("xy"))])


def test_linked_folders_are_read_once():
    arrays = random_arrays("ab")
    npy_folder("features", {"a": arrays["a"]})
    npy_folder("elsewhere", {"b": arrays["b"]})
    for name, target in {"val": "../elsewhere", "again": "../elsewhere", "loop": "."}.items():
        Path("features", name).symlink_to(target)
    assert holds(open_features("features"), arrays)


def test_files_overwritten_at_the_same_size_are_repacked_where_ctime_is_the_creation_time(monkeypatch):
    def as_on_windows(path, **options):
        state = os.stat(path, **options)  # noqa: PTH116
        fields = {name: getattr(state, name) for name in dir(state) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ctime_ns": 0})

    monkeypatch.setattr(Path, "stat", as_on_windows)
    for seed in (0, 1):
        arrays = random_arrays("a", seed=seed)
        os.utime(npy_folder("npy", arrays) + "/a.npy", (seed, seed))
        assert holds(open_features("npy"), arrays)
    assert len(list(Path("cache/features").rglob("rows.f32"))) == 1


def test_packing_holds_one_array_at_a_time():
    path = hdf5("big.h5", {str(i): np.ones((256, 1024), np.float32) for i in range(40)})
    tracemalloc.start()
    store = open_features(path)
    assert store["39"].sum() == 1 << 18 and tracemalloc.get_traced_memory()[1] < 8 << 20
    tracemalloc.stop()


def test_reading_features_loads_no_torch():
    code = "import sys, cdcl_bench.features.signature as s; s.open_features('a.h5'); sys.exit('torch' in sys.modules)"
    hdf5("a.h5", random_arrays("a"))
    subprocess.run([sys.executable, "-c", code], check=True)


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


@pytest.mark.parametrize("names", [["notes.txt"], ["rows.f32"], ["journal.jsonl", "rows.f32"], ["store.json"]])
def test_a_folder_with_the_users_files_is_left_alone(names):
    files = [write(f"mine/{name}", '{"mine": 1}\n') for name in names]
    with pytest.raises(InputError):
        store_of("mine", random_arrays("a"), Origin())
    assert all(path.read_text() == '{"mine": 1}\n' for path in files)


@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.sampled_from("1234"), min_size=1), min_size=1, max_size=3))
def test_every_label_file_ever_extracted_finds_its_own_sentences(label_files):
    shutil.rmtree("store", ignore_errors=True)
    for texts in label_files:
        stamps = {key: sentence_stamp(text) for key, text in texts.items()}
        items = {key: Item(key, np.full((1, 2), int(text))) for key, text in texts.items()}
        store = write_store("store", Origin("queries", "e"), stamps, lambda keys, items=items: map(items.get, keys))
    for texts in label_files:
        matched = store.for_queries(asking(texts))
        assert {key: f"{matched.sentence(key)[0]:.0f}" for key in texts} == texts
    with pytest.raises(InputError, match="made from other sentences"):
        store.for_queries(asking(dict.fromkeys(label_files[0], "9")))


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_stored_text_features_open_match_by_sentence_and_can_be_added_to(version):
    shutil.copytree(ROOT / "tests/stored" / version / "sentences-by-id", "store")
    store = open_features("store")
    expected = np.load(ROOT / "tests/stored/v1/sentences-by-id.npy")
    swapped = asking({"v#0": "the nurse opens the box", "v#1": "the chef"})
    np.testing.assert_allclose([store.sentence("v#0"), store.sentence("v#1")], expected, atol=1e-6)
    assert np.array_equal(store.for_queries(swapped)["v#0"], store["v#1"])
    origin = msgspec.structs.replace(store.origin, precision="float32")
    grown = store_of("store", random_arrays(["new"], store.width), origin)
    assert list(grown.entries) == ["new", "v#0", "v#1"] and np.array_equal(grown["v#1"], store["v#1"])


def recorded(store, queries=None):
    """As a run keeps it."""
    return msgspec.json.decode(msgspec.json.encode(Signature.of(store, queries)), type=Signature)


def test_overwritten_files_are_told_from_new_videos():
    offset = 5  # real features have a large part in common
    arrays = {key: array + offset for key, array in random_arrays(range(600), 32).items()}
    other = {key: array + offset for key, array in random_arrays([*range(600), "new"], 32, seed=1).items()}
    signature = recorded(open_features(hdf5("a.h5", arrays)))
    assert holds(signature.open(), arrays)
    assert "new" in signature.open(hdf5("a.h5", arrays | {"new": other["new"]})).entries
    assert "new" in signature.open(hdf5("new.h5", {"new": other["new"]})).entries
    assert signature.open(hdf5("half.h5", {key: array.astype(np.float16) for key, array in arrays.items()})).width == 32
    few = {key: other[key] for key in list(arrays)[-10:]}
    backwards = {key: array[::-1] for key, array in arrays.items()}
    for changed in (other, arrays | few, backwards):
        with pytest.raises(InputError, match="not what the model was trained on"):
            signature.open(hdf5("a.h5", changed))


def test_a_run_of_format_1_refuses_files_that_changed_in_place():
    store = open_features(hdf5("a.h5", random_arrays("ab")))
    signature = Signature(store.source, store.width, store.fingerprint, store.origin)
    assert signature.open().fingerprint == store.fingerprint
    with pytest.raises(InputError, match="has changed since"):
        signature.open(hdf5("a.h5", random_arrays("ab", seed=1)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layer": -2}, "layer -2, not -1"),
        ({"kind": "subtitles"}, "kind subtitles, not captions"),
        ({"encoder": "org/other", "weights": ""}, "encoder org/other, not /models/bert"),
        ({"weights": "2"}, "with other weights"),
        ({"clip_seconds": 1.0}, "clip seconds 1.0, not 2.0"),
        ({"pipeline": "sentence-transformers"}, "pipeline sentence-transformers, not none"),
        ({"encoder": "/moved/copy"}, None),
        ({"encoder": "org/bert", "weights": ""}, None),
        ({"precision": "bfloat16"}, None),
    ],
)
def test_new_videos_must_have_the_same_origin(change, message):
    origin = Origin("captions", "/models/bert", clip_seconds=2.0, precision="float32", weights="1")
    signature = recorded(store_of("trained", random_arrays("ab"), origin))
    store_of("new", random_arrays("cd", seed=1), msgspec.structs.replace(origin, **change))
    if message is None:
        assert list(signature.open("new").entries) == ["c", "d"]
    else:
        with pytest.raises(InputError, match=message):
            signature.open("new")


def test_a_users_query_file_is_tied_to_the_sentences_that_it_was_trained_with():
    trained, swapped = asking({"v#0": "one", "v#1": "two"}), asking({"v#0": "two", "v#1": "one"})
    signature = recorded(open_features(hdf5("q.h5", random_arrays(trained.ids))), trained)
    with pytest.raises(InputError, match="now name other sentences: v#0, v#1"):
        signature.open(None, swapped)
    fresh = random_arrays([*trained.ids, "w#0"], seed=1)
    assert holds(signature.open(hdf5("fresh.h5", fresh), swapped), fresh)
    for source, queries in (("fresh.h5", trained), (hdf5("q.h5", fresh), asking({"w#0": "three"}))):
        with pytest.raises(InputError, match="not what the model was trained on"):
            signature.open(source, queries)


def test_a_store_finds_an_accent_in_either_form_and_lists_its_ids():
    composed, decomposed = "Caf\u00e9", "Cafe\u0301.mp4"
    store = write_store("clips", Origin("videos"), {composed: "a"}, lambda keys: [Item(composed, np.ones((3, 2)))])
    assert decomposed in store and store[decomposed].shape == (3, 2) and list(store) == [composed]
    with pytest.raises(cdcl_bench.InputError, match="remove the folders"):
        store.require([f"day 1/{decomposed}"], "videos")
