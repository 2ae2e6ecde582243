"""What `train`, `predict` and `search` ask of the moment models."""

import logging
from collections.abc import Callable
from typing import Any

import msgspec
import torch
from torch import Tensor

from cdcl_baselines.features.store import Store
from cdcl_baselines.moment.clips import reachable_recall
from cdcl_baselines.moment.data import STREAMS, Corpus, Examples, query_input, stored_queries
from cdcl_baselines.moment.index import Index
from cdcl_baselines.moment.model import MomentModel, Terms
from cdcl_baselines.moment.search import Search
from cdcl_baselines.moment.settings import MODELS, MomentSettings, presets
from cdcl_baselines.training.records import Record
from cdcl_baselines.training.settings import settings_from
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.predictions.ranking import DEPTH, Predictions
from cdcl_bench.splits.assignment import SUBSETS
from cdcl_bench.splits.split import Split

__all__ = ["MODELS", "presets"]
log = logging.getLogger(__name__)
DECODING = ("alpha", "min_offset", "max_offset")  # the settings that can change after training
TVR_CLIP_SECONDS, TVR_JOINED_WIDTH = 1.5, 3072
SEARCH_NMS = 0.3


def configure(values: dict[str, Any], inputs: dict[str, Store]) -> MomentSettings:
    """Fill in what depends on the features."""
    settings = settings_from(MomentSettings, values)
    streams = [inputs[name] for name in STREAMS if name in inputs]
    if not streams:
        raise InputError("Pass clip features with --video, --subtitles or both.")
    queries = inputs.get("queries", streams[0])
    alike = bool(queries.origin.encoder) and any(_space(stream) == _space(queries) for stream in streams)
    if settings.cosine and all(stream.width != queries.width for stream in streams):
        raise InputError(
            f"Cosines need features that share a space, but {queries.name} has width {queries.width} "
            f"and {streams[0].name} has width {streams[0].width}."
        )
    found = {
        "cosine": alike,
        "clip_seconds": next(filter(None, (stream.origin.clip_seconds for stream in streams)), TVR_CLIP_SECONDS),
        "normalise_video": streams[0].width != TVR_JOINED_WIDTH,  # the two halves of that file are unit already
    }
    return msgspec.structs.replace(
        settings, **{key: value for key, value in found.items() if getattr(settings, key) is None}
    )


def _space(features: Any) -> tuple[str, int, int]:
    return features.origin.encoder, features.origin.layer, features.width


def build(record: Record) -> MomentModel:
    settings = settings_from(MomentSettings, record.settings)
    streams = {name: record.inputs[name] for name in STREAMS if name in record.inputs}
    queries = record.inputs.get("queries", next(iter(streams.values())))
    shared = [name for name, stream in streams.items() if _space(stream) == _space(queries)]
    shared = shared or [name for name, stream in streams.items() if stream.width == queries.width]
    widths = {"queries": queries.width} | {name: stream.width for name, stream in streams.items()}
    return MomentModel(settings, widths, shared if settings.cosine else [])


def prepare(
    record: Record, split: Split, inputs: dict[str, Store], device: torch.device
) -> tuple[MomentModel, Examples]:
    model = build(record)
    if not model.backbone:
        raise InputError(f"{record.model} has nothing to train. Use it directly: cdcl-bench predict {record.model} ...")
    examples = Examples(split.queries("train"), _with_queries(inputs), model.settings)
    subsets = {name: split.queries(name) for name in SUBSETS if split.size(name)}
    record.facts["reachable_recall"] = {
        name: reachable_recall(queries, model.settings) for name, queries in subsets.items() if queries.timed
    }
    return model, examples


def _with_queries(inputs: dict[str, Store]) -> dict[str, Store]:
    if "queries" not in inputs:
        raise InputError("Pass query features with --queries. cdcl-bench extract queries makes them.")
    return inputs


def predictor(
    model: MomentModel, queries: Queries, gallery: dict[str, float], inputs: dict[str, Store], device: torch.device
) -> Callable[[int | None, float | None], Predictions]:
    """Check the inputs now, and return the function that predicts. Of the labels, VMR alone reads the video."""
    store = _with_queries(inputs)["queries"]
    store.require(queries.ids, "queries")
    corpus = Corpus(inputs, gallery, model.settings)
    located = all(query.video in gallery for query in queries)
    if not located:
        log.warning(
            "VMR is left out: it needs each query's video, which %s does not give in the gallery.", queries.source
        )

    def predict(depth: int | None, nms: float | None) -> Predictions:
        finder = Search(model, Index.build(model, corpus, device), depth or DEPTH, nms)
        true_videos = corpus.places(queries) if located else None
        return finder.run(queries.ids, lambda ids: stored_queries(store, ids, model.settings), true_videos)

    return predict


def search(
    model: MomentModel,
    inputs: dict[str, Store],
    encode: Callable[[], Floats],
    text: str,
    cached: Callable[[Callable[[], list[Tensor]]], list[Tensor]],
    count: int,
    device: torch.device,
) -> list[tuple[str, float, float, float]]:
    """Distinct moments, from every video that has features."""
    corpus = Corpus(
        inputs, dict.fromkeys(next(inputs[name] for name in STREAMS if name in inputs).entries, 0.0), model.settings
    )
    rows = encode()
    given = query_input([rows], [rows[0]], model.settings)

    def flat_terms() -> list[Tensor]:
        return [term for terms in Index.build(model, corpus, device).terms for term in terms]

    terms = cached(flat_terms)
    ranked = len(model.shared) + (len(model.backbone.streams) if model.backbone else 0)
    finder = Search(model, Index(corpus, Terms(terms[:ranked], terms[ranked:])), count, SEARCH_NMS)
    found = finder.run([text], lambda ids: given, None).tasks["VCMR"]
    assert found.score is not None
    columns = (column.tolist() for column in (*found.times, found.score))
    return list(zip([corpus.videos[i] for i in found.video], *columns, strict=True))
