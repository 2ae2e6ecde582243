import csv
import gzip
import json
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest

import cdcl_bench
from cdcl_bench.leaderboard import reports
from cdcl_bench.tasks import VMR
from tests.conftest import ROOT, answers, refused, run, write

ABOUT = ("--features", "made up", "--hardware", "none", "--selected-on", "val")
NAMES = ["<script>alert(1)</script>", "=1+1", "a_b & 50%"]
STORED = ROOT / "tests/stored/v1/leaderboard"


def predictions(split, file, chance):
    queries, rng = split.queries("test"), np.random.default_rng(list(file.encode()))
    cdcl_bench.convert(answers(queries, rng.random(len(queries)) < chance), file, annotations=queries)
    return file


def add(split, name, chances, *options, method=None):
    """One file for each chance of a hit."""
    files = [predictions(split, f"{name}{seed}.parquet", chance) for seed, chance in enumerate(np.ravel(chances))]
    return run("leaderboard", "add", name, *files, "--method", method or name, *ABOUT, *options)


def fill(split):
    for name, chance, method in zip("abc", (0.8, 0.77, 0.2), NAMES, strict=True):
        add(split, name, [chance] * 3, method=method)
    add(split, "peeked", 0.99, "--selected-on", "test")
    add(split, "dual", 0.95, "--other-test-queries", "dual softmax")


def build(**options):
    return cdcl_bench.build_site(reports=False, **options)


def ranks(board):
    return {row.entry.name: row.rank for row in board.rows}


def edit(name, change):
    record = json.loads(Path(name).read_text())
    change(record)
    write(name, record)


def inflate(results):
    results["tasks"]["VMR"]["figures"]["test_ood"]["R1@0.5"][0] = 99.0


def test_ranks_marks_and_downloads(split):
    fill(split)
    assert "All 5" in run("leaderboard", "check")
    (board,) = build(repository="https://example.org/board/")
    assert 'href="https://example.org/board"' in Path("site/submit.html").read_text()
    assert "https://example.org/board/tree/HEAD/submissions/a" in Path("site/entries/a.html").read_text()
    assert list(ranks(board).items()) == [("a", 1), ("b", 2), ("c", 3), ("peeked", None), ("dual", None)]
    assert [row.behind_first for row in board.ranked] == [False, False, True]
    (table,) = Path("site/downloads").glob("*.csv")
    assert {row["method"] for row in csv.DictReader(table.read_text().splitlines())} >= {NAMES[0], "'=1+1", NAMES[2]}
    latex = table.with_suffix(".tex").read_text()
    assert r"a\_b \& 50\%" in latex and r"\textless{}script\textgreater{}" in latex
    assert all("<script>alert" not in page.read_text() for page in Path("site").rglob("*.html"))
    assert not Path("site/published.html").exists()


def test_the_figure_ranks_however_noisy_the_seeds(split):
    for name, chances in {"best": 0.58, "next": 0.45, "third": 0.33, "noisy": (0.1, 0.25)}.items():
        add(split, name, chances, "--other-test-queries", "None.")
    shutil.copytree("submissions/next", "submissions/next-again")
    assert ranks(cdcl_bench.read_boards()[0]) == {"best": 1, "next": 2, "next-again": 2, "third": 4, "noisy": 5}


def test_the_lead_is_over_the_strongest_blind_baseline(split):
    add(split, "a", 0.6)
    test, train = split.queries("test"), split.queries("train")
    blind = {
        name: cdcl_bench.score(cdcl_bench.blind_predictions(name, test, train), split=split).groups["test_ood"]
        for name in cdcl_bench.blind.BLIND
    }
    strongest = max(figures["VMR"]["R1@0.5"] for figures in blind.values())
    (row,) = build()[0].table().to_dict("records")
    assert row["over blind"] == pytest.approx(row["OOD R1@0.5"] - strongest, abs=1e-4)
    assert f"{row['over blind']:.1f} points over blind" in Path("site/index.html").read_text()


