"""A smaller gallery, a tie, a copy of a file or a few queries must not make a result look better than it is."""

import gzip
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests import made_up
from tests.conftest import answers, labels, refused, run, scored, write
from tests.peers import captions_of


def similarities(queries, skill=1.5, seed=0):
    return np.random.default_rng(seed).normal(size=(len(queries), len(queries.videos))) + skill * (
        queries.video[:, None] == np.arange(len(queries.videos))
    )


def in_layout(layout, queries, matrix, searched, depth):
    """The best `depth` of the videos that each query searched."""
    if layout == "matrix":
        return cdcl_bench.Similarities(np.where(searched, matrix, -1e4), queries.ids, queries.videos)
    query, video = searched.nonzero()
    table = pd.DataFrame({"task": layout, "query_id": np.array(queries.ids)[query], "score": matrix[query, video]})
    table = table.assign(video_id=np.array(queries.videos)[video], start=0.0, end=9.0, number=query)
    table = table.sort_values(["number", "score"], ascending=[True, False]).groupby("number").head(depth)
    return table.drop(columns="number")


@pytest.mark.parametrize("layout", ["VR", "VCMR", "T2V", "matrix"])
def test_subsets_that_were_searched_apart(split, layout):
    queries = split.queries("test")
    is_ood = np.isin(queries.videos, split.videos("test_ood"))
    apart = is_ood[queries.video][:, None] == is_ood
    for searched in (apart, apart | is_ood[queries.video][:, None]):  # also where only test-IID had it easier
        result = cdcl_bench.score(in_layout(layout, queries, similarities(queries), searched, 10))
        assert "apart" in result.gallery.name and not result.gallery.standard and not result.gaps
    honest = cdcl_bench.score(in_layout(layout, queries, similarities(queries), np.ones_like(apart), 10))
    assert honest.gallery.standard and honest.gaps


