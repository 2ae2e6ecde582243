"""Figures and digests as release 0.1.0 gave them, on synthetic data. A change to one needs a line in the changelog."""

import json

import numpy as np
import pytest

import cdcl_bench
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.conftest import ROOT, write, write_lines

PINNED = ROOT / "tests/expected/release_0.1.0.json"
KEYS = ("metrics", "intervals", "gaps", "by_subset", "by_type", "gallery", "protocol")


def noisy_spans(queries, rng, depth):
    truth = queries.windows[queries.window_offsets[:-1]]
    spans = np.sort(np.abs(truth[:, None] + rng.normal(0, 3, (len(queries), depth, 2))), axis=2)
    return np.minimum(spans, queries.duration[:, None, None]).round(2)


def noisy_videos(queries, rng, depth):
    """Distinct videos, with the true one often among the first."""
    scores = rng.normal(size=(len(queries), len(queries.videos)))
    scores[np.arange(len(queries)), queries.video] += 2
    return np.array(queries.videos)[np.argsort(-scores, axis=1)[:, :depth]]


def figures(predictions, **options):
    record = cdcl_bench.score(predictions, **options).to_dict()
    return {key: record[key] for key in KEYS}


def todays_outputs():
    rng = np.random.RandomState(0)
    corpus = write("corpus.jsonl", tvr.lines(synthetic_queries(1000)))
    splits = {name: cdcl_bench.make_split(name, corpus, criterion=name) for name in ("density", "location")}
    split = splits["location"]
    test = split.queries("test")
    spans, videos = noisy_spans(test, rng, 12), noisy_videos(test, rng, 12)
    matrix = rng.normal(size=(len(test), len(test.videos))).round(1)
    matrix[np.arange(len(test)), test.video] += 2
    several = [
        {"qid": i, "query": "q", "vid": f"v{i}", "duration": 150, "relevant_windows": [[a, a + 2 + i], [110, 118]]}
        for i, a in enumerate(rng.randint(0, 40, 60).tolist())
    ]
    highlights = cdcl_bench.read_annotations(write_lines("several.jsonl", several))
    arrays = cdcl_bench.predictions_from_arrays
    outputs = {
        "digests": {name: each.digest for name, each in splits.items()},
        "VMR": figures(arrays(test.ids, spans), split=split),
        "VMR clipped": figures(arrays(test.ids, spans), annotations=test, clip_labels=True, ious=[0.4]),
        "VCMR": figures(arrays(test.ids, spans, videos), split=split),
        "VR": figures(arrays(test.ids, video_ids=videos), split=split),
        "text-video": figures(cdcl_bench.Similarities(matrix, test.ids, test.videos), split=split),
        "mAP": figures(arrays(highlights.ids, noisy_spans(highlights, rng, 12)), annotations=highlights),
    }
    for name in ("whole-video", "fixed-window", "prior"):
        blind = cdcl_bench.blind_predictions(name, test, split.queries("train"))
        outputs[name] = figures(blind, split=split)["metrics"]
    return outputs


def assert_holds(found, pinned, place=""):
    """Keys that were added since are no difference."""
    if isinstance(pinned, dict):
        for key, value in pinned.items():
            assert_holds(found[key], value, f"{place}/{key}")
    else:
        assert found == pytest.approx(pinned, abs=1e-5), place


def test_figures_and_digests_are_those_of_the_first_release():
    assert_holds(todays_outputs(), json.loads(PINNED.read_text()))
