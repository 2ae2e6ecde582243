"""Against official code, where CDCL_BENCH_TEST_PEERS names a folder with the checkouts."""

import json

import numpy as np
import pytest

import cdcl_bench
from cdcl_bench.datasets import tvr
from tests.conftest import given_folder, run, write
from tests.official_values import STORED, official_values
from tests.peers import clip4clip_metrics, imported, random_captions


@pytest.mark.parametrize(("texts", "videos"), [(40, 40), (41, 41), (300, 25), (301, 30)])
def test_text_video_metrics_equal_clip4clips(texts, videos):
    queries, matrix = random_captions(texts, videos)
    theirs = clip4clip_metrics(given_folder("PEERS") / "CLIP4Clip", queries, matrix)()
    for ours, expected in zip(cdcl_bench.score(matrix, annotations=queries).metrics.values(), theirs, strict=True):
        found = [ours[name] for name in ("R@1", "R@5", "R@10", "MnR")]
        assert found == pytest.approx([expected[name] for name in ("R1", "R5", "R10", "MeanR")], abs=1e-4)
        assert 0 <= ours["MdR"] - expected["MedianR"] <= (0.5 if texts == 300 else 0)


def test_the_stored_official_values_are_the_evaluators_own():
    assert official_values(given_folder("PEERS")) == json.loads(STORED.read_text())


def test_didemo_equals_the_tvr_evaluator(real):
    peer, path = (
        imported(given_folder("PEERS") / "TVRetrieval", "standalone_eval.eval"),
        real / "data/didemo/val_data.json",
    )
    queries, rng = cdcl_bench.read_annotations(path), np.random.default_rng(0)
    truth = [
        {
            "desc_id": item["annotation_id"],
            "vid_name": item["video"],
            "ts": [[5 * a, 5 * b + 5] for a, b in item["times"]],
        }
        for item in json.loads(path.read_text())
    ]
    assert json.loads(tvr.lines(queries).splitlines()[0])["ts"] == truth[0]["ts"]
    starts = rng.integers(0, 6, (len(queries), 20))
    rows = np.stack(
        [
            queries.video[:, None] * (rng.random(starts.shape) < 0.7),
            5 * starts,
            5 * (starts + rng.integers(1, 3, starts.shape)),
            starts,
        ],
        2,
    )
    entries = [{"desc_id": item["desc_id"], "predictions": own} for item, own in zip(truth, rows.tolist(), strict=True)]
    record = {"video2idx": queries.video_of, "VCMR": entries, "SVMR": entries}
    expected = peer.eval_retrieval(record, truth, verbose=False, use_desc_type=False)
    assert json.loads(run("score", write("p.json", record), "--annotations", path, "--format", "tvr")) == expected
