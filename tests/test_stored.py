"""Files that a released version stored still open and still give what they gave. All are synthetic."""

import shutil

import numpy as np
import pytest

import cdcl_baselines
import cdcl_bench
from tests.conftest import ROOT

STORED = ROOT / "tests/stored"
V1 = STORED / "v1"
FEATURES = {"queries": V1 / "queries", "video": V1 / "video", "device": "cpu"}
WITH_SUBTITLES = ("xml", "reloclnet", "reloclnet-cdcl-cosine", "xml-cdcl-paper")
CASES = [
    (V1 / "xml-cdcl.safetensors", V1 / "moments.parquet"),
    (V1 / "xml-cdcl.safetensors", V1 / "moments.json"),
    (V1 / "cvse.safetensors", V1 / "matrix.npz"),
    *((path, path.with_suffix(".parquet")) for path in sorted(STORED.glob("v*/runs/*.safetensors"))),
]


def assert_predicts(model, file, **more):
    fresh = cdcl_baselines.predict(model, annotations=V1 / "labels.csv", depth=3, **FEATURES, **more)
    stored = cdcl_bench.read_predictions(file)
    tables = [fresh.table(), (stored.ranked(3) if isinstance(stored, cdcl_bench.Similarities) else stored).table()]
    assert tables[0]["video_id"].tolist() == tables[1]["video_id"].tolist()
    np.testing.assert_allclose(*(table[["start", "end", "score"]] for table in tables), atol=1e-4)
    return fresh


@pytest.mark.parametrize(("checkpoint", "file"), CASES, ids=lambda path: str(path.relative_to(STORED)))
def test_stores_checkpoints_and_predictions(checkpoint, file):
    assert_predicts(checkpoint, file, subtitles=V1 / "subtitles" if checkpoint.stem in WITH_SUBTITLES else None)


def test_an_old_model_with_the_cosine_path_is_named_for_it():
    assert assert_predicts(*CASES[0]).provenance.model == "xml-cdcl-cosine"


def test_similarity_with_the_first_decoder():
    settings = {"length_prior": 0, "span_choice": "likeliest"}
    assert_predicts("similarity", V1 / "runs/similarity.parquet", settings=settings)


def test_a_stopped_run_goes_on_to_the_same_end():
    shutil.copytree(V1 / "stopped", "run")
    split = cdcl_bench.import_split("s", train=V1 / "labels.csv")
    size = {"width": 4, "heads": 2, "positions": 12, "cosine": True}
    recipe = {"epochs": 5, "learning_rate": 0.01, "precision": "float32", "dropout": 0, "epsilon": 1e-3}
    cdcl_baselines.train("xml-cdcl", "run", split=split, **FEATURES, **size, **recipe)
    assert_predicts("run", V1 / "runs/resumed.parquet")