def test_copies_of_one_file_are_not_seeds(split):
    write("copy.json.gz", gzip.compress(Path(predictions(split, "p.json", 0.5)).read_bytes()))
    run("convert", "p.json", "-o", "copy.parquet")
    for copy in ("copy.json.gz", "copy.parquet", "p.json"):
        assert "equal content" in refused("leaderboard", "add", "a", "p.json", copy, "--method=m", *ABOUT)


def test_other_rules_and_selection_on_the_scored_val_get_their_own_tables(split):
    add(split, "usual", 0.5, "--iou", "0.1", "--units", "seconds")
    add(split, "strict", 0.9, "--strict-iou")
    add(split, "tuned", 0.9, "--selected-on", "official-val")
    add(split, "tuned-too", 0.5, "--selected-on", "official-val")
    assert list(map(ranks, build())) == [{"usual": 1}, {"tuned": 1, "tuned-too": 2}, {"strict": 1}]
    assert "Selected on val" in Path("site/index.html").read_text()
    assert "R1@0.1" in Path("site/entries/usual.html").read_text()
    assert len(list(Path("site/downloads").glob("*.csv"))) == 3
    edit("submissions/strict/submission.json", lambda record: record.pop("scoring"))
    assert "other options" in refused("leaderboard", "build")


def test_retrieval_by_paragraph_is_not_ranked_with_retrieval_by_sentence(split):
    for name, queries in {"sentences": split.queries("test"), "paragraphs": split.queries("test").paragraphs()}.items():
        matrix = np.random.default_rng(0).random((len(queries), len(queries.videos)))
        np.savez(name, similarity=matrix, query_ids=queries.ids, video_ids=queries.videos)
        run("leaderboard", "add", name, f"{name}.npz", "--method=m", *ABOUT)
    assert list(map(ranks, build())) == [{"sentences": 1}, {"paragraphs": 1}] * 2


def test_units_are_recorded_and_change_no_table(split):
    queries = split.queries("test")
    rows = "".join(f"{q.id},{q.windows[0][0] * 1000},{q.windows[0][1] * 1000}\n" for q in queries)
    command = ["leaderboard", "add", "ms", write("ms.csv", "query_id,start,end\n" + rows), "--method=m", *ABOUT]
    assert "--units ms" in refused(*command)
    run(*command, "--units", "ms")
    add(split, "seconds", 0.5)
    assert "All 2" in run("leaderboard", "check")
    assert list(map(ranks, cdcl_bench.read_boards())) == [{"ms": 1, "seconds": 2}]


def test_an_edited_figure_is_refused_with_labels_and_marked_without(split):
    add(split, "a", 0.5)
    add(split, "b", 0.4)
    edit("submissions/a/results.json", inflate)
    assert "test_ood R1@0.5: 99.0 against" in refused("leaderboard", "build")
    assert not Path("site").exists()
    shutil.move("splits", "elsewhere")
    (board,) = build()
    assert {row.entry.name: row.entry.checked for row in board.rows} == {"a": False, "b": True}
    pages = ["index.html", "entries/a.html", f"downloads/{board.file}.tex"]
    assert all("nchecked" in Path("site", page).read_text() for page in pages)
    assert "nchecked" not in Path("site/entries/b.html").read_text()
    run("leaderboard", "check", "--update", "--splits-dir", "elsewhere")
    assert all(row.entry.checked and row.cells[0].value < 99 for row in build()[0].rows)


def test_one_entry_can_be_checked_and_a_shared_fault_is_told_once(split):
    for name in "ab":
        add(split, name, 0.5)
    assert "All 1" in run("leaderboard", "check", "b")
    (split.folder / "test_ood.jsonl").unlink()
    assert "2 of 2 entries fail:\n  a, b: toy@v1 has no label files" in refused("leaderboard", "check")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("results.json", lambda r: r["tasks"]["VMR"]["evidence"][0].__setitem__(0, 1.0), "evidence"),
        ("results.json", lambda r: r["tasks"]["VMR"]["figures"].pop("test_ood"), "figures"),
        ("results.json", lambda r: r["tasks"]["VMR"]["gap"][0].__setitem__(1, 0.5), "gap"),
        ("submission.json", lambda r: r.update(claimed={"VMR R1@0.5": "99.9"}), "claims 99.9"),
        ("submission.json", lambda r: r.update(split="toy@v2"), "digest"),
        ("submission.json", lambda r: r.update(paper="javascript:alert(1)"), "$.paper"),
        ("submission.json", lambda r: r.update(files={"../x": "0" * 64}), "$.files"),
        ("seed0.parquet", None, "was changed"),
    ],
)
def test_check_fails(corpus, split, name, change, cause):
    add(split, "a", 0.5)
    cdcl_bench.make_split("toy", corpus, seed=1)
    edit(f"submissions/a/{name}", change) if change else write(f"submissions/a/{name}", "other")
    assert cause in refused("leaderboard", "check")