@pytest.mark.parametrize("layout", ["VR", "T2V", "matrix"])
@pytest.mark.parametrize(
    ("per_video", "shuffled", "depth"), [(5, False, 100), (5, False, 3), (5, True, 100), (1, True, 10), (1, False, 5)]
)
def test_a_search_within_batches(layout, per_video, shuffled, depth):
    queries = synthetic_queries(640 // per_video, per_video=per_video)
    batch = (np.random.default_rng(0).permutation(640) if shuffled else np.arange(640)) // 32
    in_batch = np.zeros((20, len(queries.videos)), bool)
    in_batch[batch, queries.video] = True
    given = in_layout(layout, queries, similarities(queries), in_batch[batch], depth)
    assert not cdcl_bench.score(given, annotations=queries).gallery.standard


@pytest.mark.parametrize("shard", [np.arange(640) % 8, np.repeat([0, 1, 2], [214, 213, 213])], ids=["in turn", "even"])
def test_a_search_within_the_shards_of_several_processes(shard):
    queries = synthetic_queries(128)
    in_shard = np.zeros((8, 128), bool)
    in_shard[shard, queries.video] = True
    given = in_layout("VR", queries, similarities(queries), in_shard[shard], 10)
    assert not cdcl_bench.score(given, annotations=queries).gallery.standard


def test_a_model_that_always_knows_the_programme_is_standard():
    queries = synthetic_queries(200)
    programme = np.random.default_rng(0).integers(6, size=200)
    matrix = similarities(queries) + 50 * (programme[queries.video][:, None] == programme)
    given = in_layout("VR", queries, matrix, np.isfinite(matrix), 10)
    assert cdcl_bench.score(given, annotations=queries).gallery.standard


@pytest.mark.parametrize("skill", [0, 2, 50])
@pytest.mark.parametrize("depth", [1, 2, 5, 100])
@pytest.mark.parametrize("likeness", [0, 2])
def test_an_honest_search_is_standard_however_short_its_lists(split, skill, depth, likeness):
    """With `likeness`, neighbouring videos resemble each other, as the clips of one programme do."""
    queries = split.queries("test")
    for seed in range(3):
        matrix = similarities(queries, skill, seed) + likeness * (queries.video[:, None] // 10 == np.arange(50) // 10)
        assert cdcl_bench.score(in_layout("VR", queries, matrix, np.isfinite(matrix), depth)).gallery.standard


def test_a_perfect_file_with_one_span_a_query_keeps_its_gap(split):
    queries = split.queries("test")
    result = cdcl_bench.score(cdcl_bench.predictions_from_arrays(queries.ids, queries.windows, queries.video_ids))
    assert result.gallery.standard and result.gaps["VCMR"]["R1@0.5"].raw.value == 0


def test_constant_scores_count_at_their_expectation_in_every_layout():
    truth = labels(*[[0, 9]] * 4)
    rows = [f"{query + 1},v{(query + step) % 4},0.0\n" for query in range(4) for step in range(4)]
    write("p.csv", "query_id,video_id,score\n" + "".join(rows))
    for name in ("p.parquet", "p.json"):
        run("convert", "p.csv", "--depth=2", "-o", name)
    for name in ("p.csv", "p.parquet", "p.json"):
        assert scored(name, "--annotations", truth)["metrics"]["VR"]["R@1"] == 25

    lists = [
        {"desc_id": query + 1, "predictions": [[(query + k) % 4, 0, 0, 0] for k in range(4)]} for query in range(4)
    ]
    official = scored(
        write("tvr.json", {"video2idx": {f"v{i}": i for i in range(4)}, "VR": lists}), "--annotations", truth
    )
    assert official["metrics"]["VR"]["R@1"] == 100 and "as in the official evaluators" in official["warnings"][0]


@given(st.lists(st.tuples(st.integers(0, 1), st.booleans()), min_size=1, max_size=6))
def test_tied_moments_count_as_the_mean_over_all_orders(rows):
    table = pd.DataFrame(
        [("VCMR", 1, "v0", i / 10 if hit else 50 + i, 9 if hit else 60, score) for i, (score, hit) in enumerate(rows)]
    )
    table.columns = ["task", "query_id", "video_id", "start", "end", "score"]
    figures = cdcl_bench.score(table, annotations=labels([0, 9]), units="seconds").metrics["VCMR"]
    orders = [sorted(order, key=lambda row: -row[0]) for order in permutations(rows)]
    for k in (1, 5):
        assert figures[f"R{k}@0.5"] == pytest.approx(
            100 * np.mean([any(hit for _, hit in order[:k]) for order in orders])
        )


def test_copies_of_one_file_are_not_seeds(split):
    queries = split.queries("test")
    for name, chance in (("a.json", 0.5), ("b.json", 0.6)):
        cdcl_bench.convert(answers(queries, np.random.default_rng(0).random(250) < chance), name, annotations=queries)
    write("a.json.gz", gzip.compress(Path("a.json").read_bytes()))
    cdcl_bench.read_predictions("a.json").table()[::-1].to_parquet("a.parquet")
    for seeds in ("a.json,a.json,a.json", "a.json,a.json.gz", "a.json,b.json,a.parquet"):
        assert "equal content" in refused("compare", f"A={seeds}", "b.json")
        assert "equal content" in refused("table", f"A={seeds}")


@pytest.mark.parametrize("decimals", [0, 6])
@pytest.mark.parametrize("with_labels", [True, False])
def test_shortened_lists_change_no_figure(with_labels, decimals):
    video, matrix = made_up.caption_case()
    queries = captions_of(video)
    whole = cdcl_bench.Similarities(matrix.round(decimals), queries.ids, queries.videos)
    expected = cdcl_bench.score(whole, annotations=queries).metrics
    cdcl_bench.convert(whole, "short.parquet", depth=10, annotations=queries if with_labels else ())
    for task, figures in cdcl_bench.score("short.parquet", annotations=queries).metrics.items():
        assert len(figures) >= 3 and figures == {name: expected[task][name] for name in figures}


def test_a_gap_is_never_certain(split):
    queries = split.queries("test")
    for hit in (True, False):
        for gap in cdcl_bench.score(answers(queries, [hit] * 250)).gaps["VMR"]["R1@0.5"]:
            assert gap.low < -5 and gap.value == 0 and gap.high > 5


def test_a_matched_gap_says_what_it_rests_on(real):
    names = ("highlight_val_release.jsonl", "highlight_test_with_gt.jsonl")
    split = cdcl_bench.make_split("qvhighlights-ood-eval", [real / "data/qvhighlights" / name for name in names])
    result = cdcl_bench.score(cdcl_bench.blind_predictions("whole-video", split.queries("test")))
    matched = result.gaps["VMR"]["R1@0.5"].length_matched
    assert matched is None or matched.high - matched.low > 20
    assert "22 of 153 test_iid" in " ".join(cdcl_bench.format_result(result).split())
