import json
from itertools import permutations
from pathlib import Path
from unittest import mock

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.files.schemas import SCHEMAS
from tests.conftest import refused, run, write


def captions(*videos):
    return cdcl_bench.read_annotations(
        pd.DataFrame({"query_id": range(len(videos)), "video_id": list(videos), "caption": "x"})
    )


def scored(matrix, videos):
    return cdcl_bench.score(np.array(matrix, float), annotations=captions(*videos))


def test_real_matrix(real):
    folder = real / "data/msrvtt"
    arguments = (folder / "cap4video_msrvtt_video_matrix.npy", "--annotations", folder / "MSRVTT_JSFUSION_test.csv")
    found = json.loads(run("score", *arguments, "--format", "json"))
    for task, expected in json.loads((real / "expected/cap4video_metrics.json").read_text()).items():
        assert found["metrics"][task] | {"tied_queries": found["tied_queries"][task]} == pytest.approx(
            expected, abs=1e-3
        )


def test_worked_examples():
    tied = scored([[1, 1, 0], [0, 1, 0], [0, 0, 1]], "abc")
    assert tied.metrics["T2V"]["R@1"] == pytest.approx(250 / 3) and tied.ties["T2V"] == 1
    assert "T2V 1" in cdcl_bench.format_result(tied).replace("\n", " ")
    assert scored(np.zeros((10, 10)), "abcdefghij").metrics["T2V"]["R@1"] == pytest.approx(10)
    many = scored([[0.9, 0.8], [0.7, 0.6], [0.2, 0.5], [0.4, 0.3]], "aabb")
    assert (many.metrics["T2V"]["MnR"], many.metrics["V2T"]["MnR"]) == (1.25, 1.5)
    assert "best caption" in many.to_dict()["v2t_rule"]


@given(st.lists(st.lists(st.integers(0, 2), min_size=4, max_size=4), min_size=6, max_size=6))
def test_ties_count_as_the_mean_over_all_orders(matrix):
    def expected(rows, truth):
        ranks = [
            [sorted(order, key=lambda c: -row[c]).index(t) + 1 for order in permutations(range(4))]
            for row, t in zip(rows, truth, strict=True)
        ]
        return pytest.approx((100 * np.mean(np.equal(ranks, 1)), np.mean(ranks)))

    truth, matrix = np.array([0, 1, 2, 3, 1, 1]), np.array(matrix)
    groups = np.array([matrix[truth == video].max(0) for video in range(4)])
    lists = cdcl_bench.Similarities(matrix, list("012345"), list("abcd")).ranked()
    for result in (scored(matrix, "abcdbb"), cdcl_bench.score(lists, annotations=captions(*"abcdbb"))):
        assert (result.metrics["T2V"]["R@1"], result.metrics["T2V"]["MnR"]) == expected(matrix, truth)
        assert (result.metrics["V2T"]["R@1"], result.metrics["V2T"]["MnR"]) == expected(groups.T, range(4))


def test_ids_make_any_order_and_layout_equal():
    matrix, truth = np.random.default_rng(0).integers(0, 4, (4, 2)), captions(*"abbb")
    expected, rows = cdcl_bench.score(matrix, annotations=truth), [2, 0, 3, 1]
    np.savez("p.npz", similarity=matrix[rows, ::-1], query_ids=rows, video_ids=["b", "a"])
    for name in ("p.npz", "lists.json", "lists.parquet", "again.npz"):
        cdcl_bench.convert("p.npz", name) if name != "p.npz" else None
        assert cdcl_bench.score(name, annotations=truth).metrics == expected.metrics
    assert expected.per_query()[["T2V R@1", "V2T R@1"]].count().tolist() == [4, 2]
    jsonschema.validate(
        json.loads(Path("lists.json").read_text()), json.loads((SCHEMAS / "ranked_lists.schema.json").read_text())
    )


def test_cut_off_lists_give_only_the_ranks_that_are_known():
    def figures(*lists):
        entries = [{"query_id": i, "video_ids": list(ids)} for i, ids in enumerate(lists)]
        return cdcl_bench.score(write("p.json", {"T2V": entries}), annotations=captions(*"abc"))

    most = figures("a", "b", "a")
    assert most.metrics["T2V"]["MdR"] == 1 and "MnR" not in most.metrics["T2V"] and "MnR cannot" in most.warnings[0]
    assert list(figures("a", "a", "a").metrics["T2V"]) == ["R@1", "R@5", "R@10"]
    assert not figures("a", "b", "z").gallery.standard


def test_a_matrix_is_turned_or_refused(split):
    turned = scored([[1, 0, 0], [0, 1, 1]], "abb")
    assert turned.metrics["T2V"]["R@1"] == 100 and "turned" in turned.warnings[0]
    truth = write("t.csv", "video_id,caption\na,x\nb,y\n")
    for matrix, cause in (
        ([[1, 0], [np.nan, np.nan]], "row 1"),
        (np.zeros((20, 2)), "has 20 rows"),
        (np.array([{}]), "pickled"),
    ):
        np.save("m.npy", matrix)
        assert cause in refused("score", "m.npy", "--annotations", truth)
    np.save("m.npy", np.zeros((250, 50)))
    assert "has no ids" in refused("score", "m.npy", "--split", "toy")
    assert "cut off" in refused("score", write("m.npy", Path("m.npy").read_bytes()[:500]), "--annotations", truth)


@given(st.integers(0, 10**6), st.integers(1, 9), st.integers(1, 9), st.sampled_from([None, 1, 3, 20]))
def test_lists_from_a_matrix_equal_a_stable_sort(seed, texts, videos, depth):
    matrix = np.random.default_rng(seed).integers(3, size=(texts, videos)).astype(np.uint8)
    with mock.patch("cdcl_bench.predictions.matrix.BLOCK_VALUES", 16):
        found = cdcl_bench.Similarities(matrix, [*"abcdefghi"[:texts]], [*"rstuvwxyz"[:videos]]).ranked(depth).tasks
    for task, scores in (("T2V", matrix), ("V2T", matrix.T)):
        expected = [sorted(range(len(row)), key=lambda i, row=row: -row[i])[:depth] for row in scores.tolist()]
        assert [own.tolist() for own in np.split(found[task].video, found[task].offsets[1:-1])] == expected


def test_lists_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr("cdcl_bench.predictions.matrix.MAX_LISTED", 10)
    np.savez("m.npz", similarity=np.eye(3), query_ids=[*"abc"], video_ids=[*"xyz"])
    assert "18 rows; the limit is 10" in refused("convert", "m.npz", "-o", "m.parquet")
    run(
        "convert",
        "m.npz",
        "--depth=1",
        "--annotations",
        write("t.csv", "query_id,video_id,caption\na,x,1\nb,y,2\nc,z,3\n"),
        "-o",
        "m.parquet",
    )
