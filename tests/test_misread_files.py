"""Files that could be read in two ways give the right figure or are refused, and ordinary ones are read."""

import json
import logging
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from pyarrow import parquet

import cdcl_bench
from cdcl_bench.predictions.provenance import Provenance
from tests.conftest import answers, labels, refused, run, scored, submission, write

LABELS = ("--annotations", "labels.csv")


def r1(found, task="VMR"):
    return found["metrics"][task]["R1@0.5" if task in ("VMR", "VCMR") else "R@1"]


def warned(found, words):
    return any(words in warning for warning in found["warnings"])


def test_other_names_of_columns_are_read(inputs):
    inputs("unknown-columns")
    assert r1(scored("confidence.csv", *LABELS)) == 100
    assert r1(scored("start_time.csv", *LABELS)) == 0


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    ("name", "renamed", "cause"),
    [
        ("confidence", {"confidence": "logit"}, "numbers in logit"),
        ("start_time", {"start_time": "t0", "end_time": "t1"}, "numbers in t0, t1"),
        ("start_time", {"video_id": "start"}, "both start and start_time"),
    ],
)
def test_unknown_columns_that_could_decide_are_refused(inputs, suffix, name, renamed, cause):
    inputs("unknown-columns")
    table = pd.read_csv(f"{name}.csv").rename(columns=renamed)
    table.to_csv("p.csv", index=False)
    table.to_parquet("p.parquet")
    table.to_json("p.jsonl", orient="records", lines=True)
    assert cause in refused("score", f"p.{suffix}", *LABELS)


def test_other_unknown_columns_are_named():
    found = scored(
        write("p.csv", "query_id,start,end,comment\n1,0,9,fine\n1,3,4,poor\n"), "--annotations", labels([0, 9])
    )
    assert r1(found) == 100 and warned(found, "not used: comment")


def test_unsorted_lists(inputs):
    inputs("unsorted-json")
    assert r1(scored("t.json", *LABELS), "T2V") == r1(scored("t.csv", *LABELS), "T2V") == 100
    assert r1(scored("p.csv", *LABELS)) == 100
    run("convert", "p.jsonl", *LABELS, "-o", "p.parquet")
    for name in ("p.jsonl", "p.parquet"):
        found = scored(name, *LABELS)
        assert r1(found) == 0 and warned(found, "scores rise along 2 lists")


def test_repeated_rows(inputs):
    inputs("appended-twice")
    assert scored("once.csv", *LABELS)["metrics"]["VMR"]["R5@0.5"] == 100
    assert "rows repeat" in refused("score", "twice.csv", *LABELS)
    once = pd.read_csv("once.csv")
    for table in (pd.concat([once, once.query("query_id == 'q2'")]), pd.concat([once, once]).drop(columns="score")):
        assert "rows repeat" in refused("score", write("p.csv", table.to_csv(index=False)), *LABELS)
    padded = "query_id,start,end\nq1,10,20\nq1,10,20\nq2,30,40\nq2,0,1\nq2,30,40\n"
    assert r1(scored(write("p.csv", padded), *LABELS)) == 100


@pytest.mark.parametrize("with_labels", [(), LABELS])
@pytest.mark.parametrize("name", ["out.json", "out.parquet"])
def test_an_unstated_task_is_the_same_after_convert(inputs, name, with_labels):
    inputs("convert-task")
    run("convert", "p.csv", *with_labels, "-o", name)
    assert scored(name, *LABELS)["metrics"] == scored("p.csv", *LABELS)["metrics"]
    assert r1(scored(name, *LABELS), "VCMR") == 50


@pytest.mark.parametrize("depth", [1, 3])
def test_swapped_videos_without_a_task_are_ambiguous(split, depth):
    queries = split.queries("test")
    table = pd.concat([queries.table()[["query_id", "video_id", "start", "end"]].assign(rank=k) for k in range(depth)])
    table.iloc[[0, -1], 1] = table.iloc[[-1, 0], 1].to_numpy()
    assert "ambiguous" in refused("score", write("p.csv", table.to_csv(index=False)))
    assert r1(scored(write("p.csv", table.assign(task="VMR").to_csv(index=False)))) > 99


