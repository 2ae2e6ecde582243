"""How long a site of many entries takes to build: python -m tests.benchmarks.leaderboard [ENTRIES]

The entries are synthetic and all different. Each answers VMR for the 2,500 test queries of a synthetic split.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np

import cdcl_bench
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries


def add_entries(count):
    Path("labels.jsonl").write_bytes(tvr.lines(synthetic_queries(2000)))
    split = cdcl_bench.make_split("synthetic", "labels.jsonl")
    queries, rng = split.queries("test"), np.random.default_rng(0)
    about = {"features": "none", "selection_subset": "none", "hardware": "none", "split": split}
    for number in range(count):
        spans = np.sort(np.abs(queries.windows + rng.normal(0, 1 + number / 20, queries.windows.shape)), axis=1)
        cdcl_bench.convert(cdcl_bench.predictions_from_arrays(queries.ids, spans), "p.parquet", annotations=queries)
        cdcl_bench.add_entry(f"entry{number}", "p.parquet", method=f"Method {number}", **about)


def timed_build(case, *options, cache="cache"):
    command = [sys.executable, "-m", "cdcl_bench", "leaderboard", "build", "--no-reports", *options]
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"CDCL_BENCH_CACHE": cache})
    print(f"{case}: {time.perf_counter() - start:.1f} s, {sum(os.times()[2:4]) - used:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["CDCL_BENCH_CACHE"] = "cache"
        add_entries(int(sys.argv[1]) if sys.argv[1:] else 200)
        timed_build("checked on this machine before", "-o", "first")
        timed_build("the same again", "-o", "first")
        timed_build("without labels, so unchecked", "-o", "second", "--splits-dir", "none", cache="empty")
        timed_build("never checked, so each is recomputed", "-o", "third", cache="empty")
