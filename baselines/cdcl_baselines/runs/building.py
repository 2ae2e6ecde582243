"""From a model's name and the user's features to a record, and from a record to a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from cdcl_baselines.acceleration.layers import accelerate
from cdcl_baselines.data.corpus import STREAMS
from cdcl_baselines.data.text_video import Reader
from cdcl_baselines.features.videos import VideoFolder
from cdcl_baselines.models.protocol import Model, MomentModel, Setup, TextVideoModel
from cdcl_baselines.models.registry import Architecture, configure
from cdcl_baselines.models.settings import TextVideoSettings
from cdcl_baselines.runs.records import Record
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.features.origin import Part
from cdcl_bench.features.packing import FeatureSource, open_features
from cdcl_bench.features.signature import Signature
from cdcl_bench.features.store import Store

Sources = Mapping[str, FeatureSource | None]  # by role: "queries", "video", "subtitles"
TVR_CLIP_SECONDS = 1.5


@dataclass(frozen=True)
class Features:
    """What a run reads. A model that fine-tunes CLIP reads `video_files` and no store."""

    streams: dict[str, Store]
    queries: FeatureSource | None = None  # opened when the queries are known
    video_files: VideoFolder | None = None

    @property
    def videos(self) -> Store | VideoFolder:
        """The source that lists the videos."""
        return self.video_files or next(iter(self.streams.values()))

    def of_queries(self, record: Record, queries: Queries) -> Store:
        """The features of these very sentences, made as those of training were."""
        if "queries" not in record.inputs:
            raise InputError("Pass query features with --queries. cdcl-bench extract queries makes them.")
        return record.inputs["queries"].open(self.queries, queries)

    def require_clip_length(self, durations: Mapping[str, float]) -> None:
        """Refuse to assume a clip length that neither the features nor the durations of their videos can confirm."""
        lead = next(iter(self.streams.values()))
        timed = sum(
            bool(seconds or (video in lead.entries and lead.entries[video].seconds))
            for video, seconds in durations.items()
        )
        if not stated_clip_seconds(self.streams) and 2 * timed <= len(durations):
            raise InputError(
                f"{lead.name}: does not say how many seconds a row covers, and no durations show it. "
                "Give that with --clip-seconds."
            )


@dataclass(frozen=True, eq=False)
class Run:
    """A model on its device, with its record and its features."""

    model: Model
    record: Record
    features: Features
    device: torch.device
    source: str = ""  # the path that it was loaded from, or the name of an untrained model

    @property
    def name(self) -> str:
        return self.record.model

    @property
    def clip_seconds(self) -> float | None:
        return self.model.settings.clip_seconds if isinstance(self.model, MomentModel) else None

    @property
    def inputs(self) -> dict[str, Store]:
        """The clip features, by stream."""
        return self.features.streams

    def query_features(self, queries: Queries) -> Store:
        return self.features.of_queries(self.record, queries)

    def reader(self, queries: Queries | None) -> Reader:
        """For a text-video model. Without `queries`, it reads no stored texts."""
        assert isinstance(self.model.settings, TextVideoSettings)
        store = None if queries is None or self.features.video_files else self.query_features(queries)
        return Reader(self.features.videos, store, self.model.settings)


def new_record(
    name: str, sources: Sources, presets: Sequence[str], settings: Mapping[str, Any]
) -> tuple[Record, Features]:
    """A model that has not been trained yet. Its record has no samples of the features."""
    given = {role: source for role, source in sources.items() if source}
    text_video = issubclass(Architecture.named(name).kind, TextVideoModel)
    if text_video and settings.get("clip"):
        return _record_for_clip(name, given, presets, settings)
    if text_video and ("video" not in given or "subtitles" in given):
        raise InputError("Pass features with --queries and --video, or --clip NAME and video files with --video.")

    stores = {role: open_features(source) for role, source in given.items()}
    streams = {role: stores[role] for role in STREAMS if role in stores}
    if not streams:
        raise InputError("Pass clip features with --video, --subtitles or both.")
    inputs = {role: Signature(each.source, each.width, each.fingerprint, each.origin) for role, each in stores.items()}
    architecture, chosen = configure(name, presets, settings, one_space=bool(_shared_columns(inputs, known_only=True)))
    if not text_video and chosen["clip_seconds"] is None:
        chosen["clip_seconds"] = stated_clip_seconds(streams) or TVR_CLIP_SECONDS  # durations show if it is wrong
    return Record(model=architecture.name, settings=chosen, inputs=inputs), Features(streams, stores.get("queries"))


def _record_for_clip(
    name: str, given: Mapping[str, FeatureSource], presets: Sequence[str], settings: Mapping[str, Any]
) -> tuple[Record, Features]:
    from cdcl_baselines.features.pretrained import canonical

    if set(given) != {"video"}:
        raise InputError("With --clip, pass a folder of video files with --video, and no features.")
    folder = video_folder(given["video"])
    architecture, chosen = configure(name, presets, {**settings, "clip": canonical(str(settings["clip"]))})
    inputs = {"video": Signature(folder.source, 0, folder.fingerprint, folder.origin)}
    return Record(model=architecture.name, settings=chosen, inputs=inputs), Features({}, video_files=folder)


def video_folder(source: FeatureSource) -> VideoFolder:
    folders = [source] if isinstance(source, str) or not isinstance(source, Sequence) else list(source)
    if len(folders) != 1 or isinstance(folders[0], Store):
        raise InputError("A model that fine-tunes CLIP takes one folder of video files with --video.")
    return VideoFolder(folders[0])


def stated_clip_seconds(streams: Mapping[str, Store]) -> float | None:
    return next((store.origin.clip_seconds for store in streams.values() if store.origin.clip_seconds), None)


def build_model(record: Record) -> Model:
    """With fresh weights, on the CPU."""
    streams = {role: record.inputs[role].width for role in STREAMS if role in record.inputs}
    rows, width = record.facts.get("dictionary", {}).get("shape", (1, 1))
    setup = Setup(
        query_width=query_signature(record.inputs).width,
        stream_widths=streams,
        shared=_shared_columns(record.inputs, known_only=True) or _shared_columns(record.inputs, known_only=False),
        moment_lengths=record.moment_lengths,
        dictionary_shape=(rows, width),
    )
    return accelerate(Architecture.named(record.model).build(record.settings, setup))


def query_signature(inputs: Mapping[str, Signature]) -> Signature:
    """An untrained search has no query features: it encodes a sentence as the clips were encoded."""
    return inputs.get("queries") or next(iter(inputs.values()))


def _shared_columns(inputs: Mapping[str, Signature], known_only: bool) -> dict[str, slice]:
    """The columns of each stream that have the queries' width and, if `known_only`, came from their encoder."""
    queries, shared = query_signature(inputs), {}
    for role in (role for role in STREAMS if role in inputs):
        stream, first = inputs[role], 0
        for part in stream.origin.parts or [Part(stream.origin, stream.width)]:
            if part.width == queries.width and (not known_only or part.origin.shares_space(queries.origin)):
                shared[role] = slice(first, first + part.width)
            first += part.width
    return shared
