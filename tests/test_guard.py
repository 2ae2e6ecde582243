"""No command replaces an input or a file that someone else wrote, and each replaces its own earlier output."""

import gzip
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import cdcl_bench
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import DRAFT_PREFIX, LOCK, check_writable, discard, locked, write_bytes
from cdcl_bench.files.authorship import BLANK_SEAL
from cdcl_bench.files.content import read_content
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.plots.saving import saved
from tests.conftest import ROOT, invoked, refused, run, write
from tests.toys import SMALL, flags, options, small_split, tvr_features

STORED = ROOT / "tests/stored/v1"


@pytest.fixture
def forget(monkeypatch, tmp_path_factory):
    """Call it to go on as another machine would, with an empty cache."""
    return lambda: monkeypatch.setenv("CDCL_BENCH_CACHE", str(tmp_path_factory.mktemp("cache")))


def is_kept(path):
    before = Path(path).read_bytes()
    with pytest.raises(InputError, match="not an earlier output"):
        write_bytes(path, b"new")
    discard(Path(path))
    return Path(path).read_bytes() == before


def test_only_our_own_unedited_or_empty_files_are_replaced():
    write_bytes(write("out/ours.csv", ""), b"1")
    write_bytes("out/ours.csv", b"2")
    assert list(Path("out").iterdir()) == [Path("out/ours.csv")]
    assert is_kept(write("out/ours.csv", "2, and a note")) and is_kept(write("theirs.csv", "3"))


def test_the_same_bytes_may_always_be_written_again(forget):
    write_bytes("a.csv", b"1")
    forget()
    assert is_kept("a.csv")
    write_bytes("a.csv", b"1")


def test_a_cache_that_cannot_be_written_stops_nothing(monkeypatch):
    monkeypatch.setenv("CDCL_BENCH_CACHE", str(write("file", "x") / "cache"))
    for text in "ab":
        write_bytes("page.html", f"{BLANK_SEAL} --> {text}".encode())
    assert Path("page.html").read_text().endswith("b")


@pytest.mark.parametrize("kind", ["png", "pdf", "svg"])
def test_a_sealed_figure_is_known_anywhere_until_it_is_edited(kind, forget):
    saved(Figure((1, 1)), f"a.{kind}")
    saved(Figure((1, 1)), f"b.{kind}")
    data = Path(f"a.{kind}").read_bytes()
    assert data == Path(f"b.{kind}").read_bytes() and BLANK_SEAL.encode() not in data
    forget()
    saved(Figure((2, 1)), f"a.{kind}")
    assert is_kept(write(f"b.{kind}", data + b"\n"))
    if kind == "png":
        assert imread("a.png").shape[:2] == (200, 400)


@pytest.mark.parametrize("link", [lambda _, __: None, os.symlink, os.link])
def test_an_input_is_kept_by_any_path_until_the_call_ends(link):
    write_bytes("a.csv", b"1")
    link("a.csv", "b.csv")
    other = "b.csv" if Path("b.csv").exists() else "cache/../a.csv"
    with protecting_inputs():
        with protecting_inputs():
            read_content("a.csv")
        with pytest.raises(InputError, match="is an input"):
            write_bytes(other, b"2")
    assert Path("a.csv").read_bytes() == b"1"
    write_bytes(other, b"2")


@pytest.mark.parametrize("name", ["moments.json", "moments.parquet", "matrix.npz"])
def test_outputs_of_the_first_release_are_ours(name):
    check_writable(shutil.copy(STORED / name, name))


def test_per_query_files_of_the_first_release_are_ours():
    table = pd.DataFrame({"query_id": ["1"], "video_id": "v", "subset": "", "type": "", "VMR R1@0.5": 1.0})
    table.to_csv("q.csv", index=False)
    table.to_parquet("q.parquet", index=False)
    check_writable("q.csv", "q.parquet")
    table.assign(note="odd").to_csv("q.csv", index=False)
    assert is_kept("q.csv")


def test_a_users_file_of_our_format_is_theirs():
    assert is_kept(write("p.json", {"format_version": 1, "video2idx": {}}))
    assert is_kept(write("p.json.gz", gzip.compress(b'{"video2idx": {}}', mtime=0)))
    np.savez("p.npz", similarity=np.eye(2))
    pd.read_parquet(STORED / "moments.parquet").to_parquet("p.parquet")
    assert is_kept("p.npz") and is_kept("p.parquet")


def test_the_files_of_a_split_are_no_outputs(split):
    assert all(is_kept(path) for path in split.folder.iterdir())
    assert cdcl_bench.load_split("toy").digest == split.digest


