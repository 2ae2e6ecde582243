"""Commands that are killed, or whose writes fail, leave nothing half-written and finish when run again."""

import subprocess
import sys
from pathlib import Path

import pytest

import cdcl_baselines
import cdcl_bench
from cdcl_baselines.runs.checkpoints import load_checkpoint
from tests.conftest import run
from tests.toys import SMALL, flags, options, small_split, tvr_features

# The process is killed just before its Nth rename, or else no file may grow beyond so many bytes.
SABOTAGE = """
import itertools, os, resource, signal, sys
from cdcl_bench.cli import main
how, amount, renames = sys.argv[1], int(sys.argv[2]), itertools.count(1)
sys.dont_write_bytecode = True
if how == "kill":
    sys.addaudithook(lambda event, given: event == "os.rename" and ".partial-" in str(given[0])
                     and next(renames) == amount and os.kill(os.getpid(), signal.SIGKILL))
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (amount, amount))
main(sys.argv[3:])
"""


def sabotaged(how, amount, *command):
    done = subprocess.run(
        [sys.executable, "-c", SABOTAGE, how, str(amount), *map(str, command)], capture_output=True, text=True
    )
    if how == "kill":
        assert done.returncode == -9, done.stderr
    else:
        assert done.returncode == 1 and "too large" in done.stderr and "Traceback" not in done.stderr, done.stderr


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(("how", "amount"), [("kill", 1), ("full", 5000)])
def test_make_split_and_leaderboard_add(corpus, how, amount):
    command = ["make-split", "toy", "--annotations", corpus]
    sabotaged(how, amount, *command)
    assert not list(Path("splits/toy").glob("v*"))
    run(*command)
    run(*command, "--splits-dir", "clean")
    assert contents("splits") == contents("clean")

    run("predict", "prior", "--split", "toy", "-o", "p.json")
    command = ["leaderboard", "add", "a", "p.json", "--method=m", "--features=f", "--hardware=h", "--selected-on=val"]
    sabotaged(how, amount, *command)
    assert not Path("submissions/a").exists()
    run(*command)
    assert cdcl_bench.check_entries() == ["a"] and not list(Path("submissions").glob(".partial*"))


@pytest.mark.parametrize(("how", "amount"), [("kill", 2), ("full", 9000)])
def test_extract(bert, how, amount, monkeypatch):
    small_split()
    command = ["extract", "queries", "--split=small", "--encoder", bert, "--precision=float32", "-o"]
    sabotaged(how, amount, *command, "store")
    assert not Path("store/store.json").exists()
    monkeypatch.setenv("CDCL_BENCH_CACHE", "another machine's")
    run(*command, "store")
    run(*command, "clean")
    resumed, clean = map(cdcl_baselines.open_features, ("store", "clean"))
    assert resumed.entries == clean.entries and abs(resumed.rows - clean.rows).max() < 1e-5


@pytest.mark.parametrize(("how", "amounts"), [("kill", (8, 1)), ("full", (100_000, 9000))])
def test_train_and_predict(how, amounts, monkeypatch):
    command = [
        "train",
        "xml",
        "--split=small",
        "--device=cpu",
        *flags(tvr_features(small_split().queries())),
        *options(SMALL),
    ]
    run(*command, "-o", "clean")
    run("predict", "clean", "--device=cpu", "-o", "p.json")
    expected = Path("p.json").read_bytes()
    sabotaged(how, amounts[0], *command, "-o", "run")
    assert all(load_checkpoint(path) for path in Path("run").glob("[!.]*.safetensors"))
    monkeypatch.setenv("CDCL_BENCH_CACHE", "another machine's")
    run(*command, "-o", "run")
    sabotaged(how, amounts[1], "predict", "run", "--device=cpu", "-o", "p.json")
    assert Path("p.json").read_bytes() == expected
    run("predict", "run", "--device=cpu", "-o", "again.json")
    assert Path("again.json").read_bytes() == expected
