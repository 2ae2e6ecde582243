import re
from pathlib import Path

import numpy as np
import pytest

import cdcl_bench
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.conftest import labels, refused, run, write


@pytest.fixture
def blind(split):
    run("predict", "fixed-window", "--split", "toy", "-o", "p.json")
    return "p.json"


@pytest.mark.parametrize(("suffix", "magic"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_heatmaps_share_a_scale_and_are_the_same_bytes_each_time(split, suffix, magic):
    figure = cdcl_bench.plot_density(split, f"a.{suffix}")
    run("plot", "density", "-o", f"b.{suffix}")
    assert Path(f"a.{suffix}").read_bytes() == Path(f"b.{suffix}").read_bytes()
    assert Path(f"a.{suffix}").read_bytes().startswith(magic)
    assert len({axes.images[0].get_clim() for axes in figure.axes[:5]}) == 1


def test_without_a_probe_the_report_describes_the_gap_and_claims_no_cause(blind):
    printed = " ".join(run("report", blind, "-o", "r.html").split())
    html = Path("r.html").read_text()
    assert "a gap of +" in printed and "cannot show whether" in printed
    assert all(
        "probe make --split toy@v1 --subset test" in text and "pull" not in text.split() for text in (printed, html)
    )
    assert "<h1>fixed-window on test of toy@v1</h1>" in html and "Type vt needs both" in html
    assert html.count('src="data:image/png') == html.count("src=") == 6


def test_with_a_probe_the_report_opens_with_its_verdict(blind):
    run("probe", "run", "fixed-window", "--split=toy", "-o", "probe")
    printed = run("report", blind, "--probe", "probe", "probe/predictions.parquet", "-o", "r.html", "--title=<script>")
    html = Path("r.html").read_text()
    assert printed.startswith("leans: ") and '<div class="verdict"><p>leans: fixed-window' in html
    named = run("report", blind, "--probe", "probe", "Ours=probe/predictions.parquet", "-o", "named.html")
    assert named.startswith("leans: Ours ")
    assert "Recall at each of the five places" in html and "probe make" not in html
    assert "<script>" not in html and "&lt;script&gt;" in html


def test_the_position_chart_does_not_show_length():
    queries = synthetic_queries(1000)
    is_long = np.diff(queries.windows) > 8
    predictions = cdcl_bench.predictions_from_arrays(queries.ids, np.where(is_long, queries.windows, [0, 0.01]))
    diagnosis = cdcl_bench.diagnose(predictions, annotations=queries)
    by_place, by_length = diagnosis.slices("position"), diagnosis.recall("length")
    assert np.ptp([each.recall.value for each in by_place.values()]) < 6
    assert np.ptp([each.value for each in by_length.values()]) == 100
    shown = [label.get_text() for label in cdcl_bench.plot_recall(diagnosis).axes[0].get_yticklabels()]
    assert shown == [f"{name} (n = {each.queries:,})" for name, each in by_place.items()]


def test_the_worst_failures_are_drawn_in_order_and_in_the_given_units():
    source = labels([10, 20], [10, 20], [10, 20], [40, 70], desc="<b>")
    write("xml/seed0.csv", "query_id,start,end\n1,.3,.4\n2,.8,1\n3,.1,.2\n4,0,.05\n")
    run("report", "xml/seed0.csv", "--annotations", source, "--units=fraction", "--iou=0.3", "-o", "r.html")
    html = Path("r.html").read_text()
    assert re.findall(r"Query (\d), video", html) == ["2", "4", "1"] and "<h1>xml on labels.jsonl</h1>" in html
    assert 'class="predicted" style="left: 80.0%; width: 20.0%"' in html and "<b>" not in html


@pytest.mark.parametrize("figure", [["predictions"], ["recall", "--by", "length", "--iou=0.7"], ["prior"]])
def test_each_figure_is_available_alone(blind, figure):
    run("plot", *figure, blind, "-o", "f.svg")
    assert Path("f.svg").stat().st_size > 5000


def test_refusals(split):
    assert ".png, .pdf or .svg" in refused("plot", "density", "-o", "f.jpg")
    assert ".html" in refused("report", "missing.json", "-o", "r.txt")
    np.save("m.npy", np.random.default_rng(0).random((250, 50)))
    assert "no moments" in refused("report", "m.npy", "--annotations", split.folder / "test.jsonl", "-o", "r.html")
