"""Times in another unit are refused with its name, and valid files are never blocked."""

import numpy as np
import pytest

import cdcl_bench
from cdcl_bench.blind import BLIND
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.conftest import refused, run, scored

QUERIES = synthetic_queries(200)
IN_UNIT = {
    "fraction": lambda spans, duration: spans / duration,
    "percent": lambda spans, duration: np.floor(100 * spans / duration),
    "ms": lambda spans, duration: np.round(1000 * spans),
    "minutes": lambda spans, duration: spans / 60,
    "frames:25": lambda spans, duration: np.round(25 * spans),
    "frames:3": lambda spans, duration: np.round(3 * spans),
    "clips:2": lambda spans, duration: spans / 2,
    "clips:1.5": lambda spans, duration: np.round(spans / 1.5),
}


def model(queries, skill, seed=0):
    """Near the truth for that fraction of the queries, and elsewhere at another query's place."""
    rng = np.random.default_rng(seed)
    relative = queries.main_moments
    relative = np.where(rng.random((len(queries), 1)) < skill, relative, rng.permutation(relative))
    return np.sort(np.clip(relative + rng.normal(0, 0.01, relative.shape), 0, 1), axis=1) * queries.duration[:, None]


def score(queries, spans, **options):
    return cdcl_bench.score(cdcl_bench.predictions_from_arrays(queries.ids, spans), annotations=queries, **options)


@pytest.mark.parametrize("skill", [1, 0.5])
@pytest.mark.parametrize("unit", IN_UNIT)
def test_another_unit_is_named_and_can_be_given(unit, skill):
    spans = model(QUERIES, skill)
    given = IN_UNIT[unit](spans, QUERIES.duration[:, None])
    with pytest.raises(cdcl_bench.InputError, match=f"--units {unit}"):
        score(QUERIES, given)
    expected = score(QUERIES, spans).metrics["VMR"]["mIoU"]
    assert score(QUERIES, given, units=unit).metrics["VMR"]["mIoU"] == pytest.approx(expected, abs=6)
    assert score(QUERIES, given, units="seconds").metrics["VMR"]["mIoU"] < expected - 10


def test_starts_and_lengths_are_refused():
    queries = QUERIES.take(np.argsort(QUERIES.windows[:, 0])[:500])  # early moments, of which few are then reversed
    with pytest.raises(cdcl_bench.InputError, match="look like start and length"):
        score(queries, np.diff(queries.windows, prepend=0))


def valid_answers(queries):
    for skill in (0, 0.3, 1):
        spans = model(queries, skill)
        yield from (spans, np.round(spans), 2 * np.round(spans / 2), spans * 1.1)
    for name in BLIND:
        yield np.round(
            cdcl_bench.score(cdcl_bench.blind_predictions(name, queries, queries), annotations=queries).top_spans()
        )
    for span in ((0, 1), (0, 1.5), (0, 5), (20.8, 30)):
        yield np.tile(span, (len(queries), 1))


@pytest.mark.parametrize("videos", [1, 2, 5, 200])
def test_poor_blind_and_rounded_answers_in_seconds_are_scored(videos):
    queries = synthetic_queries(videos, seed=videos)
    assert all(0 <= score(queries, spans).metrics["VMR"]["mIoU"] <= 100 for spans in valid_answers(queries))


@pytest.mark.parametrize("dataset", ["activitynet/anet_test_iid.json", "tacos/test.json", "didemo/val_data.json"])
def test_on_real_labels(real, dataset):
    queries = cdcl_bench.read_annotations(real / "data" / dataset).take(range(1500))
    assert all(score(queries, spans).metrics for spans in valid_answers(queries))
    for skill in (1, 0.3):
        with pytest.raises(cdcl_bench.InputError, match="--units percent"):
            score(queries, IN_UNIT["percent"](model(queries, skill), queries.duration[:, None]))


def test_percentages_that_fit_inside_their_videos(inputs):
    inputs("percent-times")
    given = ("pred.jsonl", "--annotations", "labels.csv")
    assert "percentages" in refused("score", *given)
    assert scored(*given, "--units", "percent")["metrics"]["VMR"]["R1@0.5"] == 100
    run("convert", *given, "--units", "percent", "-o", "seconds.json")
    assert scored("seconds.json", *given[1:])["metrics"] == scored(*given, "--units", "percent")["metrics"]


def test_fractions_without_durations_or_with_an_overshoot(inputs):
    inputs("units-without-durations")
    assert "fractions" in refused("score", "pred.jsonl", "--annotations", "labels.txt")
    assert "no duration for AAAAA" in refused("score", "pred.jsonl", "--annotations", "labels.txt", "--units=fraction")
    inputs("broken-predictions")
    assert "--units fraction" in refused("score", "fractions.csv", "--annotations", "labels.csv")


def test_one_overshoot_is_no_evidence(inputs):
    inputs("seconds-called-frames")
    found = scored("pred.jsonl", "--annotations", "labels.csv")
    assert (found["metrics"]["VMR"]["R1@0.5"], found["warnings"]) == (100, [])


@pytest.mark.parametrize("unit", ["frames", "frames:0", "clips:nan", "hours", "ms:2"])
def test_an_unknown_unit_is_refused(unit):
    assert "--units must be" in refused("score", "p.json", "--units", unit)