def test_reversed_spans(inputs):
    inputs("reversed-prediction")
    assert "2 of 2 spans are reversed" in refused("score", "pred.jsonl", *LABELS)
    found = scored(submission([[[0, 9, 0]], [[1, 0, 9]], [[2, 0, 9]]]), "--annotations", labels(*[[0, 9]] * 3))
    assert r1(found) == pytest.approx(200 / 3) and warned(found, "1 span is reversed") and warned(found, "Queries: 1.")


def test_a_wrong_video_index_is_named(inputs):
    inputs("broken-predictions")
    found = scored("wrong_index.json", *LABELS)
    assert r1(found) == 50 and warned(found, "1 query has no span in their own video")


def test_distances_and_the_causes_of_ties_are_named(inputs):
    inputs("constant-scores")
    found = scored("sims.npy", *LABELS)
    assert r1(found, "T2V") == pytest.approx(10) and warned(found, "all scores are equal")
    np.save("distances.npy", 1 - np.eye(10) + np.random.default_rng(0).random((10, 10)) / 2)
    assert warned(scored("distances.npy", *LABELS), "far below chance")
    np.save("twins.npy", [[2, 1, 0], [2, 1, 0], [0, 0, 1]])
    write("labels.csv", "video_id,caption\nv0,a bell rings\nv1,a bell rings\nv2,a dog\n")
    assert warned(scored("twins.npy", *LABELS), "'a bell rings' on v0, v1")


def test_a_newer_version_with_the_same_ids_is_not_picked_silently(corpus):
    table = cdcl_bench.read_annotations(corpus).table().drop(columns="query_id")
    old = cdcl_bench.make_split("mine", write("a.csv", table.to_csv(index=False)))
    queries = old.queries("test")
    given = cdcl_bench.convert(answers(queries, [True] * len(queries)), "p.json", annotations=queries)
    cdcl_bench.make_split("mine", write("b.csv", table.sort_values("query").to_csv(index=False)))
    message = refused("score", "p.json", "--split", "mine")
    assert "ambiguous" in message and "mine@v1" in message and "mine@v2" in message

    provenance = Provenance("m", "mine@v1", old.digest, queries.questions_digest)
    for name in ("own.json", "own.parquet"):
        cdcl_bench.write_predictions(cdcl_bench.Predictions(given.videos, given.tasks, provenance=provenance), name)
        assert (scored(name)["version"], r1(scored(name))) == (1, 100)
        assert "other sentences" in refused("score", name, "--split", "mine@v2")


def test_a_model_that_was_trained_on_the_test_videos_is_refused(split):
    queries = split.queries("test")
    provenance = Provenance("m", "other@v1", "0" * 64, queries.questions_digest, trained_videos=7)
    matrix = cdcl_bench.Similarities(np.eye(50)[queries.video], queries.ids, queries.videos, provenance=provenance)
    cdcl_bench.write_predictions(matrix, "p.npz")
    assert "trained on 7 of the videos" in refused("score", "p.npz")


@pytest.mark.parametrize(
    ("folder", "files", "task", "expected"),
    [
        ("tacos-avi-ids", ["pred.jsonl", "labels.json"], "VMR", 100),
        ("index-in-side-file", ["pred.json", "labels.jsonl", "video2dur_idx.json"], "VR", 200 / 3),
        ("paragraph-retrieval", ["sims.npy", "labels.json"], "T2V", 200 / 3),
        ("video-caption-json", ["sims.npy", "labels.json"], "T2V", 100),
        ("queries-without-a-moment", ["pred.jsonl", "labels.jsonl"], "VMR", 50),
        ("predictions-called-annotations", ["pred.json", "labels.csv"], "VMR", 100),
    ],
)
def test_ordinary_files_are_read(inputs, folder, files, task, expected):
    inputs(folder)
    found = scored(files[0], *(f"--annotations={name}" for name in files[1:]))
    assert r1(found, task) == pytest.approx(expected)
    assert ("paragraph" in found["protocol"]) == (folder == "paragraph-retrieval")
    if folder == "queries-without-a-moment":
        assert found["queries"] == 2 and warned(found, "1 query has no moment in the video: 2")


