"""No command replaces an input or a file that someone else wrote, and each replaces its own earlier output."""

import gzip
import os
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from matplotlib.image import imread

import cdcl_bench
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import DRAFT_PREFIX, check_writable, discard, locked, write_bytes
from cdcl_bench.files.authorship import BLANK_SEAL
from cdcl_bench.files.content import read_content
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.plots.saving import saved
from tests.conftest import ROOT, write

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
    check_writable(write("p.json", ""))
    assert is_kept(write("p.json.gz", gzip.compress(b'{"video2idx": {}}', mtime=0)))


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
