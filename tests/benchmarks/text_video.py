"""Metrics and frames beside CLIP4Clip's own code, and all-pairs CVSE beside its direct form, at MSVD's size.

python -m tests.benchmarks.text_video [--clip4clip CLIP4Clip [--videos FOLDER]...] [--cvse]

CLIP4Clip's extractor needs torchvision and opencv-python-headless.
"""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

import cdcl_bench
from cdcl_baselines.acceleration.layers import accelerate
from cdcl_baselines.features.frames import Shape, read_frames
from cdcl_baselines.features.videos import VideoFolder
from cdcl_baselines.models.cvse import CVSE, CVSESettings
from cdcl_baselines.models.protocol import Setup, Videos
from cdcl_bench.features.parallel import in_parallel
from tests.benchmarks.timing import report, seconds
from tests.peers import clip4clip_metrics, imported, random_captions

TEXTS, VIDEOS = 27_763, 670


def metrics(checkout):
    queries, matrix = random_captions(TEXTS, VIDEOS)
    peer = clip4clip_metrics(checkout, queries, matrix)
    report(
        "metrics, 27,763 x 670",
        seconds(lambda: cdcl_bench.score(matrix, annotations=queries).metrics, 7),
        seconds(peer),
    )


def frames(checkout, folder):
    """Twelve normalised frames of each video; both sides with one thread, and with a thread for each core."""
    extractor = imported(checkout, "dataloaders.rawvideo_util").RawVideoExtractor(framerate=1)
    files = list(VideoFolder(folder).entries.values())[:20]
    files *= max(1, 3 // len(files))

    def ours(path):
        return (torch.from_numpy(read_frames(path, Shape(), most=12)[0]).permute(0, 3, 1, 2) - 120.0) / 68

    for name, each in (("one at a time", map), ("in parallel", in_parallel)):
        times = [
            seconds(lambda read=read, each=each: [None for _ in each(read, files)]) / len(files)
            for read in (ours, lambda path: extractor.get_video_data(str(path)))
        ]
        report(f"frames, {Path(folder).name}, {name}, a video", 1000 * times[0], 1000 * times[1], "ms")


@torch.inference_mode()
def all_pairs(device):
    torch.manual_seed(0)
    model = accelerate(CVSE(CVSESettings(layers=0), Setup(512, {"video": 512}, dictionary_shape=(512, 512)))).eval()
    for tensor in (*model.parameters(), model.intervention.dictionary):
        tensor += 0.02 * torch.randn_like(tensor)
    frames, texts = torch.randn(VIDEOS, 12, 512, device=device), torch.randn(TEXTS, 512, device=device)
    videos = Videos(frames, torch.arange(12, device=device) < torch.randint(4, 13, (VIDEOS, 1), device=device), frames)
    model.to(device)
    model.paragraph_cosines(texts[:100], videos).cpu()  # a GPU loads its kernels at their first use
    began, fast = time.perf_counter(), model.paragraph_cosines(texts, videos).cpu()
    ours, memory = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    began, direct = time.perf_counter(), torch.empty_like(fast)
    for first in range(0, VIDEOS, 8):
        block = partial(CVSE.paragraph_cosines, model, videos=Videos(*(part[first : first + 8] for part in videos)))
        direct[:, first : first + 8] = torch.cat(list(map(block, texts.split(512)))).cpu()
    report(
        f"CVSE on all pairs ({memory:.0f} MiB; differs by {np.abs((fast - direct).numpy()).max():.0e})",
        ours,
        time.perf_counter() - began,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clip4clip", help="a checkout of ArrowLuo/CLIP4Clip")
    parser.add_argument("--videos", action="append", default=[])
    parser.add_argument("--cvse", action="store_true")
    parser.add_argument("--device", default="cpu", help="for --cvse")
    given = parser.parse_args()
    if given.cvse:
        all_pairs(torch.device(given.device))
    if given.clip4clip:
        metrics(given.clip4clip)
    for videos in given.videos:
        frames(given.clip4clip, videos)