def test_add_refuses_and_loses_nothing(split):
    add(split, "a", 1, "--claim", "test_ood VMR R1@0.5=100.0")
    before, options = Path("submissions/a/submission.json").read_bytes(), ("--method", "m", *ABOUT)
    add(split, "a", 1, "--claim", "test_ood VMR R1@0.5=100.0")
    cdcl_bench.convert(cdcl_bench.blind_predictions("whole-video", split.queries("val")), "val.json")
    assert "match no subset" in refused("leaderboard", "add", "b", "val.json", *options)
    assert "claims 50" in refused("leaderboard", "add", "b", "a0.parquet", *options, "--claim", "VMR R1@0.5=50")
    assert "another entry" in refused("leaderboard", "add", "a", "a0.parquet", *options)
    assert "cannot be a name" in refused("leaderboard", "add", "../b", "a0.parquet", *options)
    assert "holds other files" in refused("leaderboard", "build", "-o", ".")
    assert [path.name for path in Path("submissions").glob("[!.]*")] == ["a"]
    assert Path("submissions/a/submission.json").read_bytes() == before


def test_an_odd_gallery_gets_its_own_unranked_table(split):
    queries = split.queries("test")
    lists = [[video, "elsewhere"] for video in queries.video_ids]
    cdcl_bench.convert(cdcl_bench.predictions_from_arrays(queries.ids, video_ids=lists), "p.json")
    cdcl_bench.add_entry("odd", "p.json", method="m", features="f", selection_subset="val", hardware="h")
    (board,) = build()
    assert "non-standard" in board.gallery and board.table()["rank"].isna().all()


def test_a_registered_measure_is_shown_and_does_not_stop_a_check_elsewhere(split, monkeypatch):
    measure = cdcl_bench.Measure("half", lambda moments: np.full(len(moments.queries), 0.5))
    with monkeypatch.context() as patch:
        patch.setitem(VMR.added_measures, measure.name, measure)
        add(split, "a", 0.5)
        assert cdcl_bench.read_boards()[0].table()["OOD half"].tolist() == [50]
    assert cdcl_bench.check_entries() == ["a"]


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The address on loopback of the folder `public`."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "public")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_an_entry_by_url_holds_only_figures(split, served):
    add(split, "a", 0.5, "--url", f"{served}/p.parquet")
    assert {path.name for path in Path("submissions/a").iterdir()} == {"submission.json", "results.json"}
    shutil.rmtree("cache")
    assert not build()[0].rows[0].entry.checked
    assert "--copies p.parquet" in refused("leaderboard", "check")
    assert "All 1" in run("leaderboard", "check", "--copies", ".")
    write("public/p.parquet", Path(predictions(split, "other.parquet", 0.9)).read_bytes())
    assert "checksum" in refused("leaderboard", "check")
    shutil.copy("a0.parquet", "public/p.parquet")
    assert "All 1" in run("leaderboard", "check")
    assert build()[0].rows[0].entry.checked


