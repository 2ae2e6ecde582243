"""Time `extract videos` beside the plain transformers pipeline, which is given frames that are already decoded."""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np
import torch
import transformers

from cdcl_baselines import extract_videos
from cdcl_baselines.features.videos import VideoFolder
from tests.benchmarks.timing import report, seconds


def decoded(path, every):
    """The frame on screen every so many seconds, at full size, in a video of constant frame rate."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        wanted = {int(time * stream.average_rate + 0.01) for time in np.arange(0, 24 * 3600, every)}
        return [frame.to_image() for i, frame in enumerate(container.decode(stream)) if i in wanted]


@torch.inference_mode()
def plain_pipeline(encoder, videos, device):
    model = transformers.AutoModel.from_pretrained(encoder).eval().to(device)
    processor = transformers.SiglipImageProcessorPil.from_pretrained(encoder)
    batches = (processor(images, return_tensors="pt").to(device) for images in videos)
    return [model.get_image_features(**batch).pooler_output.cpu() for batch in batches]


def main(folder, encoder, every, device):
    videos = {key: decoded(path, every) for key, path in VideoFolder(folder).entries.items()}
    results = {}
    with tempfile.TemporaryDirectory() as scratch:

        def ours():
            store = extract_videos(
                folder, tempfile.mkdtemp(dir=scratch), encoder=encoder, clip_seconds=every, device=device
            )
            results["ours"], results["precision"] = (
                np.concatenate([store[key] for key in videos]),
                store.origin.precision,
            )

        def plain():
            results["plain"] = torch.cat(plain_pipeline(encoder, videos.values(), device))

        count = sum(map(len, videos.values()))
        times = [1000 * seconds(action) / count for action in (ours, plain)]
    cosine = torch.cosine_similarity(torch.from_numpy(results["ours"]), results["plain"]).min()
    report(f"{Path(encoder).name}, {results['precision']}, a frame of {count}", *times, "ms")
    print(f"lowest cosine between the two: {cosine:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="of video files")
    parser.add_argument("--encoder", default="google/siglip-base-patch16-224", help="a SigLIP model")
    parser.add_argument("--every", type=float, default=1.0, help="the seconds between frames")
    parser.add_argument("--device", default="cpu")
    main(**vars(parser.parse_args()))
