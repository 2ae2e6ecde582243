"""What `train`, `predict` and `search` ask of the text-video models."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.devices import moved
from cdcl_baselines.features.frames import evenly
from cdcl_baselines.features.store import Store
from cdcl_baselines.text_video.cvse import Videos
from cdcl_baselines.text_video.data import Examples, Inputs, Reader
from cdcl_baselines.text_video.dictionary import Dictionary, make_dictionary
from cdcl_baselines.text_video.model import TextVideoModel
from cdcl_baselines.text_video.settings import MODELS, TextVideoSettings, presets
from cdcl_baselines.text_video.towers import ClipTowers, load_clip
from cdcl_baselines.training import ranks
from cdcl_baselines.training.records import Record
from cdcl_baselines.training.settings import settings_from
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.progress import progress
from cdcl_bench.splits.split import Split

__all__ = ["MODELS", "presets"]
DECODING: tuple[str, ...] = ()
DICTIONARY_VIDEOS = 4000  # at most so many training videos give frames to the k-means


def configure(values: dict[str, Any], inputs: Inputs) -> TextVideoSettings:
    settings = settings_from(TextVideoSettings, values)
    if set(inputs) != ({"video"} if settings.clip else {"video", "queries"}):
        raise InputError("Pass features with --queries and --video, or --clip NAME and video files with --video.")
    return settings


def build(record: Record) -> TextVideoModel:
    rows, width = record.facts.get("dictionary", {}).get("shape", (1, 1))
    return TextVideoModel(settings_from(TextVideoSettings, record.settings), record.widths, (rows, width))


def prepare(record: Record, split: Split, inputs: Inputs, device: torch.device) -> tuple[TextVideoModel, Examples]:
    settings, queries = settings_from(TextVideoSettings, record.settings), split.queries("train")
    reader = Reader(inputs, settings)
    examples, dictionary = Examples(queries, reader, settings), None
    if settings.cvse and settings.intervention:
        dictionary = _dictionary(settings, reader, queries.videos, device)
        record.facts["dictionary"] = {"shape": list(dictionary.vectors.shape), "origin": dictionary.origin}
    model = build(record)
    if dictionary and model.cvse and model.cvse.intervention:
        model.cvse.intervention.dictionary.copy_(dictionary.vectors)
        model.cvse.intervention.prior.copy_(dictionary.prior)
    clip = model.towers.clip if isinstance(model.towers, ClipTowers) else None
    if clip:
        model.log_scale.data.copy_(clip.logit_scale)
    elif (encoder := record.inputs["video"].origin.encoder) and encoder == record.inputs["queries"].origin.encoder:
        clip = load_clip(encoder) if record.inputs["video"].origin.kind == "videos" else None
    record.facts["temporal_from_clip"] = bool(clip and model.temporal and model.temporal.start_from(clip.text_model))
    return model, examples


def _dictionary(settings: TextVideoSettings, reader: Reader, videos: list[str], device: torch.device) -> Dictionary:
    towers = ClipTowers(settings.clip).to(device).eval() if settings.clip else None

    @torch.no_grad()
    def frames() -> Tensor:
        chosen = [videos[i] for i in evenly(len(videos), DICTIONARY_VIDEOS)]
        batches = (reader.frames(chosen[first : first + 16]).rows for first in range(0, len(chosen), 16))
        return torch.cat([towers.frames(rows.to(device)).cpu() if towers else rows for rows in batches])

    return make_dictionary(settings, towers.width if towers else reader.video.width, frames)


def encode_videos(model: TextVideoModel, reader: Reader, videos: list[str], device: torch.device) -> Videos:
    parts, step = [], 16 if model.settings.clip else 256
    with progress("Encoding videos", len(videos)) as advance:
        for first in range(0, len(videos), step):
            encoded = model.videos(moved(reader.frames(videos[first : first + step]), device))
            missing = model.settings.frames - encoded.mask.shape[1]
            parts.append([functional.pad(x, (0, 0) * (x.ndim - 2) + (0, missing)) for x in encoded])
            advance(len(encoded.mask))
    return Videos(*map(torch.cat, zip(*parts, strict=True)))


def predictor(
    model: TextVideoModel, queries: Queries, gallery: dict[str, float], inputs: Inputs, device: torch.device
) -> Callable[[int | None, float | None], Similarities | Predictions]:
    """Check the inputs now, and return the function that predicts. Each rank scores a part of the videos."""
    reader, videos = Reader(inputs, model.settings), list(gallery)
    reader.require(queries, videos)

    def predict(depth: int | None, nms: float | None) -> Similarities | Predictions:
        if nms is not None:
            raise InputError("--nms is for moments; this model ranks whole videos.")
        columns: Floats = np.empty((len(queries), 0), np.float32)
        if own := videos[ranks.share(len(videos))]:
            batches = (reader.texts(queries.rows[first : first + 256]) for first in range(0, len(queries), 256))
            texts = torch.cat([model.towers.texts(batch.to(device)) for batch in batches])
            columns = model.similarities(texts, encode_videos(model, reader, own, device)).cpu().numpy()
        scores = Similarities(np.hstack(ranks.from_all(columns)), queries.ids, videos)
        return scores if depth is None else scores.ranked(depth)

    return predict


def search(
    model: TextVideoModel,
    inputs: Inputs,
    encode: Callable[[], Floats],
    text: str,
    cached: Callable[[Callable[[], list[Tensor]]], list[Tensor]],
    count: int,
    device: torch.device,
) -> list[tuple[str, float, float, float]]:
    """Whole videos, so each runs from 0 to its duration where that is known."""
    reader = Reader(inputs, model.settings)
    source = reader.video
    seconds = (
        {k: e.seconds for k, e in source.entries.items()}
        if isinstance(source, Store)
        else dict.fromkeys(source.entries, 0.0)
    )
    names = list(seconds)
    videos = Videos(*cached(lambda: list(encode_videos(model, reader, names, device))))
    given = reader.tokens([text]) if model.settings.clip else torch.from_numpy(encode()[:1])
    scores = model.similarities(model.towers.texts(given.to(device)), videos)[0].cpu().numpy()
    return [
        (names[i], 0.0, seconds[names[i]] or np.nan, float(scores[i]))
        for i in np.argsort(-scores, kind="stable")[:count]
    ]
