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
import sys
import traceback


def answer(simulator, folder, arguments):
    from cdcl_bench.cli import main

    os.chdir(folder)
    os.environ["CDCL_BENCH_CACHE"] = f"{folder}/cache-of-cuda"
    simulator["OPERATIONS"].clear()
    output, failure = io.StringIO(), ""
    try:
        with contextlib.redirect_stdout(output):
            main(arguments, standalone_mode=False)
    except (Exception, SystemExit):
        failure = traceback.format_exc()
    return {"output": output.getvalue(), "failure": failure, "operations": simulator["OPERATIONS"].total()}


if __name__ == "__main__":
    simulator = runpy.run_path(sys.argv[1])
    simulator["install"](sys.argv[2] == "bfloat16")
    import torch

    # From its usual start, float16's loss scale overflows and skips the first steps, which are all that a test takes.
    torch.amp.GradScaler.__init__ = functools.partialmethod(torch.amp.GradScaler.__init__, init_scale=64)
    # The simulator puts no_grad in place of inference_mode, but sentence-transformers also calls inference_mode(False).
    torch.inference_mode = lambda mode=True: torch.no_grad() if mode else torch.enable_grad()
    for line in sys.stdin:
        print(json.dumps(answer(simulator, *json.loads(line))), flush=True)