def test_video_indices_come_from_the_split(split):
    queries, index = split.queries("test"), json.loads((split.folder / "video2dur_idx.json").read_text())["test"]
    lists = [{"desc_id": query.id, "predictions": [index[query.video][1]]} for query in queries]
    assert r1(scored(write("p.json", {"VR": lists})), "VR") == 100


def test_clock_times_and_unanswered_rows():
    truth = write("labels.csv", "video_id,start,end,duration,query\nA,10,3723.5,4000,a\nB,1,2,9,b\n")
    for text in (
        "query_id,start,end\nA#0,00:10,1:02:03.5\nB#0,,\n",
        "query_id,video_id,start,end,score\nA#0,A.mp4,10,3723.5,1\nB#0,B,,,\n",
    ):
        assert scored(write("p.csv", text), "--annotations", truth)["metrics"]["VMR"]["mIoU"] == 50


def test_a_subset_of_the_answered_queries_is_scored_for_vmr(split):
    queries = split.queries("test")
    given = cdcl_bench.convert(answers(queries, np.array(queries.subsets) == "test_ood"), "p.json", annotations=queries)
    both = cdcl_bench.Predictions(given.videos, {"VCMR": given.tasks["VMR"], "VMR": given.tasks["VMR"]})
    result = cdcl_bench.score(both, subset="test_ood")
    assert list(result.metrics) == ["VMR"] and result.metrics["VMR"]["R1@0.5"] == 100
    assert "VCMR is left out" in result.warnings[0]
    assert r1(scored("p.json", "--subset", "test_iid")) == 0


def test_tensors_and_dicts_are_scored():
    truth = cdcl_bench.read_annotations(labels([0, 8], [16, 32]))
    spans = torch.tensor([[[0.0, 8]], [[1, 2]]], requires_grad=True)
    for given in (
        cdcl_bench.predictions_from_arrays(torch.tensor([1, 2]), spans.bfloat16()),
        cdcl_bench.predictions_from_arrays([1, 2], list(spans)),
        {1: spans[0], 2: spans[1].bfloat16()},
        {"1": (0, 8), "2": []},
        {1: [[0, 8, 0.9], [3, 4, 0.1]], 2: "no idea"},
    ):
        assert cdcl_bench.score(given, annotations=truth).metrics["VMR"]["R1@0.5"] == 50
    assert cdcl_bench.score(torch.eye(2, requires_grad=True).bfloat16(), annotations=truth).metrics["T2V"]["R@1"] == 100


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_running_out_of_memory_is_said():
    rows = 1 << 22
    part = pa.table({"query_id": np.ones(rows, np.int64), "start": np.zeros(rows), "end": np.ones(rows)})
    with parquet.ParquetWriter("big.parquet", part.schema) as writer:
        for _ in range(16):
            writer.write_table(part)
    code = (
        "import resource, pyarrow.parquet, cdcl_bench.scoring.evaluation, cdcl_bench.cli\n"
        "used = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize()\n"
        "resource.setrlimit(resource.RLIMIT_AS, (used + (700 << 20),) * 2)\n"
        "cdcl_bench.cli.main()"
    )
    command = [sys.executable, "-c", code, "score", "big.parquet", "--annotations", labels([0, 1])]
    assert "Memory ran out" in subprocess.run(command, capture_output=True, text=True).stderr


def test_a_warning_is_given_once_in_a_loop(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("cdcl_bench"), "propagate", True)
    truth = cdcl_bench.read_annotations(labels([0, 8], [3, 9], [1, 5], [2, 6], [50, 104]))
    results = [
        cdcl_bench.score({i + 1: (5, 4) if i <= epoch % 2 else (0, 8) for i in range(5)}, annotations=truth)
        for epoch in range(4)
    ]
    assert len({id(record) for record in caplog.records}) == 2 and all(len(each.warnings) == 2 for each in results)
