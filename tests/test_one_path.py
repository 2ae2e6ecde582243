"""Every layout and every command gives the same figures, and a new measure reaches all of them."""

import csv
import shutil
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cdcl_bench
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.tasks import TASKS
from tests.conftest import ROOT, answers, labels, run, scored, submission, write, write_lines
from tests.test_manual import blocks

QUERIES = synthetic_queries(4, per_video=2)
ENTRY = ("--method=m", "--features=f", "--hardware=h", "--selected-on=val")


def random_table(task, queries, seed, ties):
    """One row a prediction, best first. Some lists are empty."""
    rng, rows = np.random.default_rng(seed), []
    for query in queries:
        videos = rng.permutation(queries.videos)[: 4 if query.id == queries.ids[0] else rng.integers(5)]
        scores = np.sort(rng.integers(3, size=4) if ties else rng.random(4))[::-1]
        for video, score in zip(videos, scores, strict=False):
            start, end = np.sort(np.abs(query.windows[0] + rng.normal(0, 2, 2)))
            rows.append((task, query.id, query.video if task == "VMR" else video, start, end, float(score)))
        if not len(videos):
            rows.append((task, query.id, None, np.nan, np.nan, np.nan))
    table = pd.DataFrame(rows, columns=["task", "query_id", "video_id", "start", "end", "score"])
    return table if TASKS[task].timed else table.drop(columns=["start", "end"])


def by_hand(table, task):
    """The same lists in the JSON layouts, written without the package."""
    lists = {name: rows.dropna() for name, rows in table.groupby("query_id")}
    if task == "T2V":
        entries = [{"query_id": k, "video_ids": [*v["video_id"]], "scores": [*v["score"]]} for k, v in lists.items()]
        return [write("hand.json", {task: entries})]
    rows = {
        name: [
            [QUERIES.video_of[r["video_id"]], r.get("start", 0), r.get("end", 0), r["score"]] for _, r in own.iterrows()
        ]
        for name, own in lists.items()
    }
    entries = [{"desc_id": name, "predictions": own} for name, own in rows.items()]
    files = [write("hand.json", {"video2idx": QUERIES.video_of, task: entries})]
    if task == "VMR":
        lines = [{"qid": name, "pred_relevant_windows": [row[1:] for row in own]} for name, own in rows.items()]
        files.append(write_lines("hand.jsonl", lines))
    return files


@settings(max_examples=24)
@given(st.sampled_from(["VCMR", "VMR", "VR", "T2V"]), st.integers(0, 10**6), st.booleans())
def test_layouts_agree(task, seed, ties):
    table = random_table(task, QUERIES, seed, ties)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shuffled = table if ties and task == "VMR" else table.sample(frac=1, random_state=seed)
        shuffled.to_parquet("p.parquet")
        layouts = ["p.parquet", write("p.csv", shuffled.to_csv(index=False))]
        layouts.append(write("rows.jsonl", shuffled.to_json(orient="records", lines=True, double_precision=15)))
        if not ties or task in ("VMR", "T2V"):  # the official layout settles ties by its order
            layouts += by_hand(table, task)
        expected = cdcl_bench.score(table, annotations=QUERIES).metrics[task]
        for layout in layouts:
            converted = [f"{layout}.{suffix}" for suffix in ("json", "json.gz", "parquet")]
            for name in converted:
                cdcl_bench.convert(layout, name, annotations=QUERIES)
            for name in (layout, *converted):
                assert cdcl_bench.score(name, annotations=QUERIES).metrics == {task: pytest.approx(expected)}, name


def noisy_file(queries, name, seed, noise=2):
    spans = np.sort(np.abs(queries.windows + np.random.default_rng(seed).normal(0, noise, (len(queries), 2))), axis=1)
    cdcl_bench.convert(cdcl_bench.predictions_from_arrays(queries.ids, spans.round()), name, annotations=queries)
    return name


@settings(max_examples=6)
@given(st.integers(0, 10**6), st.sampled_from([None, "clips:1.1"]), st.booleans(), st.booleans())
def test_commands_agree(split, seed, units, strict_iou, clip_labels):
    options = {"units": units, "strict_iou": strict_iou, "clip_labels": clip_labels, "ious": (0.5, 0.6)}
    flags = [f"--{name.replace('_', '-')}" for name in ("strict_iou", "clip_labels") if options[name]]
    flags += ["--iou=0.5", "--iou=0.6", *([f"--units={units}"] if units else [])]
    shutil.rmtree("submissions", ignore_errors=True)
    ours, other = (noisy_file(split.queries("test"), f"{name}.json", seed + i) for i, name in enumerate("ab"))
    expected = scored(ours, *flags)["by_subset"]["test_ood"]["metrics"]["VMR"]["R1@0.5"]

    run("leaderboard", "add", "a", ours, *ENTRY, *flags)
    run("leaderboard", "check")
    rows = csv.DictReader(run("table", ours, "--format=csv", "--no-blind", *flags).splitlines())
    found = [
        cdcl_bench.compare([ours, other], **options).mean_rows[1].mean,
        cdcl_bench.diagnose(ours, **options).result.groups["test_ood"]["VMR"]["R1@0.5"],
        cdcl_bench.read_boards()[0].table()["OOD R1@0.5"][0],
        float(next(rows)["toy@v1 test_ood VMR R1@0.5"]),
    ]
    assert found == pytest.approx([expected] * 4, abs=1e-5)
    assert f"{expected:.2f}" in run("compare", ours, other, *flags)


