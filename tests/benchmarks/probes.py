"""`probe make` beside `cp -r` of what it writes, on synthetic features of TVR's length.

python -m tests.benchmarks.probes [WIDTH [QUERIES [LAYOUT...]]]
"""

import math
import os
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.benchmarks.timing import process
from tests.test_probe_making import stored

REPEATS = 3


def measured(*command):
    """Seconds and peak MiB. Writes that are still waiting for the disk are flushed first."""
    os.sync()
    return process(command, repeats=1)


def main(width=3072, count=1000, *layouts):
    queries = synthetic_queries(int(count) // 4)
    rows = np.random.default_rng(0).random((64, int(width)), np.float32)
    arrays = {video: rows[: math.ceil(seconds / 1.5)] for video, seconds in queries.video_durations.items()}
    for layout in layouts or ("npy", "npz", "h5", "store"):
        with tempfile.TemporaryDirectory() as folder:
            labels, probe, copy = (Path(folder, name) for name in ("labels.jsonl", "probe", "copy"))
            labels.write_bytes(tvr.lines(queries))
            make = [sys.executable, "-m", "cdcl_bench", "probe", "make", "--annotations", labels, f"--at-most={count}"]
            make += ["--video", stored(layout, f"{folder}/clips", arrays), "-o", probe]
            runs = []
            for _ in range(REPEATS):
                runs.append((*measured(*make), measured("cp", "-r", "--reflink=never", probe, copy)[0]))
                size = sum(path.stat().st_size for path in probe.rglob("*"))
                shutil.rmtree(probe)
                shutil.rmtree(copy)
        seconds, memory, copying = map(statistics.median, zip(*runs, strict=True))
        print(f"{layout}: {size / 1e9:.2f} GB in {seconds:.2f} s and {memory:.0f} MiB; cp takes {copying:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
