"""Our figures equal those of the official evaluators and of published results."""

import json
import subprocess
import sys

import pytest

import cdcl_bench
from tests import made_up
from tests.conftest import ROOT, given_folder, refused, run, scored, write, write_lines
from tests.official_values import STORED
from tests.peers import captions_of

TVR_CASES = json.loads((ROOT / "tests/expected/tvr_cases.json").read_text())
MADE_UP = json.loads(STORED.read_text())


def printed(predictions, annotations, style):
    return json.loads(run("score", predictions, "--annotations", annotations, "--format", style))


def under_keys_of(expected, found):
    return {key: under_keys_of(expected[key], found[key]) for key in expected} if isinstance(expected, dict) else found


@pytest.mark.parametrize("name", TVR_CASES)
def test_tvr_edge_cases(inputs, name):
    inputs("tvr_cases")
    assert under_keys_of(TVR_CASES[name], printed(f"{name}.json", "truth.jsonl", "tvr")) == TVR_CASES[name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing_and_unknown_query", "missing: 3; unknown: 9"),
        ("nan_time", "query 1, prediction 1: a time is missing, NaN"),
        ("repeated_query", "repeats query 1"),
        ("shared_video_index", "share the index 0"),
        ("unknown_video_index", "index 7 is not in"),
    ],
)
def test_tvr_cases_that_the_official_evaluator_gets_wrong_are_refused(inputs, name, cause):
    inputs("tvr_cases")
    assert cause in refused("score", f"refuse_{name}.json", "--annotations", "truth.jsonl")


def test_mid_size_tvr_case():
    labels, predictions = made_up.tvr_case()
    write_lines("labels.jsonl", labels)
    run("convert", write("p.json", predictions), "-o", "p.parquet")
    assert printed("p.json", "labels.jsonl", "tvr") == printed("p.parquet", "labels.jsonl", "tvr") == MADE_UP["tvr"]


def test_mid_size_qvhighlights_case():
    labels, predictions = made_up.qvhighlights_case()
    write_lines("labels.jsonl", labels)
    write_lines("p.jsonl", predictions)
    for name in ("p.parquet", "p.json"):
        run("convert", "p.jsonl", "-o", name)
    for name in ("p.jsonl", "p.parquet", "p.json"):
        found = printed(name, "labels.jsonl", "qvhighlights")
        assert under_keys_of(MADE_UP["qvhighlights"], found) == MADE_UP["qvhighlights"], name
    hit = scored("p.jsonl", "--annotations", "labels.jsonl")["intervals"]["all"]["HD"]["HIT@1-Good"]
    assert hit["low"] < hit["value"] < hit["high"] < hit["low"] + 12


def test_mid_size_caption_case():
    video, matrix = made_up.caption_case()
    for task, figures in cdcl_bench.score(matrix, annotations=captions_of(video)).metrics.items():
        assert figures == pytest.approx(MADE_UP["clip4clip"][task], abs=1e-4)


def test_full_size_tvr_submission(real, tvr_val):
    subprocess.run([sys.executable, real / "tools/make_tvr_submission.py", tvr_val, "full.json", "0"], check=True)
    expected = json.loads((real / "expected/tvr_val_seed0_metrics.json").read_text())
    assert printed("full.json", tvr_val, "tvr") == expected


@pytest.mark.parametrize("model", ["moment-detr", "qd-detr", "cg-detr", "taskweave", "vtg-gpt"])
def test_published_qvhighlights_figures(real, model):
    folder = real / "data/qvhighlights"
    expected = json.loads((folder / f"published/{model}_metrics.json").read_text())
    found = printed(folder / f"published/{model}.jsonl", folder / "highlight_val_release.jsonl", "qvhighlights")
    assert under_keys_of(expected, found) == expected


@pytest.mark.parametrize(
    ("dataset", "published"),
    [("charades", (75.35, 63.85, 46.84, 27.47, 6.64, 44.28)), ("anet", (66.05, 42.14, 24.58, 13.47, 4.52, 30.21))],
)
def test_published_figures_on_the_cd_splits(dataset, published):
    checkout, ious = given_folder("PEERS") / "ShufflingVideosForTSG", (0.1, 0.3, 0.5, 0.7, 0.9)
    predictions = checkout / f"grounding/ckp/{dataset}_cd/prediction_results_test_ood.json"
    (labels,) = checkout.glob(f"data/*-CD/{dataset}_test_ood.json")
    for annotations in ((), labels):  # against its own true spans, and joined to the dataset's
        figures = cdcl_bench.score(predictions, annotations=annotations, ious=ious, strict_iou=True).metrics["VMR"]
        assert tuple(round(figures[name], 2) for name in (*(f"R1@{iou}" for iou in ious), "mIoU")) == published
