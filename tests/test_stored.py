"""Files that a released version stored still open and still give what they gave. All are synthetic."""

import numpy as np
import pytest

import cdcl_baselines
import cdcl_bench
from tests.conftest import ROOT


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/stored").iterdir()), ids=lambda folder: folder.name)
@pytest.mark.parametrize(
    ("model", "name"), [("xml-cdcl", "moments.parquet"), ("xml-cdcl", "moments.json"), ("cvse", "matrix.npz")]
)
def test_stores_checkpoints_and_predictions(folder, model, name):
    given = {
        "annotations": folder / "labels.csv",
        "queries": folder / "queries",
        "video": folder / "video",
        "device": "cpu",
    }
    fresh = cdcl_baselines.predict(folder / f"{model}.safetensors", **given, depth=3).table()
    stored = cdcl_bench.read_predictions(folder / name)
    stored = (stored.ranked(3) if isinstance(stored, cdcl_bench.Similarities) else stored).table()
    assert fresh["video_id"].tolist() == stored["video_id"].tolist()
    np.testing.assert_allclose(fresh[["start", "end", "score"]], stored[["start", "end", "score"]], atol=1e-4)
