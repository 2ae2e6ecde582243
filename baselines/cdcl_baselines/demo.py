"""The demo's trained models, on synthetic features that show each query's words during its moment."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import cdcl_baselines
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.writing import Item, stamp_of, write_store
from cdcl_bench.files.atomic import check_writable
from cdcl_bench.splits.split import Split

log = logging.getLogger(__name__)
WIDTH, CLIP_SECONDS, NOISE = 48, 1.5, 0.7
# On real features, a model that follows content misses many moments, and so a position prior pays.
WEAK_EVIDENCE_NOISE = 2.0
MOMENT = {"width": 64, "epochs": 3, "learning_rate": 2e-3, "span_weight": 0.1}
TEXT_VIDEO = {
    "epochs": 2,
    "batch_size": 64,
    "learning_rate": 1e-3,
    "layers": 1,
    "heads": 4,
    "scale": 20,
}
TEXT_VIDEO_MODELS: dict[str, dict[str, Any]] = {"clip4clip": TEXT_VIDEO, "cvse": TEXT_VIDEO | {"paragraphs": False}}
MOMENT_MODELS: dict[str, dict[str, Any]] = {"xml": MOMENT, "xml-cdcl": MOMENT, "position-free": {"epochs": 3}}


def write_synthetic_features(queries: Queries, folder: Path, noise: float = NOISE) -> dict[str, Path]:
    """Each word is a random vector. A clip is noise plus the words of every moment that it overlaps."""
    rng = np.random.default_rng(0)
    words = {word: rng.normal(size=WIDTH) for word in sorted({w for query in queries for w in query.text.split()})}
    tokens = {query.id: np.stack([words[word] for word in query.text.split()]) for query in queries}
    clips = {
        video: noise * rng.normal(size=(int(np.ceil(seconds / CLIP_SECONDS)), WIDTH))
        for video, seconds in queries.video_durations.items()
    }
    for query in queries:
        for start, end in query.windows:
            clips[query.video][int(start / CLIP_SECONDS) : int(np.ceil(end / CLIP_SECONDS))] += tokens[query.id].mean(0)

    def stored(name: str, arrays: dict[str, Floats]) -> Path:
        stamps = dict.fromkeys(arrays, stamp_of(queries.digest))
        origin = Origin("synthetic", clip_seconds=CLIP_SECONDS if name == "video" else None)
        return write_store(folder / name, origin, stamps, lambda keys: (Item(k, arrays[k]) for k in keys)).folder

    return {"queries": stored("queries", dict(tokens)), "video": stored("video", dict(clips))}


def train_for_demo(split: Split, folder: Path, device: str = "auto") -> dict[str, Path]:
    if not all(map(find_spec, ("torch", "av", "safetensors"))):
        log.info("To see trained baselines here too, install the extra: pip install '.[baselines]' in a checkout.")
        return {}
    from cdcl_baselines.devices import choose_device

    choose_device(device)  # a device that cannot be used is found before the work
    files = {model: folder / "predictions" / f"{model}.parquet" for model in TEXT_VIDEO_MODELS | MOMENT_MODELS}
    check_writable(*files.values())
    # The text-video models would learn nothing from the weak evidence in the seconds that they are given.
    for name, noise, models in (("clear", NOISE, TEXT_VIDEO_MODELS), ("weak", WEAK_EVIDENCE_NOISE, MOMENT_MODELS)):
        features = write_synthetic_features(split.queries(), folder / "features" / name, noise)
        queries, video = features["queries"], features["video"]
        for model, settings in models.items():
            log.info("Training %s", model)
            run = folder / "runs" / model
            cdcl_baselines.train(
                model, run, split=split, queries=queries, video=video, settings=settings, device=device
            )
            cdcl_baselines.predict(run, files[model], split=split, device=device)
    return files
