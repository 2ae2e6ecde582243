"""Every command that needs torch, and its Python call, on synthetic data of growing size.

python -m tests.benchmarks.model_commands TEXT_ENCODER IMAGE_ENCODER
"""

import argparse
import logging
import os
import shutil
from pathlib import Path

import numpy as np

import cdcl_baselines as models
import cdcl_bench
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, write_store
from tests.benchmarks.commands import SIZES, prepare, table
from tests.toys import write_video

FEATURES = {"split": "s", "queries": "new-queries", "video": "clips"}
SENTENCE = "The chef opens the box."


def prepare_clips(encoder, videos, stretch=1):
    """Random clip features, one for each 1.5 s, that are marked as being in the encoder's space."""
    prepare(videos, 1, stretch)
    durations, rng = cdcl_bench.read_annotations("a.jsonl").video_durations, np.random.default_rng(0)
    width = models.extract_queries(cdcl_bench.load_split("s").queries("val"), "sample", encoder=encoder).width
    items = (Item(name, rng.normal(size=(int(np.ceil(s / 1.5)), width)), s) for name, s in durations.items())
    write_store("clips", Origin("captions", encoder, -1, 1.5), dict.fromkeys(durations, ""), lambda keys: items)


def trained(model, **settings):
    options = " ".join(f"--set {key}={value}" for key, value in settings.items())
    return {
        f"train {model} --split s --queries new-queries --video clips {options} -o new-{model}": lambda: models.train(
            model, f"new-{model}", settings=settings, **FEATURES
        ),
        f"predict new-{model} --depth 100 -o p.parquet": lambda: models.predict(f"new-{model}", "p.parquet", depth=100),
    }


def on_features(encoder, batch_size):
    """The command `search` builds the index, and the call after it opens that from the cache."""
    return {
        f"extract queries --split s --encoder {encoder} -o new-queries": lambda: models.extract_queries(
            "a.jsonl", "new-queries", encoder=encoder
        ),
        **trained("xml", max_steps=20, batch_size=batch_size),
        **trained("cvse", max_steps=20, paragraphs=False),
        f"search --model new-xml '{SENTENCE}'": lambda: models.search(SENTENCE, "new-xml"),
    }


def prepare_files(count, seconds):
    """A gradient that moves, at 320 x 240 and two frames a second."""
    image = np.broadcast_to(np.arange(320, dtype=np.uint8)[:, None], (240, 320, 3))
    frames = [np.roll(image, 5 * i, 1) for i in range(64)]
    times = list(range(0, 10 * seconds, 5))
    write_video("videos/0.mp4", [frames[i % 64] for i in range(len(times))], times, preset="ultrafast")
    for i in range(1, count):
        shutil.copy("videos/0.mp4", f"videos/{i}.mp4")


def on_files(encoder):
    return {
        f"extract videos --encoder {encoder} videos -o new-frames": lambda: models.extract_videos(
            "videos", "new-frames", encoder=encoder
        )
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text_encoder")
    parser.add_argument("image_encoder")
    given = parser.parse_args()
    text, image = (str(Path(name).resolve()) if Path(name).is_dir() else name for name in vars(given).values())
    logging.disable(logging.WARNING)
    os.environ["CDCL_BENCH_CACHE"] = "cache"  # inside each temporary folder
    table(on_features(text, 32), lambda videos: prepare_clips(text, videos), SIZES, "videos")
    table(on_features(text, 2), lambda minutes: prepare_clips(text, 40, 0.8 * minutes), (6, 60), "minutes a video")
    table(on_files(image), lambda count: prepare_files(count, 12), (2, 20, 200), "videos of 12 s")
    table(on_files(image), lambda minutes: prepare_files(1, 60 * minutes), (6, 60), "minutes of one video")
