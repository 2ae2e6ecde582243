"""What a model gives to training and to search. The letters of the shapes are explained in `batches.py`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from cdcl_baselines.models.batches import ClipBatch, FrameBatch, MomentBatch, QueryBatch, TextVideoBatch
from cdcl_baselines.models.losses import best_clip_scores
from cdcl_baselines.models.settings import BaseSettings, MomentSettings, TextVideoSettings, TrainSettings
from cdcl_baselines.models.span_scores import SpanScores


@dataclass(frozen=True)
class Setup:
    """What is known of the data when a model is built, for training and again from its checkpoint."""

    query_width: int
    stream_widths: dict[str, int]  # "video", "subtitles" or both
    shared: dict[str, slice] = field(default_factory=dict)  # the columns of each stream that may be in the query space
    moment_lengths: Sequence[int] = ()  # how many training moments have one clip, two clips, and so on
    dictionary_shape: tuple[int, int] = (1, 1)  # of CVSE's confounders


@dataclass(frozen=True)
class Encoded:
    """Vectors of B queries, or of N clips. A query's vector meets the clip vectors at the same place of the list."""

    retrieval: list[Tensor]  # each (B or N, any width); a video's best dot product goes to `video_scores`
    localisation: list[Tensor]  # likewise; the dot products with all clips of a video go to `span_scores`
    context: Tensor | None = None  # (B, any width) whatever else `span_scores` needs to know of a query
    hidden: Mapping[str, list[Tensor]] = field(default_factory=dict)  # named outputs for losses and for wrappers


class Scored(NamedTuple):
    """A training batch as the model sees it."""

    queries: Encoded
    clips: Encoded
    videos: Tensor  # (G, G) the score of each query against each video; the diagonal is true
    spans: SpanScores  # of each query in its own video


class Model(nn.Module, ABC):
    """`forward` gives the weighted losses of a batch by name, and training lowers their sum.

    Any layer may have `rate_factors`, which multiplies the learning rate of its parameters by the start of their names.
    """

    Settings: ClassVar[type[TrainSettings]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # named groups of settings
    trainable: ClassVar[bool] = True

    def __init__(self, settings: TrainSettings, setup: Setup) -> None:
        super().__init__()
        self.settings, self.setup = settings, setup


class MomentModel(Model):
    """Late fusion: queries and clips are encoded apart and meet in dot products, so a corpus is encoded once."""

    Settings: ClassVar[type[MomentSettings]] = MomentSettings
    settings: MomentSettings

    def prepare(self, batches: Iterable[MomentBatch]) -> None:
        """Fill buffers from one pass over the training data, before the first step. Checkpoints keep them."""

    @abstractmethod
    def encode_queries(self, queries: QueryBatch) -> Encoded: ...

    @abstractmethod
    def encode_clips(self, clips: ClipBatch) -> Encoded: ...

    def video_scores(self, best: Tensor) -> Tensor:
        """(retrieval vectors, ...) dot products with each video's best clip -> (...)."""
        return best.mean(0)

    @abstractmethod
    def span_scores(self, curves: Tensor, mask: Tensor, context: Tensor | None) -> SpanScores:
        """Score the spans of P pairs of a query and a video.

        `curves` is (localisation vectors, P, L) dot products with each clip. They are zero beyond a video's end, where
        the (P, L) `mask` is false. `context` has a row for each pair.
        """

    @abstractmethod
    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]: ...

    def forward(self, batch: MomentBatch) -> dict[str, Tensor]:
        queries, clips, packing = (
            self.encode_queries(batch.queries),
            self.encode_clips(batch.clips),
            batch.clips.packing,
        )
        videos = self.video_scores(best_clip_scores(queries.retrieval, clips.retrieval, packing))
        pairs = zip(queries.localisation, clips.localisation, strict=True)
        curves = torch.stack([(packing.pad(rows) @ query[..., None])[..., 0].float() for query, rows in pairs])
        context = None if queries.context is None else queries.context.float()
        with torch.autocast(curves.device.type, enabled=False):  # sums over many clips need float32
            spans = self.span_scores(curves * packing.mask, packing.mask, context)
        return self.losses(Scored(queries, clips, videos, spans), batch)


class Wrapper(MomentModel):
    """A method that changes a moment model from outside. What it does not override is the backbone's."""

    Options: ClassVar[type[BaseSettings]] = BaseSettings  # the settings that it adds
    backbone_defaults: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, backbone: MomentModel, options: BaseSettings) -> None:
        super().__init__(backbone.settings, backbone.setup)
        self.backbone, self.options = backbone, options

    def prepare(self, batches: Iterable[MomentBatch]) -> None:
        self.backbone.prepare(batches)

    def encode_queries(self, queries: QueryBatch) -> Encoded:
        return self.backbone.encode_queries(queries)

    def encode_clips(self, clips: ClipBatch) -> Encoded:
        return self.backbone.encode_clips(clips)

    def video_scores(self, best: Tensor) -> Tensor:
        return self.backbone.video_scores(best)

    def span_scores(self, curves: Tensor, mask: Tensor, context: Tensor | None) -> SpanScores:
        return self.backbone.span_scores(curves, mask, context)

    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]:
        return self.backbone.losses(scored, batch)


class Videos(NamedTuple):
    """V whole videos, encoded."""

    frames: Tensor  # (V, frames, width)
    mask: Tensor  # (V, frames)
    temporal: Tensor  # (V, frames, width) the frames after any layers that mix them


class TextVideoModel(Model):
    """A model that scores whole videos against texts."""

    Settings: ClassVar[type[TextVideoSettings]] = TextVideoSettings
    settings: TextVideoSettings

    @abstractmethod
    def encode_texts(self, texts: Tensor) -> Tensor:
        """-> (T, width)."""

    @abstractmethod
    def encode_videos(self, videos: FrameBatch) -> Videos: ...

    @abstractmethod
    def similarities(self, texts: Tensor, videos: Videos) -> Tensor:
        """-> (T, V)."""

    @abstractmethod
    def forward(self, batch: TextVideoBatch) -> dict[str, Tensor]: ...