def test_a_probe_gives_recall_anywhere_and_a_verdict(split):
    printed = json.loads(run("probe", "run", "fixed-window", "--split=toy", "-o", "probe", "--format=json"))
    add(split, "a", 0.5, "--probe", "probe")
    add(split, "b", 0.4)
    table = build()[0].table()
    assert table["verdict"][0] == printed["verdict"] == "leans" and table["recall anywhere"].isna()[1]
    assert table["recall anywhere"][0] == pytest.approx(printed["anywhere"]["R1@0.5"], abs=1e-5)
    edit("submissions/a/results.json", lambda record: record["probe"].update(verdict="does not lean"))
    assert "probe verdict" in refused("leaderboard", "build")
    run("probe", "run", "fixed-window", "--split=toy", "-o", "few", "--at-most=20")
    assert "default --seed" in refused("leaderboard", "add", "c", "a0.parquet", "--method=m", *ABOUT, "--probe=few")
    for seed in "01":
        run("predict", "prior", "--split=toy", f"--set=seed={seed}", "-o", f"seeds/{seed}.parquet")
    assert "for each seed" in refused("leaderboard", "add", "d", "seeds", "--method=m", *ABOUT, "--probe=probe")
    run("leaderboard", "add", "d", "seeds", "--method=m", *ABOUT)
    assert json.loads(Path("submissions/d/submission.json").read_text())["seeds"] == [0, 1]


def test_a_rebuild_remakes_only_changed_reports_and_keeps_what_is_not_ours(split, monkeypatch):
    written = []

    def write_report(entry, site, sources):
        written.append(entry.name)
        return write(site.folder / reports.report_name(entry), entry.submission.method)

    monkeypatch.setattr(reports, "_write_report", write_report)
    for name in "abc":
        add(split, name, 0.5)
    cdcl_bench.build_site()
    shutil.rmtree("submissions/b")
    shutil.rmtree("submissions/c")
    add(split, "b", 0.9)
    shutil.rmtree("cache")
    theirs = [write("site/CNAME", "example.org"), write("site/entries/c.html", "my notes on c")]
    cdcl_bench.build_site()
    assert written == ["a", "b", "c", "b"] and all(path.exists() for path in theirs)
    assert sorted(path.name for path in Path("site/reports").iterdir()) == ["a.html", "b.html"]
    write("site/index.html", Path("site/index.html").read_text().replace("leads", "wins"))
    assert "edited since" in refused("leaderboard", "build")


def test_entries_of_format_1_hold_unless_they_were_edited():
    shutil.copytree(STORED / "submissions", "submissions")
    assert [row.entry.checked for row in build()[0].rows] == [False, False]
    cdcl_bench.make_split("stored", STORED / "labels.jsonl")
    assert cdcl_bench.check_entries() == ["prior", "whole-video"]
    # The interval of a gap was corrected since, so whatever is stored there gives way to the recomputed one.
    edit("submissions/prior/results.json", lambda record: record["tasks"]["VMR"]["gap"][0].__setitem__(2, 777.0))
    assert build()[0].table()["gap high"].max() < 777
    edit("submissions/prior/results.json", lambda record: record["tasks"]["VMR"]["gap"][0].__setitem__(0, 777.0))
    edit("submissions/whole-video/results.json", inflate)
    assert "2 of 2 entries fail" in refused("leaderboard", "check")


def test_committed_entries_are_small_and_build_without_labels():
    assert sum(path.stat().st_size for path in (ROOT / "submissions").rglob("*")) < 20e6
    boards = build(folder=ROOT / "submissions")
    assert {board.task for board in boards} >= {"VCMR", "VMR", "VR", "T2V", "V2T"}
    entries = [row.entry.submission for board in boards for row in board.rows]
    assert all(entry.description and (entry.command or entry.references) for entry in entries)


def test_committed_entries_hold(real, tvr_val):
    train, val, test = (
        real / f"data/qvhighlights/highlight_{name}.jsonl" for name in ("train_release", "val_release", "test_with_gt")
    )
    sources = {
        "tvr-ood-val": tvr_val,
        "tvr-loc-val": tvr_val,
        "qvhighlights-ood-eval": [val, test],
        "qvhighlights-loc-val": [train, val],
        "msrvtt-1k-fold0": real / "data/msrvtt/test_videodatainfo.json.zip",
    }
    for name, annotations in sources.items():
        cdcl_bench.make_split(name, annotations)
    names = [path.name for path in (ROOT / "submissions").iterdir() if path.name.partition(".")[0] in sources]
    copies = real / "data/qvhighlights/published"
    assert len(cdcl_bench.check_entries(ROOT / "submissions", names=names, copies=copies)) >= 20
