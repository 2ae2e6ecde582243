"""Every command that needs no torch, and its Python call, on synthetic data of growing size.

python -m tests.benchmarks.commands
"""

import contextlib
import logging
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import cdcl_baselines
import cdcl_bench as cb
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.benchmarks.timing import COMMAND, process, seconds

SIZES = (200, 2179, 21_790)
ABOUT = {"method": "m", "features": "f", "hardware": "h", "selection_subset": "val"}
CORE = {
    "make-split s --annotations a.jsonl": lambda: cb.make_split("s", "a.jsonl"),
    "import-split i --train splits/s/v1/train.jsonl --test splits/s/v1/test.jsonl --splits-dir other": lambda: (
        cb.import_split("i", train="splits/s/v1/train.jsonl", test="splits/s/v1/test.jsonl", splits_dir="other")
    ),
    "splits show s": lambda: cb.describe_split("s"),
    "splits verify s": lambda: cb.verify_split("s"),
    "splits diff s s": lambda: cb.diff_splits("s", "s"),
    "plot density s -o d.png": lambda: cb.plot_density("s", "d.png"),
    "predict prior --split s -o b.json": lambda: cdcl_baselines.predict("prior", "b.json", split="s"),
    "score 0.json": lambda: cb.format_result(cb.score("0.json")),
    "score 0.csv": lambda: cb.format_result(cb.score("0.csv")),
    "convert 0.json -o 0.parquet": lambda: cb.convert("0.json", "0.parquet"),
    "compare 0.json 1.json": lambda: cb.compare(["0.json", "1.json"]),
    "table 0.json 1.json": lambda: cb.format_table(cb.tabulate(["0.json", "1.json"])),
    "report 0.json -o r.html": lambda: cb.write_report(cb.diagnose("0.json"), "r.html"),
    "leaderboard add e 0.json --method m --features f --hardware h --selected-on val": lambda: cb.add_entry(
        "e", "0.json", **ABOUT
    ),
}


def prepare(videos, depth=10, stretch=1):
    queries = list(synthetic_queries(videos, seed=7))
    for query in queries:
        query.duration, query.windows = stretch * query.duration, (tuple(stretch * t for t in query.windows[0]),)
    Path("a.jsonl").write_bytes(tvr.lines(Queries(queries, "tvr", "a synthetic corpus")))
    test = cb.make_split("s", "a.jsonl").queries("test")
    for seed in range(2):
        cb.convert(made_up(test, seed, depth), f"{seed}.json")
    cb.read_predictions("0.json").table().drop(columns="score").to_csv("0.csv", index=False)
    return test


def made_up(test, seed, depth):
    rng = np.random.default_rng(seed)
    spans = np.sort(np.abs(test.windows[:, None] + rng.normal(0, 4, (len(test), depth, 2))), axis=2).round(2)
    video = np.where(
        rng.random(spans.shape[:2]) < 0.3, test.video[:, None], rng.integers(len(test.videos), size=spans.shape[:2])
    )
    return cb.predictions_from_arrays(test.ids, spans, np.array(test.videos)[video])


def table(commands, set_up, sizes, unit):
    cells = {command: [] for command in commands}
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            set_up(size)
            for command, call in commands.items():
                times = []
                for action in (lambda c=command: process([*COMMAND, *shlex.split(c)], 1), lambda c=call: seconds(c, 1)):
                    if " -o new-" in command:
                        shutil.rmtree(command.split()[-1], ignore_errors=True)
                    times.append(action())
                cells[command].append(
                    f"{times[0][0]:.2f} / {times[1]:.2f}" + f" ({times[0][1]:.0f} MiB)" * (size == sizes[-1])
                )
    print("| command / call, s |", " | ".join(f"{size:,} {unit}" for size in sizes), "|\n|---|" + "---:|" * len(sizes))
    for command, own in cells.items():
        print(f"| `{command.split(' -')[0]}` |", " | ".join(own), "|", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    start_up = {"--help": [*COMMAND, "--help"], "import click": [sys.executable, "-c", "import click"]}
    times = np.median([[process(command, 1)[0] for command in start_up.values()] for _ in range(21)], axis=0)
    print(*(f"{name}: {time:.3f} s" for name, time in zip(start_up, times, strict=True)), sep="\n")
    table(CORE, prepare, SIZES, "videos")
    table(CORE, lambda hours: prepare(200, stretch=48 * hours), (10,), "h a video")
