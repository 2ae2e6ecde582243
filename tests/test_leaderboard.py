import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cdcl_bench
from tests.conftest import ROOT, answers, refused, run, write

ABOUT = ("--features", "made up", "--hardware", "none")
NAMES = ["<script>alert(1)</script>", "=1+1", "a_b & 50%"]


def add(split, name, chance, *options, method=None, seeds=1):
    queries, rng = split.queries("test"), np.random.default_rng(list(name.encode()))
    files = [f"{name}{seed}.parquet" for seed in range(seeds)]
    for file in files:
        cdcl_bench.convert(answers(queries, rng.random(len(queries)) < chance), file, annotations=queries)
    return run("leaderboard", "add", name, *files, "--method", method or name, "--selected-on", "val", *ABOUT, *options)


def fill(split):
    for name, chance, method in zip("abc", (0.8, 0.79, 0.2), NAMES, strict=True):
        add(split, name, chance, method=method, seeds=2)
    add(split, "peeked", 0.99, "--selected-on", "test")
    add(split, "dual", 0.95, "--other-test-queries", "dual softmax")


def test_ranks_marks_and_downloads(split):
    fill(split)
    assert "All 5" in run("leaderboard", "check")
    shutil.rmtree("splits")
    (board,) = cdcl_bench.build_site()
    assert {row.entry.name: row.rank for row in board.rows} == {"a": 1, "b": 1, "c": 3, "peeked": None, "dual": None}
    (table,) = Path("site/downloads").glob("*.csv")
    assert {row["method"] for row in csv.DictReader(table.read_text().splitlines())} >= {NAMES[0], "'=1+1", NAMES[2]}
    latex = table.with_suffix(".tex").read_text()
    assert r"a\_b \& 50\%" in latex and r"\textless{}script\textgreater{}" in latex
    assert all("<script>alert" not in page.read_text() for page in Path("site").rglob("*.html"))
    shutil.rmtree("submissions/c")
    cdcl_bench.build_site()
    assert not Path("site/entries/c.html").exists()


def test_one_entry_can_be_checked_and_a_shared_fault_is_told_once(split):
    for name in "ab":
        add(split, name, 0.5)
    assert "All 1" in run("leaderboard", "check", "b")
    (split.folder / "test_ood.jsonl").unlink()
    assert "2 of 2 entries fail:\n  a, b: toy@v1 has no label files" in refused("leaderboard", "check")


def edit(name, change):
    record = json.loads(Path(name).read_text())
    change(record)
    write(name, record)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        (
            "results.json",
            lambda r: r["tasks"]["VMR"]["figures"]["test_ood"]["R1@0.5"].__setitem__(0, 99.0),
            "test_ood R1@0.5",
        ),
        ("results.json", lambda r: r["tasks"]["VMR"]["evidence"][0].__setitem__(0, 1.0), "evidence"),
        ("results.json", lambda r: r["tasks"]["VMR"]["figures"].pop("test_ood"), "figures"),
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
    before, options = (
        Path("submissions/a/submission.json").read_bytes(),
        ("--method", "m", "--selected-on", "val", *ABOUT),
    )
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
    cdcl_bench.convert(
        cdcl_bench.predictions_from_arrays(queries.ids, video_ids=[[q.video, "elsewhere"] for q in queries]), "p.json"
    )
    cdcl_bench.add_entry("odd", "p.json", method="m", features="f", selection_subset="val", hardware="h")
    (board,) = cdcl_bench.read_boards()
    assert "non-standard" in board.gallery and board.table()["rank"].isna().all()


def test_committed_entries_are_small_and_build_without_labels():
    assert sum(path.stat().st_size for path in (ROOT / "submissions").rglob("*")) < 15e6
    boards = cdcl_bench.build_site("site", ROOT / "submissions")
    assert {board.task for board in boards} == {"VCMR", "VMR", "VR", "T2V", "V2T"}
    assert all(row.entry.submission.command for board in boards for row in board.rows)


def test_committed_entries_hold(real, tvr_val):
    for name in ("tvr-ood-val", "tvr-loc-val"):
        cdcl_bench.make_split(name, tvr_val)
    names = ("highlight_val_release.jsonl", "highlight_test_with_gt.jsonl")
    cdcl_bench.make_split("qvhighlights-ood-eval", [real / "data/qvhighlights" / name for name in names])
    assert len(cdcl_bench.check_entries(ROOT / "submissions")) >= 16
