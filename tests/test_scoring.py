import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.predictions.nms import suppress_overlaps
from tests.conftest import answers, labels, refused, run, submission, write


def figures(predictions, annotations, task="VMR", **options):
    return cdcl_bench.score(predictions, annotations=annotations, **options).metrics[task]


def test_average_precision_by_hand():
    truth = write(
        "t.jsonl", {"qid": 1, "query": "q", "vid": "v", "duration": 60, "relevant_windows": [[0, 10], [20, 30]]}
    )
    predicted = write("p.jsonl", {"qid": 1, "pred_relevant_windows": [[20, 26, 0.1], [0, 10, 0.9], [0, 8, 0.5]]})
    found = figures(predicted, truth)
    assert (found["mAP@0.5"], found["mAP@0.75"], found["mAP"], found["R1@0.7"]) == pytest.approx((500 / 6, 50, 60, 0))


SPANS = st.tuples(st.integers(0, 12), st.integers(0, 12)).map(sorted)


@given(st.lists(st.tuples(SPANS, st.lists(st.tuples(st.integers(0, 2), SPANS), max_size=7)), min_size=3, max_size=3))
def test_recall_equals_a_direct_loop(queries):
    def iou(a, b):
        cover = max(a[1], b[1]) - min(a[0], b[0])
        return max(0, min(a[1], b[1]) - max(a[0], b[0])) / cover if cover > 0 else 0

    truth = labels(*(span for span, _ in queries), duration=12)
    lists = [[[video, *span] for video, span in predicted] for _, predicted in queries]
    for key, task in (("VCMR", "VCMR"), ("SVMR", "VMR")):
        found = figures(submission(lists, key), truth, task, units="seconds")
        for k, threshold in ((1, 0.5), (5, 0.3)):
            kept = [[row for row in rows if task == "VCMR" or row[0] == i][:k] for i, rows in enumerate(lists)]
            hits = [
                any(row[0] == i and iou(row[1:], queries[i][0]) >= threshold for row in rows)
                for i, rows in enumerate(kept)
            ]
            assert found[f"R{k}@{threshold}"] == pytest.approx(100 * np.mean(hits))


def test_worked_examples():
    assert figures(submission([[[0, 1, 3]]]), labels([0, 2]))["mIoU"] == pytest.approx(100 / 3)
    found = figures(submission([[[0, 0, 100]]]), labels([0, 50]))
    assert (found["R1@0.3"], found["R5@0.3"], found["dR1@0.3"], found["mIoU"]) == (100, 100, 50, 50)
    assert figures(submission([[[0, 10, 60]]]), labels([20, 60]))["dR1@0.7"] == pytest.approx(90)
    assert figures(submission([[[0, 0, 2]], []]), labels([0, 2], [0, 2]))["R1@0.5"] == 50
    assert figures(submission([[1, 0], [1]], "VR", ids=["1", "2"]), labels([0, 2], [0, 2]), "VR")["R@1"] == 50


def test_two_annotators_must_agree():
    truth = labels([[0, 5], [5, 10], [5, 10], [20, 25]])
    assert [figures(submission([[[0, *span]]]), truth)["R1@0.7"] for span in ([0, 5], [5, 10])] == [0, 100]


def test_wrong_counts_and_wrong_subset_are_named(split):
    assert "it has 20 queries and labels.jsonl has 1" in refused(
        "score", submission([[]] * 20), "--annotations", labels([0, 1])
    )
    cdcl_bench.write_predictions(cdcl_bench.blind_predictions("whole-video", split.queries("val")), "val.json")
    assert json.loads(run("score", "val.json", "--format", "json"))["subset"] == "val"
    assert "match no subset" in refused("score", "val.json", "--subset", "test")


def test_several_fitting_splits_are_listed(corpus, split):
    cdcl_bench.make_split("twin", corpus)
    cdcl_bench.write_predictions(cdcl_bench.blind_predictions("whole-video", split.queries("test")), "test.json")
    assert "--split twin@v1" in refused("score", "test.json")


