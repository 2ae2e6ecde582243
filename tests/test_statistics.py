import numpy as np
import pytest
from scipy import stats

import cdcl_bench
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.statistics.gaps import length_cells
from cdcl_bench.statistics.resampling import fraction_interval, median_interval
from cdcl_bench.statistics.significance import Evidence, differences, gap_differences, holm
from tests import simulations
from tests.conftest import answers, refused, run, write


@pytest.mark.parametrize(("videos", "mean"), [(109, 0.03), (109, 0.3), (435, 0.6)])
def test_intervals_cover_the_truth(videos, mean):
    assert 93 <= simulations.coverage(videos, mean, 1500) <= 97


def test_gap_intervals_cover_the_truth():
    assert all(93 <= share <= 97 for share in simulations.gap_coverage(1000))


@pytest.mark.parametrize(("seeds", "noise"), [(1, 0), (3, 0.03)])
def test_equal_methods_are_rarely_called_different(seeds, noise):
    assert simulations.false_alarms(200, seeds, noise, 1000) <= 6.5


@pytest.mark.parametrize("videos", [2, 3, 5, 6])
def test_a_few_videos_that_agree_prove_no_more_than_a_sign_test(videos):
    better, worse = (Evidence([hits] * videos, [3] * videos, [hits / 3]) for hits in (100.0, 0.0))
    found = differences([better, worse], [(0, 1)])
    assert found.p[0] == pytest.approx(stats.binomtest(videos, videos).pvalue)
    assert (found.low[0] > 0) == (found.p[0] < 0.05)


def test_no_interval_of_a_difference_goes_beyond_a_hundred_points():
    queries = synthetic_queries(2, per_video=1)
    runs = {"a": answers(queries, [False, False]), "b": answers(queries, [True, False])}
    (row,) = cdcl_bench.compare(runs, annotations=queries).difference_rows
    assert (row.low, row.high) == (-100, 100)


def test_the_parts_agree_with_scipy():
    wilson = stats.binomtest(30, 100_000).proportion_ci(method="wilson")
    assert fraction_interval(3e-4, np.sqrt(3e-4 * (1 - 3e-4) / 1e5), 100_000, 100_000) == pytest.approx(
        wilson, rel=1e-3
    )
    rng = np.random.default_rng(0)
    a, b = rng.normal(0.2, 1, 200), rng.normal(0, 1, 200)
    found, expected = differences([Evidence(list(x), [1] * 200, [0]) for x in (a, b)], [(0, 1)]), stats.ttest_rel(a, b)
    assert (found.low[0], found.high[0]) == pytest.approx(expected.confidence_interval(), abs=0.015)
    ranks = rng.geometric(0.05, 400).astype(float)
    percentile = stats.bootstrap([ranks], np.median, method="percentile", random_state=0).confidence_interval
    assert median_interval(ranks, np.arange(400), 0) == pytest.approx(percentile, abs=1)
    assert holm(np.array([0.04, 0.01, 0.03])).tolist() == pytest.approx([0.06, 0.03, 0.06])


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    return cdcl_bench.make_split(
        "large", write(folder / "a.jsonl", tvr.lines(synthetic_queries(6000))), splits_dir=folder
    )


def gap_of(split, chance):
    queries = split.queries("test")
    hit = np.random.default_rng(0).random(len(queries)) < chance(queries)
    return cdcl_bench.score(answers(queries, hit), split=split)


@pytest.mark.parametrize(
    "length", [lambda q: np.diff(q.windows)[:, 0] / 20, lambda q: 4 * np.diff(q.main_moments)[:, 0]]
)
def test_length_alone_gives_a_raw_gap_and_no_matched_one(large, length):
    raw, matched = gap_of(large, lambda queries: 0.9 * np.exp(-length(queries))).gaps["VMR"]["R1@0.5"]
    assert raw.low > 3 and matched.low < 0 < matched.high


