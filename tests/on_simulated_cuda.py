"""Serves commands on a simulated GPU: `python on_simulated_cuda.py SIMULATOR bfloat16|float16`.

Starting the simulator takes many seconds, so one process runs them all. Each line of standard input is a JSON
[folder, arguments], and is answered by one line of JSON.
"""

import contextlib
import functools
import io
import json
import os
import runpy
import subprocess
import sys
import traceback
from pathlib import Path
from unittest import mock


def answer(simulator, folder, arguments):
    from cdcl_bench.cli import main

    os.chdir(folder)
    os.environ["CDCL_BENCH_CACHE"] = f"{folder}/cache-of-cuda"
    simulator["OPERATIONS"].clear()
    output, failure = io.StringIO(), ""
    try:
        with contextlib.redirect_stdout(output):
            main(arguments, standalone_mode=False)
    except Exception, SystemExit:
        failure = traceback.format_exc()
    return {"output": output.getvalue(), "failure": failure, "operations": simulator["OPERATIONS"].total()}


def load(path):
    """The simulator is written for the CPU build of PyTorch. Three changes let it run on the CUDA build too."""
    os.environ["TORCH_CUDNN_SDPA_DEPRIORITIZED"] = "1"  # or attention asks for the version of cuDNN
    run, header = subprocess.run, Path(__file__).with_name("prefer_simulated_cuda.h")

    def run_with_header(command, **options):
        return run([*command, "-include", header] if command[0] == "g++" else command, **options)

    with mock.patch("subprocess.run", run_with_header):
        simulator = runpy.run_path(path)
    # The CUDA build has replaced the simulator's device guard. This puts in the one that fake tensors use.
    simulator["torch"]._C._ensureCUDADeviceGuardSet()
    return simulator


if __name__ == "__main__":
    simulator = load(sys.argv[1])
    simulator["install"](sys.argv[2] == "bfloat16")
    import torch

    # From its usual start, float16's loss scale overflows and skips the first steps, which are all that a test takes.
    torch.amp.GradScaler.__init__ = functools.partialmethod(torch.amp.GradScaler.__init__, init_scale=64)
    # The simulator puts no_grad in place of inference_mode, but sentence-transformers also calls inference_mode(False).
    torch.inference_mode = lambda mode=True: torch.no_grad() if mode else torch.enable_grad()
    for line in sys.stdin:
        print(json.dumps(answer(simulator, *json.loads(line))), flush=True)