def test_a_lock_clears_away_our_drafts_and_nothing_else():
    theirs = [write(f"run/{name}", "x") for name in (".partial-1234abcd-notes", ".partial-a/b", "deep/.partial-c")]
    ours = write(f"run/{DRAFT_PREFIX}1234abcd-run.json", "x")
    with locked(Path("run")):
        assert all(path.exists() for path in theirs) and not ours.exists()
        assert is_kept(write("run/curves.csv", "epoch,step,rate\n1,2,3\nmy note\n"))
    with pytest.raises(InputError), locked(write("other/.lock", "mine").parent):
        pass
    assert Path("other/.lock").read_text() == "mine"


@pytest.fixture
def predicted():
    """A small split, with predictions for it in p.parquet."""
    split = small_split()
    run("predict", "prior", "--split=small", "-o", "p.parquet")
    return split


def contents(folder="."):
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and "cache" not in path.parts]
    return {path: path.read_bytes() for path in paths if path.name != LOCK}


# Each command that writes, and one of the files that it writes. The slow ones come last.
COMMANDS = [
    ("score p.parquet --per-query out.csv", "out.csv"),
    ("score p.parquet --per-query out.parquet", "out.parquet"),
    ("convert p.parquet -o out.json", "out.json"),
    ("convert p.parquet -o out.json.gz", "out.json.gz"),
    ("predict whole-video --split=small -o out.parquet", "out.parquet"),
    ("splits export small -o out", "out/test.jsonl"),
    ("probe make --split=small -o out", "out/queries.jsonl"),
    ("probe run whole-video --split=small -o out", "out/predictions.parquet"),
    ("plot density small -o out.pdf", "out.pdf"),
    ("plot recall p.parquet -o out.png", "out.png"),
    ("report p.parquet -o out.html", "out.html"),
    ("demo --no-train -o out", "out/predictions/prior.parquet"),
]


@pytest.mark.parametrize(("command", "output"), COMMANDS)
def test_no_command_replaces_a_users_file(predicted, command, output):
    write(output, "my own work\n")
    before = contents()
    assert "out" in refused(*command.split())
    assert contents().items() >= before.items()


@pytest.mark.parametrize(("command", "output"), COMMANDS[:-4])
def test_a_command_runs_again_with_an_empty_cache_until_its_output_is_edited(predicted, forget, command, output):
    run(*command.split())
    before = contents()
    forget()
    run(*command.split())
    assert contents() == before
    write(output, Path(output).read_bytes() + b"\n")
    edited = contents()
    invoked(*command.split())
    assert contents() == edited


@pytest.mark.parametrize(
    "command",
    [
        "score p.parquet --per-query p.parquet",
        "score p.parquet --per-query link.parquet",
        "convert link.parquet --depth 1 -o hard.parquet",
        "score p.parquet --annotations labels.csv --per-query labels.csv",
        "score p.parquet --per-query splits/small/v1/videos.csv",
        "predict prior --split=small -o splits/small/v1/video2dur_idx.json",
    ],
)
def test_no_command_replaces_its_input(predicted, command):
    predicted.queries("test").table().to_csv("labels.csv", index=False)
    Path("link.parquet").symlink_to("p.parquet")
    Path("hard.parquet").hardlink_to("p.parquet")
    before = contents()
    assert re.search("is an input|not an earlier output", refused(*command.split()))
    assert contents() == before


def test_a_python_call_keeps_its_input_and_a_later_one_may_rewrite_it(predicted):
    with pytest.raises(InputError, match="is an input"):
        cdcl_bench.convert("p.parquet", "p.parquet", depth=1)
    cdcl_bench.score("p.parquet")
    cdcl_bench.write_predictions(cdcl_bench.blind_predictions("whole-video", predicted.queries("test")), "p.parquet")
    assert len(cdcl_bench.read_predictions("p.parquet").table()) == predicted.size("test")


def test_a_run_keeps_a_users_curves_and_is_no_output_itself(predicted):
    command = ["train", "xml", "--split=small", "--device=cpu", *flags(tvr_features(predicted.queries()))]
    write("run/curves.csv", "epoch,loss\n1,0.5\n")
    assert "curves.csv" in refused(*command, *options(SMALL), "-o", "run")
    assert list(contents("run")) == [Path("run/curves.csv")]
    Path("run/curves.csv").unlink()
    run(*command, *options(SMALL), "-o", "run")
    assert all(map(is_kept, contents("run")))
