"""The density and all of `make-split` beside SciPy's density alone, on 98,070 synthetic moments.

python -m tests.benchmarks.splitting
"""

import contextlib
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.stats import gaussian_kde

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.splits.density import density
from tests.benchmarks.timing import COMMAND, process, report, seconds

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        peer = None
        for videos in (19_614, 196_140):
            queries = synthetic_queries(videos, seed=1)
            points = queries.moments[0]
            if videos < 100_000:
                began, expected = time.perf_counter(), gaussian_kde(points.T)(points.T)
                peer = time.perf_counter() - began
                print(f"largest relative error {np.abs(density(points) / expected - 1).max():.1e}")
            report(f"density, {len(points):,} moments", seconds(lambda points=points: density(points)), peer)
            Path("a.jsonl").write_bytes(tvr.lines(queries))
            whole, memory = process([*COMMAND, "make-split", f"a{videos}", "--annotations", "a.jsonl"])
            report(f"make-split, whole process ({memory:.0f} MiB)", whole, peer)
            peer = None
