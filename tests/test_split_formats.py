"""Stored splits of each format open whole, and nothing that is committed gives away a label.

The samples are synthetic. Those of format 1 were written by release 0.1.0.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

import cdcl_bench
from tests.conftest import ROOT, invoked, refused, run, write

STORED = ROOT / "tests/stored"
SOURCES = STORED / "v1/splits"
MOMENTS = SOURCES / "moments.jsonl"


def files_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def rebuild(splits_dir="splits"):
    captions = {"train": SOURCES / "train.csv", "test": SOURCES / "test.csv"}
    return [
        cdcl_bench.make_split("made", MOMENTS, splits_dir=splits_dir),
        cdcl_bench.import_split("imported", **captions, hold_out=0.2, splits_dir=splits_dir),
    ]


@pytest.mark.parametrize("stored", ["v1", "v2"])
def test_a_stored_split_opens_whole_and_is_reproduced_untouched(stored):
    shutil.copytree(STORED / stored / "splits", "splits")
    made, imported = cdcl_bench.load_split("made@v1"), cdcl_bench.load_split("imported")
    before = [files_of(made.folder), files_of(imported.folder)]
    assert made.queries().digest == cdcl_bench.read_annotations(MOMENTS).digest
    assert made.queries().saliency.scores[:, 0].tolist() == [i % 5 for i in range(24)]
    assert made.table()["frequency_score"].notna().all() and "=v0" in made.videos()
    assert imported.queries("test").ids == ["t4#1", "u0#0"]
    assert run("splits", "verify", "made").count("ok:") == 4 and len(cdcl_bench.verify_split(imported)) == 3

    assert [(str(split), split.digest) for split in rebuild()] == [
        ("made@v1", made.digest),
        ("imported@v1", imported.digest),
    ]
    assert [files_of(made.folder), files_of(imported.folder)] == before


def test_a_new_split_has_the_digests_scores_and_label_files_of_format_1():
    for new in rebuild():
        old = cdcl_bench.load_split(new.manifest.name, SOURCES)
        assert (new.digest, new.subset_of) == (old.digest, old.subset_of)
        assert new.frequency_scores == pytest.approx(old.frequency_scores, rel=1e-9)
        for name in files_of(old.folder).keys() - {"manifest.json", "videos.csv", ".gitignore"}:
            assert (new.folder / name).read_bytes() == (old.folder / name).read_bytes(), name


def test_a_clone_of_format_1_gets_its_labels_back():
    for name in ("manifest.json", "videos.csv"):
        write(f"splits/made/v1/{name}", (SOURCES / "made/v1" / name).read_bytes())
    assert files_of(cdcl_bench.make_split("made", MOMENTS).folder) == files_of(SOURCES / "made/v1")


def test_upgrade_moves_the_scores_and_keeps_version_and_digest():
    shutil.copytree(SOURCES, "splits")
    old = cdcl_bench.load_split("made")
    table = old.table()
    assert "splits upgrade made@v1" in invoked("splits", "verify", "made").stderr
    assert run("splits", "upgrade") == run("splits", "upgrade")
    new = cdcl_bench.load_split("made")
    assert (str(new), new.digest, new.manifest.format_version) == ("made@v1", old.digest, 2)
    assert new.table().equals(table) and len(cdcl_bench.verify_split(new)) == 4
    assert (new.folder / "videos.csv").read_bytes() == (STORED / "v2/splits/made/v1/videos.csv").read_bytes()
    assert "frequency_scores.csv" in (new.folder / ".gitignore").read_text().split()


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_git_takes_only_the_manifest_and_the_video_list():
    split = cdcl_bench.make_split("made", MOMENTS)
    subprocess.run(["git", "init", "-q"], check=True)
    offered = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", split.folder], text=True)
    assert [Path(path).name for path in offered.split()] == ["manifest.json", "videos.csv"]


def test_no_committed_video_list_holds_more_than_subsets():
    lists = list(ROOT.glob("splits/*/v1/videos.csv"))
    assert len(lists) >= 5
    for path in lists:
        assert {len(line.split(",")) for line in path.read_text().splitlines()} == {2}, path


def test_a_changed_score_is_found():
    split = cdcl_bench.make_split("made", MOMENTS)
    write(split.scores_file, split.scores_file.read_text().replace("v3,", "v3,1"))
    assert "another score for v3" in refused("splits", "verify", "made")


def test_an_edited_label_file_is_never_replaced_and_comes_back_once_moved():
    train = cdcl_bench.make_split("made", MOMENTS).folder / "train.jsonl"
    original = train.read_text()
    annotated = original.replace('"qid"', '"my_note":1,"qid"')
    write(train, annotated)
    run("make-split", "made", "--annotations", MOMENTS)
    assert train.read_text() == annotated

    write(train, original.replace("synthetic", "edited"))
    assert "train.jsonl: does not hold the labels" in refused("make-split", "made", "--annotations", MOMENTS)
    train.rename("mine.jsonl")
    run("make-split", "made", "--annotations", MOMENTS)
    assert train.read_text() == original