def test_leaning_on_position_gives_both_gaps(large):
    result = gap_of(large, lambda queries: np.where(queries.main_moments[:, 0] < 0.15, 0.9, 0.1))
    raw, matched = result.gaps["VMR"]["R1@0.5"]
    assert raw.low > 3 and matched.low > 3
    cells, iid, hit = length_cells(result.queries), result.subsets["test_iid"], 100 * result.values["VMR"]["R1@0.5"]
    sides = [(hit[(cells == cell) & iid], hit[(cells == cell) & ~iid]) for cell in set(cells[iid]) & set(cells[~iid])]
    direct = np.average(
        [a.mean() - b.mean() for a, b in sides], weights=[len(a) * len(b) / (len(a) + len(b)) for a, b in sides]
    )
    assert matched.value == pytest.approx(direct)


def test_intervals_depend_on_the_seed_and_not_on_the_order(split):
    queries = split.queries("test")
    given = answers(queries, np.random.default_rng(0).random(len(queries)) < 0.4)
    backwards = queries.take(range(len(queries))[::-1])
    first, second, reseeded = (
        cdcl_bench.score(given, annotations=q, seed=s).intervals["all"]["VMR"]["R1@0.5"]
        for q, s in ((queries, 0), (backwards, 0), (queries, 1))
    )
    assert first == pytest.approx(second) and first.low != reseeded.low


def test_a_difference_between_gaps_agrees_with_welchs_test():
    rng = np.random.default_rng(0)
    iid, ood = rng.normal([[0.5], [0]], 1, (2, 80)), rng.normal(0, 1, (2, 300))
    found = gap_differences(*([Evidence(list(x), [1] * len(x), [0]) for x in side] for side in (iid, ood)), [(0, 1)])
    expected = stats.ttest_ind(iid[0] - iid[1], ood[0] - ood[1], equal_var=False)
    assert (found.low[0], found.high[0]) == pytest.approx(expected.confidence_interval(), abs=0.02)


def test_compare_tells_a_larger_gap_from_a_lower_level(split):
    queries, rng = split.queries("test"), np.random.default_rng(0)
    is_iid = np.array(queries.subsets) == "test_iid"
    chances = {"level": 0.8, "lower": 0.3, "leaning": np.where(is_iid, 0.95, 0.2)}
    found = cdcl_bench.compare({name: answers(queries, rng.random(250) < p) for name, p in chances.items()}).gap_rows
    assert [(row.method, row.corrected_p < 0.05) for row in found] == [("lower", False), ("leaning", True)]


def test_compare(split):
    queries, rng = split.queries("test"), np.random.default_rng(0)
    hits = {
        name: rng.random((3, len(queries))) < chance for name, chance in (("weak", 0.2), ("twin", 0.2), ("strong", 0.8))
    }
    for name, seeds in hits.items():
        for seed, hit in enumerate(seeds):
            cdcl_bench.convert(answers(queries, hit), f"{name}/{seed}.json", annotations=queries)
    found = cdcl_bench.compare(list(hits))
    figures = 100 * hits["strong"][:, [query.subset == "test_ood" for query in queries]].mean(1)
    assert found.mean_rows[-1][3:] == pytest.approx((3, figures.mean(), figures.std(ddof=1)))
    assert [(row.method, row.corrected_p < 0.05) for row in found.difference_rows] == [
        ("twin", False),
        ("strong", True),
    ] * 2
    assert len(cdcl_bench.compare(list(hits), all_pairs=True).differences()) == 6
    assert r"a\_b \& 50\%" in run("compare", "weak", "a_b & 50%=strong/0.json,strong/1.json", "--format", "latex")
    cdcl_bench.convert(cdcl_bench.blind_predictions("whole-video", split.queries("val")), "val.json")
    assert "different queries" in refused("compare", "weak", "val.json")
    assert "do not both have" in refused("compare", "weak", "twin", "--metric", "VR R@1")