def test_a_measure_that_is_added_as_the_manual_says_appears_everywhere(split):
    queries, name = split.queries("test"), "centre-error"
    files = [noisy_file(queries, f"{noise}.json", 0, noise) for noise in (4, 1)]
    exec(blocks(ROOT / "docs/extending.md", "python")[0], {})
    result = cdcl_bench.score(files[0])
    direct = np.abs(result.top_spans().mean(axis=1) - queries.windows.mean(axis=1)).mean()
    assert result.metrics["VMR"][name] == pytest.approx(direct) and result.gaps["VMR"][name].length_matched
    for style in ("table", "markdown", "latex", "csv", "json"):
        assert name in run("score", files[0], "--format", style)
    assert all(name in table for table in run("score", files[0], "--full", "--format=latex").split("\n\n"))
    assert all(name in table for table in run("compare", *files, "--format=latex").split("\n\n"))
    assert f"VMR {name}" in result.per_query()
    table = cdcl_bench.tabulate(files)
    assert [row.method for row in table.rows if row.figures[table.columns[-1]].is_best] == ["1"]  # lower is better
    run("report", files[0], "-o", "report.html")
    run("leaderboard", "add", "a", files[0], *ENTRY)
    assert name in Path("report.html").read_text() and f"OOD {name}" in cdcl_bench.read_boards()[0].table()


def test_the_summary_is_one_screen(split):
    queries = split.queries("test")
    given = cdcl_bench.convert(answers(queries, np.arange(250) % 3 == 0), "p.json", annotations=queries)
    cdcl_bench.write_predictions(
        cdcl_bench.Predictions(given.videos, dict.fromkeys(("VCMR", "VMR", "VR"), given.tasks["VMR"])), "p.json"
    )
    summary, full = run("score", "p.json"), run("score", "p.json", "--full")
    assert len(summary.splitlines()) <= 24 and max(map(len, summary.splitlines())) <= 88
    assert all(words in summary for words in ("test_iid", "gap", "whole-video", "chance")) and "dR1" in full
    assert "R5@" not in full and "R5@0.5" in scored("p.json")["metrics"]["VMR"]
    assert "random-span" in run("score", "p.json", "--annotations", split.folder / "test.jsonl")
    assert "<table" in cdcl_bench.score("p.json")._repr_html_()


def test_a_prediction_on_the_threshold():
    given = (submission([[[0, 0.1, 0.4]], [[1, 0, 9]]]), "--annotations", labels([0.1, 0.7], [0, 9]))
    usual, strict = scored(*given), scored(*given, "--strict-iou")
    assert [found["metrics"]["VMR"]["R1@0.5"] for found in (usual, strict)] == [100, 50]
    assert "--strict-iou would lower R1@0.5 by 50.00" in usual["notes"][0] and "strict IoU" in strict["protocol"]


def test_per_query_output_has_the_sentence_and_both_spans():
    run(
        "score",
        submission([[[0, 1, 5]], []]),
        "--annotations",
        labels([0, 6], [2, 3], desc="=1+1"),
        "--per-query=q.csv",
    )
    first, second = csv.DictReader(Path("q.csv").read_text().splitlines())
    shown = [first[name] for name in ("query", "true_start", "true_end", "predicted_start", "predicted_end")]
    assert shown == ["'=1+1", "0.0", "6.0", "1.0", "5.0"] and (second["true_end"], second["predicted_end"]) == (
        "3.0",
        "",
    )


@pytest.fixture
def runs(corpus, split):
    other = cdcl_bench.make_split("other", corpus, criterion="location")
    runs = []
    for name, noise in (("Base", 4), ("R&D_50%", 1)):
        for each in (split, other):
            files = [noisy_file(each.queries("test"), f"{noise}{each}{seed}.json", seed, noise) for seed in range(3)]
            runs.append(f"{name}={','.join(files)}")
    return runs


def test_the_table_for_a_paper(runs):
    rows = {row["method"]: row for row in csv.DictReader(run("table", *runs, "--format=csv").splitlines())}
    seeds = [
        scored(name)["by_subset"]["test_ood"]["metrics"]["VMR"]["mIoU"] for name in runs[3].split("=")[1].split(",")
    ]
    found = [float(rows["R&D_50%"][f"other@v1 test_ood VMR mIoU{end}"]) for end in ("", " sd", " p")]
    assert found == pytest.approx([np.mean(seeds), np.std(seeds, ddof=1), 0], abs=5e-3) and "whole-video" in rows
    (line,) = [line for line in run("table", *runs).splitlines() if line.startswith("| R")]
    assert line.count("**") == 2 * 12 and rf"**{found[0]:.2f} ± {found[1]:.2f}** \*" in line
    assert cdcl_bench.tabulate(runs).table().shape[1] == 12


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(runs):
    body = run("table", *runs, "--format=latex") + run("compare", *runs[::2], "--format=latex")
    write("paper.tex", rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], check=True, capture_output=True)
    assert Path("paper.pdf").stat().st_size > 1000
