"""Clocks and reports that the benchmarks share."""

import compileall
import statistics
import subprocess
import sys
import time
from pathlib import Path

COMMAND = [str(Path(sys.executable).with_name("cdcl-bench"))]
# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
began = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(f"exit {done.returncode}: {done.stderr.decode()[-2000:]}" if done.returncode else 0)
"""


def seconds(action, repeats=3):
    """The median time of a call."""
    times = []
    _wait_for_the_gpu()
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        _wait_for_the_gpu()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def _wait_for_the_gpu():
    torch = sys.modules.get("torch")  # benchmarks of the scorer do without it
    if torch and torch.cuda.is_initialized():
        torch.cuda.synchronize()


def process(command, repeats=3, cwd=None):
    """The median seconds and peak MiB of a whole process."""
    for package in ("benchmark", "baselines"):  # as in any installation, even where Python is told to cache nothing
        compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)
    arguments = [sys.executable, "-S", "-c", _MEASURE, *map(str, command)]
    runs = [
        subprocess.run(arguments, stdout=subprocess.PIPE, check=True, cwd=cwd).stdout.split() for _ in range(repeats)
    ]
    return tuple(statistics.median(map(float, column)) for column in zip(*runs, strict=True))


def report(name, ours, peer=None, unit="s"):
    beside = f"peer {peer:9.3f} {unit}  ratio {peer / ours:7.1f}" if peer else ""
    print(f"{name:58} {ours:9.3f} {unit}  {beside}", flush=True)
