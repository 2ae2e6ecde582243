"""The density and all of `make-split` beside SciPy's density alone, on TVR val repeated to the size of all of TVR.

python -m tests.benchmarks.splitting tvr_val_release.jsonl
"""

import contextlib
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import gaussian_kde

import cdcl_bench
from cdcl_bench.splits.density import density
from tests.benchmarks.timing import COMMAND, process, report, seconds


def write_repeated(records, copies, path):
    """Each copy keeps the real sentences and times, under ids of its own."""
    with path.open("w") as file:
        for copy in range(copies):
            for record in records:
                ids = {"vid_name": f"{record['vid_name']}_{copy}", "desc_id": record["desc_id"] + copy * 1_000_000}
                print(json.dumps(record | ids), file=file)


def time_scipy(points):
    began = time.perf_counter()
    expected = gaussian_kde(points.T)(points.T)
    elapsed = time.perf_counter() - began
    print(f"largest relative error {np.abs(density(points) / expected - 1).max():.1e}")
    return elapsed


def time_ours(labels, points, peer):
    report(f"density, {len(points):,} moments", seconds(lambda: density(points)), peer)
    name = labels.stem
    runs = [  # each in a folder of its own, so that every run writes the whole split
        process([*COMMAND, "make-split", name, "--annotations", labels, "--splits-dir", f"run{run}"], repeats=1)
        for run in range(5)
    ]
    whole, memory = np.median(runs, axis=0)
    report(f"make-split, whole process ({memory:.0f} MiB)", whole, peer)
    report("reading its subsets, with their digests", seconds(lambda: cdcl_bench.load_split(name, "run0").queries()))


if __name__ == "__main__":
    records = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for copies in (9, 90):
            labels = Path(f"times{copies}.jsonl")
            write_repeated(records, copies, labels)
            points = cdcl_bench.read_annotations(labels).moments[0]
            time_ours(labels, points, time_scipy(points) if copies == 9 else None)