def test_galleries_are_told_apart(split):
    queries, iid, ood = split.queries("test"), split.videos("test_iid"), split.videos("test_ood")

    def scored(second):
        videos = [[query.video, second(query)] for query in queries]
        return cdcl_bench.score(cdcl_bench.predictions_from_arrays(queries.ids, video_ids=videos))

    together = scored(lambda query: ood[0] if query.video in iid else iid[0])
    assert together.gallery.standard and together.gaps
    apart = scored(lambda query: iid[0] if query.video in iid else ood[0])
    assert "apart" in apart.gallery.name and not apart.gallery.standard and not apart.gaps
    outside = scored(lambda query: split.videos("train")[0])
    assert outside.gallery.name == "non-standard" and outside.metrics["VR"]["R@1"] == 100


def test_every_format_gives_both_test_subsets(split):
    queries = split.queries("test")
    run_file = cdcl_bench.convert(
        answers(queries, [query.subset == "test_iid" for query in queries]), "p.json", annotations=queries
    )
    record = json.loads(run("score", "p.json", "--format", "json", "--per-query", "each.csv"))
    assert (record["split"], record["version"], record["gallery"], record["queries"]) == (
        "toy",
        1,
        "test",
        len(run_file.query_ids),
    )
    assert [record["by_subset"][name]["metrics"]["VMR"]["R1@0.5"] for name in ("test_iid", "test_ood")] == [100, 0]
    assert 100 * pd.read_csv("each.csv")["VMR R1@0.5"].mean() == pytest.approx(record["metrics"]["VMR"]["R1@0.5"])
    table = pd.read_csv(write("scores.csv", run("score", "p.json", "--format", "csv"))).set_index(["group", "metric"])
    assert table["value"]["gap raw", "R1@0.5"] == pytest.approx(100)
    for style, mark in (("table", "test_ood"), ("markdown", "| test_ood |"), ("latex", r"test\_ood")):
        text = run("score", "p.json", "--format", style)
        assert mark in text and "100.00" in text and record["best_blind"] in text
    assert cdcl_bench.score("p.json").table()["test_iid"]["VMR", "mIoU"] == 100


def test_nms_reads_times_and_not_the_video_index():
    rows = [[7, 0, 10, 0.9], [7, 1, 10, 0.8], [7, 20, 30, 0.7], [2, 0, 10, 0.6]]
    kept = suppress_overlaps(cdcl_bench.read_predictions(submission([rows], "VCMR", videos=8)).tasks["VCMR"], 0.5)
    assert kept.score.tolist() == [0.9, 0.7, 0.6]


def test_changed_training_labels_are_named_and_not_passed_over(split):
    run("predict", "prior", "--split=toy", "-o", "p.json")
    train = split.folder / "train.jsonl"
    write(train, train.read_text().partition("\n")[2])
    assert "train.jsonl: does not hold the labels" in refused("score", "p.json")


def test_blind_baselines_follow_the_training_labels():
    train = cdcl_bench.read_annotations(labels(*[[20 + i % 3, 40 + i % 5] for i in range(30)], [70, 99]))
    asked = cdcl_bench.read_annotations(labels([10, 20], duration=50))
    scores = {
        name: figures(cdcl_bench.blind_predictions(name, asked, train), asked)
        for name in ("whole-video", "fixed-window", "prior")
    }
    assert scores["whole-video"]["mIoU"] == pytest.approx(20)
    assert scores["fixed-window"]["R1@0.5"] == scores["prior"]["R1@0.7"] == 100


def test_tables_show_the_thresholds_that_were_asked_for():
    truth = write("t.jsonl", {"qid": 1, "query": "q", "vid": "v", "duration": 60, "relevant_windows": [[0, 10]]})
    predicted = write("p.jsonl", {"qid": 1, "pred_relevant_windows": [[0, 9, 0.5]]})
    shown = run("score", predicted, "--annotations", truth, "--iou", 0.6, "--full").split()
    assert {name for name in shown if name.startswith("R1@")} == {"R1@0.6"} and "mAP-short" in shown
