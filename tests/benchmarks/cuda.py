"""Training steps, corpus search and CVSE scoring on a CUDA device, on synthetic data at TVR's and MSVD's shapes.

python -m tests.benchmarks.cuda
"""

import sys

import torch

from cdcl_baselines.devices import moved
from cdcl_baselines.training.stepping import Stepper
from cdcl_bench.datasets.synthetic import synthetic_queries
from tests.benchmarks.moment_models import search
from tests.benchmarks.shapes import model_and_batches, random_stores
from tests.benchmarks.text_video import all_pairs
from tests.benchmarks.timing import report, seconds


def training(name, queries, device):
    model, batches = model_and_batches(name, queries, random_stores(queries, queries.video_durations), 128, 10)
    stepper, batches = Stepper(model.to(device), device), moved(batches, device)

    def steps():
        losses = [stepper.step(batch, 1e-4) for batch in batches]
        return float(losses[-1]["span"])  # waits for the device

    report(f"{name} step, batch 128, {stepper.dtype}", 1000 * seconds(steps, 5) / len(batches), unit="ms")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("Skipped: there is no CUDA device.")
        sys.exit()
    print(torch.cuda.get_device_name())
    labels, cuda = synthetic_queries(2179), torch.device("cuda")
    for backbone in ("xml", "reloclnet-cdcl"):
        training(backbone, labels, cuda)
        search(backbone, labels, 1, device=cuda)
    all_pairs(cuda)
