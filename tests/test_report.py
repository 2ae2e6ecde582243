from pathlib import Path

import numpy as np
import pytest

import cdcl_bench
from tests.conftest import refused, run


@pytest.fixture
def guesses(split):
    run("predict", "fixed-window", "--split", "toy", "-o", "p.json")
    return "p.json"


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_heatmaps_share_a_scale_and_are_the_same_bytes_each_time(split, suffix, magic):
    figure = cdcl_bench.plot_density(split, f"a.{suffix}")
    run("plot", "density", "-o", f"b.{suffix}")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    assert Path(f"a.{suffix}").read_bytes().startswith(magic)
    assert len({axes.images[0].get_clim() for axes in figure.axes[:5]}) == 1


def test_the_verdict_tells_a_blind_model_from_a_perfect_one(split, guesses):
    blind = cdcl_bench.diagnose(guesses)
    recalls = [estimate.value for estimate in blind.recall("position").values()]
    assert recalls[0] > 15 and recalls[-1] == 0 and blind.commonness.pull.low > 20
    assert "nearer to the usual spans" in cdcl_bench.write_report(blind, "r.html")[-1]
    queries = split.queries("test")
    perfect = cdcl_bench.diagnose(cdcl_bench.predictions_from_arrays(queries.ids, queries.windows))
    gap, beside, pull = cdcl_bench.write_report(perfect, "r.html")
    assert "Neither gap" in gap and "above whole-video" in beside and "could be chance" in pull


def test_the_page_is_self_contained(guesses):
    run("report", guesses, "-o", "r.html", "--title", "<script>")
    html = Path("r.html").read_text()
    assert html.count('src="data:image/png') == html.count("src=") == 5
    assert "<script>" not in html and "&lt;script&gt;" in html


@pytest.mark.parametrize("figure", [["predictions"], ["recall", "--by", "length"], ["prior"]])
def test_each_figure_is_available_alone(corpus, guesses, figure):
    run("plot", *figure, guesses, "-o", "f.svg")
    assert Path("f.svg").stat().st_size > 5000


def test_refusals(split, guesses):
    assert ".png, .pdf or .svg" in refused("plot", "density", "-o", "f.jpg")
    np.save("m.npy", np.zeros((250, 50)))
    assert "no moments" in refused("report", "m.npy", "--annotations", split.folder / "test.jsonl", "-o", "r.html")
