"""The verdict on models whose answer is known. `tests.probe_simulations` measures its error rates."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.demo import write_synthetic_features
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.plots.places import plot_places
from cdcl_bench.presentation.probes import conclusion
from cdcl_bench.probes.making import make_probe
from cdcl_bench.probes.running import probe_model
from cdcl_bench.probes.scoring import compare_probes, score_probe
from tests.conftest import labels, refused, run, write
from tests.probe_simulations import INNOCENT, LEANING, Simulation


@pytest.fixture(scope="module")
def medium():
    return Simulation(0)


@pytest.fixture(autouse=True)
def _same_answers_in_any_order(medium):
    medium.rng = np.random.default_rng(0)


@pytest.mark.parametrize("corpus", ["medium", "long"])
def test_models_with_no_prior_are_not_accused_and_those_that_favour_both_edges_not_cleared(corpus):
    simulation = Simulation(1, corpus)
    verdicts = {name: simulation.result(model(simulation)).verdict for name, model in (INNOCENT | LEANING).items()}
    assert all(verdicts[name] != "leans" for name in INNOCENT), verdicts
    assert all(verdicts[name] != "does not lean" for name in LEANING), verdicts
    assert verdicts["perfect"] == verdicts["half right, half random"] == "does not lean"
    assert all(verdicts[name] == "leans" for name in LEANING if "usual" in name or "middle" in name), verdicts


@pytest.mark.parametrize(
    ("model", "opening"),
    [
        (Simulation.usual, "leans: the model favours the start"),
        (lambda each: each.duration - each.usual()[:, ::-1], "leans: the model favours the end"),
        (Simulation.middle, "leans: the model favours the middle"),
        (Simulation.edges, "leans: the model favours both edges"),
        (Simulation.uniform, "cannot tell: the recall anywhere"),
        (lambda each: each.duration * [0, 1], "cannot tell: the recall anywhere"),
        (Simulation.perfect, "does not lean: "),
    ],
)
def test_the_conclusion_names_its_reason(medium, model, opening):
    assert conclusion(medium.result(model(medium))).startswith(opening)


def test_a_model_that_never_finds_a_moment_at_an_edge_is_not_cleared(medium):
    spans = medium.truth.copy()
    spans[medium.probe.moved[:, [0, 4]]] = medium.truth[medium.probe.moved[:, [2]]]
    assert conclusion(medium.result(spans)).startswith("cannot tell: the model does clearly worse at both edges")


@pytest.mark.parametrize("errors", [(0.3, 0.3), (-0.3, -0.3), (0, 0.9), (-1.8, 0), (-0.4, 0.6)])
def test_a_constant_error_that_the_edges_cut_off_is_wholly_neutral(errors):
    simulation = Simulation(2, "long")
    for contrast in simulation.result(simulation.offset(*errors, noise=0)).findings.contrasts[:4]:
        assert contrast.neutral[0] - 1e-9 <= contrast.estimate.value <= contrast.neutral[1] + 1e-9


@pytest.mark.parametrize("length", [10, 30, 45])
def test_luck_is_what_a_blind_span_earns_however_long_the_moment(length):
    probe = make_probe("p", annotations=labels(*[[20, 20 + length]] * 30), clip_seconds=1)
    spans = np.tile([0, length], (len(probe.queries), 1))
    contrasts = score_probe(probe, cdcl_bench.predictions_from_arrays(probe.queries.ids, spans)).findings.contrasts
    assert contrasts[0].estimate.value == contrasts[4].estimate.value == pytest.approx(100)


def test_rounding_on_the_threshold_is_no_lean():
    source = synthetic_queries(100)
    probe = make_probe("p", annotations=source, clip_seconds=1.5)
    start, end = probe.queries.windows.T
    first_half = np.stack([start, (start + end) / 2 - 1e-7 * start], axis=1)
    result = score_probe(probe, cdcl_bench.predictions_from_arrays(probe.queries.ids, first_half))
    assert result.by_place[0]["R1@0.5"] > result.by_place[1]["R1@0.5"] + 10 and result.verdict != "leans"


def test_a_small_sample_cannot_clear_and_says_how_many_queries_would():
    small = Simulation(0, queries=30)
    result = small.result(small.perfect())
    needed = result.findings.queries_needed
    assert result.verdict == "cannot tell" and f"about {needed} queries" in conclusion(result)
    assert "from at least 20 videos" in conclusion(result) and "--at-most" not in conclusion(result)
    enough = Simulation(0, queries=needed)
    assert 30 < needed < 100 and enough.result(enough.perfect()).verdict == "does not lean"


def test_no_interval_of_a_contrast_goes_beyond_a_hundred_points():
    probe = make_probe("p", annotations=synthetic_queries(3, per_video=1))
    result = score_probe(probe, cdcl_bench.predictions_from_arrays(probe.queries.ids, probe.queries.windows))
    assert {(each.estimate.low, each.estimate.high) for each in result.findings.contrasts} == {(-100, 100)}


def test_figures_equal_a_direct_count_and_a_t_interval_over_videos(medium):
    spans = medium.mixed(medium.noisy(), medium.usual())
    result = medium.result(spans)
    both = np.stack([spans, medium.truth])
    overlap = (both[..., 1].min(0) - both[..., 0].max(0)) / (both[..., 1].max(0) - both[..., 0].min(0))
    table = result.per_query().assign(hit=100.0 * (overlap >= 0.5), video=medium.probe.source_video)
    by_place = table.groupby("place").hit.mean().to_dict()
    assert {place: figures["R1@0.5"] for place, figures in result.by_place.items()} == pytest.approx(by_place)
    assert result.anywhere["R1@0.5"] == pytest.approx(table.hit.mean())
    wide = table.pivot(index=["video", "source_id"], columns="place", values="hit")
    difference = wide[0.0] - wide[1.0]
    residuals = (difference - difference.mean()).groupby("video").sum()
    error = np.sqrt((residuals**2).sum() * len(residuals) / (len(residuals) - 1)) / len(difference)
    expected = stats.t.interval(0.95, len(residuals) - 1, difference.mean(), error)
    assert result.findings.contrasts[0].estimate[1:] == pytest.approx(expected, abs=0.25)


def test_a_lean_on_few_videos_is_no_stronger_for_their_many_queries():
    probe = make_probe("p", annotations=synthetic_queries(25, per_video=40))
    spans = probe.queries.windows.copy()
    spans[(probe.source_video < 3) & probe.rows_of("move", place=1.0)] = 0, 0.1
    result = score_probe(probe, cdcl_bench.predictions_from_arrays(probe.queries.ids, spans))
    assert result.findings.contrasts[0].estimate.value > 10 and result.verdict == "cannot tell"


def test_seeds_that_lean_opposite_ways_do_not_clear_their_method(medium):
    start = medium.usual()
    seeds = [medium.predictions(medium.mixed(medium.truth, each)) for each in (start, medium.duration - start[:, ::-1])]
    assert score_probe(medium.probe, *seeds).verdict != "does not lean"


def test_seeds_that_lean_by_different_amounts_are_accused(medium):
    seeds = [medium.predictions(medium.mixed(medium.truth, medium.usual(), fraction)) for fraction in (0.2, 0.8)]
    between = medium.predictions(medium.mixed(medium.truth, medium.usual(), 0.3))
    comparison = compare_probes(medium.probe, {"two": seeds, "one": [between]})
    assert comparison.results[0].verdict == "leans" and comparison.differences[0].more is None


def test_which_of_several_runs_leans_more(medium):
    start = medium.usual()
    runs = {
        "start": medium.mixed(medium.truth, start, 0.2),
        "end": medium.mixed(medium.truth, medium.duration - start[:, ::-1], 0.2),
        "middle": medium.mixed(medium.truth, medium.middle(), 0.6),
    }
    comparison = compare_probes(medium.probe, {name: [medium.predictions(spans)] for name, spans in runs.items()})
    assert [each.more for each in comparison.differences] == [None, "middle", "middle"]
    figure = plot_places(comparison.results)
    assert [text.get_text() for text in figure.legends[0].texts] == [f"{name}: leans" for name in runs]
    assert figure.axes[0].lines[0].get_ydata().tolist() == [
        f["R1@0.5"] for f in comparison.results[0].by_place.values()
    ]


def write_answers(name, probe, spans):
    rows = [f"{query},{start},{end}\n" for query, (start, end) in zip(probe.queries.ids, spans, strict=True)]
    return write(name, "query_id,start,end\n" + "".join(rows))


def test_the_score_command(corpus):
    probe = make_probe("p", annotations=corpus, kinds=["move", "pad", "swap"], at_most=150)
    perfect = write_answers("perfect.csv", probe, probe.queries.windows)
    early = write_answers("early.csv", probe, np.diff(probe.queries.windows) * [0, 1])
    printed = json.loads(run("probe", "score", "p", early, "--format=json", "--figure=places.pdf"))
    assert printed["verdict"] == "leans" and Path("places.pdf").read_bytes().startswith(b"%PDF")
    assert list(printed["by_place"]) == ["0", "0.25", "0.5", "0.75", "1"] and printed["by_place"]["0"]["R1@0.5"] == 100
    assert printed["anywhere"]["R1@0.5"] == pytest.approx(np.mean([f["R1@0.5"] for f in printed["by_place"].values()]))
    assert printed["pad"]["15"]["R1@0.5"] < 5 < printed["swap"]["R1@0.5"]
    assert run("probe", "score", "p", perfect).startswith("does not lean: ")
    assert "| perfect minus early | early |" in run("probe", "score", "p", perfect, early, "--format=markdown")
    make_probe("other", annotations=corpus, kinds=["swap"], at_most=150)
    assert "perfect.csv: answers other queries, or another probe" in refused("probe", "score", "other", perfect)
    unedited = write("unedited.csv", f"query_id,start,end\n{probe.source_ids[0]},1,2\n")
    assert "answers the unedited queries" in refused("probe", "score", "p", unedited)
    assert "no probe.json" in refused("probe", "score", ".", perfect)


def test_without_the_move_probe_there_is_no_verdict(corpus):
    probe = make_probe("p", annotations=corpus, kinds=["pad"], at_most=50)
    printed = run("probe", "score", "p", write_answers("perfect.csv", probe, probe.queries.windows))
    assert printed.startswith("cannot tell: only the move probe") and "after 10 s of padding" in printed


def test_a_function_is_probed_in_memory():
    source = synthetic_queries(120, per_video=1)
    clips = {}
    for query in source:
        times = np.arange(0, query.duration, 0.25)[:, None]
        clips[query.video] = (query.windows[0][0] <= times) & (times < query.windows[0][1])

    def follows_content(questions, given):
        assert all(question.text == source.texts[source.row_of[question.id]] for question in questions)
        return [0.25 * np.flatnonzero(rows)[[0, -1]] + [0, 0.25] for rows in given["video"]]

    result = probe_model(follows_content, annotations=source, video=clips, batch_size=7)
    assert result.verdict == "does not lean" and result.anywhere["R1@0.5"] == 100
    assert probe_model(lambda questions, _: [(0, 7)] * len(questions), annotations=source).verdict == "leans"
    seeds = probe_model(
        [follows_content, lambda questions, _: [(0, 7)] * len(questions)], annotations=source, video=clips
    )
    assert seeds.seeds == 2 and 50 < seeds.anywhere["R1@0.5"] < 65
    methods = {"content": follows_content, "early": lambda questions, _: [(0, 7)] * len(questions)}
    comparison = probe_model(methods, annotations=source, video=clips)
    assert comparison.results[0].anywhere == result.anywhere and comparison.differences[0].more == "early"
    assert plot_places({"Ours": result}).legends[0].texts[0].get_text() == "Ours: does not lean"
    assert not list(Path().iterdir())
    with pytest.raises(cdcl_bench.InputError, match="for each of 64"):
        probe_model(lambda questions, _: [(0, 7)], annotations=source)


def test_run_gives_what_score_gives_for_the_predictions_that_it_keeps(split):
    printed = json.loads(run("probe", "run", "fixed-window", "--split=toy", "--format=json", "-o", "p"))
    assert printed["verdict"] == "leans"
    assert printed == json.loads(run("probe", "score", "p", "fixed-window=p/predictions.parquet", "--format=json"))


def test_run_in_memory_gives_what_make_predict_and_score_give(split):
    features = write_synthetic_features(split.queries(), Path("features"))
    inputs = ["--video", features["video"], "--queries", features["queries"]]
    sample = ["--split=toy", "--at-most=30", "--kind=move", "--kind=pad", "--kind=swap"]
    run("probe", "make", *sample, *inputs, "-o", "p")
    run(
        "predict",
        "similarity",
        "--annotations=p/queries.jsonl",
        "--video=p/video",
        "--queries=p/queries",
        "-o",
        "s.json",
    )
    by_files = json.loads(run("probe", "score", "p", "s.json", "--format=json"))
    in_memory = json.loads(run("probe", "run", "similarity", *sample, *inputs, "--format=json"))
    assert all(in_memory[key] == by_files[key] for key in ("probe_digest", "verdict", "contrasts"))
    assert in_memory["pad"]["15"]["mIoU"] == pytest.approx(by_files["pad"]["15"]["mIoU"])
    assert in_memory["anywhere"]["R1@0.5"] > 3 * in_memory["swap"]["R1@0.5"]


def test_a_loaded_run_gives_what_its_name_gives(split):
    features = write_synthetic_features(split.queries(), Path("features"))
    inputs = {"video": features["video"], "queries": features["queries"]}
    loaded = cdcl_baselines.load_run("similarity", **inputs)
    by_name = cdcl_bench.run_probe("similarity", split=split, at_most=30, **inputs)
    assert cdcl_bench.run_probe(loaded, split=split, at_most=30).to_dict() == by_name.to_dict()
    expected = cdcl_baselines.predict("similarity", split=split, **inputs).table()
    assert cdcl_baselines.predict(loaded, split=split).table().equals(expected)
    with pytest.raises(cdcl_bench.InputError, match="is loaded already"):
        cdcl_baselines.predict(loaded, split=split, **inputs)


def test_a_clip_length_may_be_a_ratio(corpus):
    run("probe", "make", "--annotations", corpus, "--clip-seconds=16/30", "--at-most=5", "-o", "p")
    assert cdcl_bench.load_probe("p").manifest.parameters.clip_seconds == 16 / 30
    assert "a ratio such as" in refused("probe", "make", "--annotations", corpus, "--clip-seconds=1/0", "-o", "q")
