import re
from pathlib import Path

import pytest

from tests.conftest import refused, run, write


@pytest.fixture(autouse=True)
def _small_corpus(monkeypatch):
    monkeypatch.setattr("cdcl_bench.demo.VIDEOS", 40)


def test_the_demo_ends_with_verdicts_and_its_next_steps_run():
    printed = run("demo", "--device=cpu")
    assert all(word in printed for word in ("SYNTHETIC", "whole-video", "cvse", "T2V"))
    verdicts = dict(re.findall(r"^(\S+) +(leans|does not lean|cannot tell) ", printed, re.MULTILINE))
    assert verdicts["fixed-window"] == "leans" != verdicts["chance"] and {"xml", "position-free"} <= verdicts.keys()
    assert Path("cdcl-demo/synthetic-places.png").read_bytes().startswith(b"\x89PNG")
    steps = re.findall(r"cdcl-bench (.*cdcl-demo/.*)", printed)
    assert len(steps) == 3 and all(run(*step.split()) for step in steps)


def test_the_demo_can_be_run_again_and_touches_nothing_of_the_users():
    assert run("demo", "--no-train") == run("demo", "--no-train")
    for name in ("predictions/xml.parquet", "synthetic-places.png"):
        theirs = write(f"mine/{name}", "mine")
        assert name in refused("demo", "-o", "mine") and theirs.read_text() == "mine"
    assert not Path("mine/runs").exists()
    assert "no device" in refused("demo", "--device=bogus")
