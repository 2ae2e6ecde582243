"""XML, from "TVR: A Large-Scale Dataset for Video-Subtitle Moment Retrieval" (Lei et al., 2020).

A stream is the video or the subtitles, and d is the model's width. See `batches.py` for the other letters.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.models.batches import ClipBatch, MomentBatch, QueryBatch
from cdcl_baselines.models.layers import (
    CrossAttention,
    Positions,
    Projection,
    SelfAttention,
    convolve,
    initialise_as_bert,
)
from cdcl_baselines.models.losses import hinge
from cdcl_baselines.models.protocol import Encoded, MomentModel, Scored, Setup
from cdcl_baselines.models.settings import Count, Fraction, MomentSettings, Weight, Whole
from cdcl_baselines.models.span_scores import Boundaries

QUERY_POSITIONS = 30
TAPS = 5
TVR_JOINED_WIDTH = 3072  # the two halves of TVR's video file are normalised already

PAPER = {
    "ends": "xml",
    "min_offset": 2,
    "max_offset": 15,
    "length_prior": 0.0,
    "span_choice": "likeliest",
    "cut": True,
    "cosine": False,
    "selection": ("VCMR R1@0.5", "VCMR R1@0.7"),
    "patience": 20,
    "precision": "float32",
}


class XMLSettings(MomentSettings, frozen=True, kw_only=True):
    width: Count = 256
    heads: Count = 4
    dropout: Fraction = 0.1
    positions: Count = 100
    cut: bool = False  # whether videos and queries are cut to the tables of positions
    endpoints: bool = False  # the paper's temporal endpoint features
    normalise_video: bool | None = None
    retrieval_layer: Literal["first", "last"] = "first"
    margin: Weight = 0.1
    hard_negatives_from: Whole = 20
    hard_negatives: Count = 20
    span_weight: Weight = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width % self.heads:
            raise ValueError("width must be a multiple of heads")

    @property
    def most_clips(self) -> int | None:
        return self.positions if self.cut else None

    @property
    def most_tokens(self) -> int | None:
        return QUERY_POSITIONS if self.cut else None


class Stream(nn.Module):
    """The layers of one stream. One that stands alone has a third self-attention in place of cross-attention."""

    def __init__(self, given: int, settings: XMLSettings, depth: int, alone: bool) -> None:
        super().__init__()
        shape = (settings.width, settings.heads, settings.dropout)
        self.projection = Projection(given + 2 if settings.endpoints else given, settings.width, settings.dropout)
        self.layers = nn.ModuleList(SelfAttention(*shape) for _ in range(3 if alone else depth))
        self.cross = None if alone else CrossAttention(*shape)
        self.query = nn.Linear(settings.width, settings.width)  # projects the modular query for ConvSE


class XML(MomentModel):
    Settings: ClassVar[type[XMLSettings]] = XMLSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": PAPER}
    query_depth, clip_depth = 1, 2  # self-attention layers
    settings: XMLSettings

    def __init__(self, settings: XMLSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        width, dropout, alone = settings.width, settings.dropout, len(setup.stream_widths) == 1
        self.query_projection = Projection(setup.query_width, width, dropout)
        self.query_positions = Positions(QUERY_POSITIONS, width, dropout)
        self.query_layers = nn.ModuleList(
            SelfAttention(width, settings.heads, dropout) for _ in range(self.query_depth)
        )
        self.pooling = nn.Linear(width, len(setup.stream_widths), bias=False)
        self.clip_positions = Positions(settings.positions, width, dropout)  # one table for both streams
        self.streams = {
            name: Stream(given, settings, self.clip_depth, alone) for name, given in setup.stream_widths.items()
        }
        for name, stream in self.streams.items():
            self.add_module(name, stream)
        self.filters = nn.Parameter(torch.empty(2, TAPS).uniform_(-(TAPS**-0.5), TAPS**-0.5))  # start, end
        self.apply(initialise_as_bert)

    def encode_queries(self, queries: QueryBatch) -> Encoded:
        """Attention pooling gives each stream its own modular query."""
        packing = queries.packing
        x = self.query_positions(self.query_projection(_unit_rows(queries.tokens)), packing)  # (N, d)
        for layer in self.query_layers:
            x = layer(x, packing)
        x = packing.pad(x)  # (B, tokens, d)
        weights = self.pooling(x).masked_fill(~packing.mask[..., None], -torch.inf).softmax(1)  # (B, tokens, streams)
        modular = list((weights.mT @ x).unbind(1))  # (B, d) for each stream

        # With the streams side by side, one dot product gives the mean of their query-clip similarities.
        projected = [stream.query(query) for stream, query in zip(self.streams.values(), modular, strict=True)]
        return Encoded(
            retrieval=[functional.normalize(query, dim=-1) for query in modular],
            localisation=[torch.cat(projected, -1) / len(projected)],
            hidden={"modular": modular},
        )

    def encode_clips(self, clips: ClipBatch) -> Encoded:
        """Each stream attends to itself, then to the other stream, then to itself again."""
        packing, first = clips.packing, []
        for name, stream in self.streams.items():
            x = self.clip_positions(stream.projection(self._input(name, clips)), packing)  # (N, d)
            first.append(stream.layers[0](x, packing))

        second, last = [], []
        for stream, own, other in zip(self.streams.values(), first, reversed(first), strict=True):
            x = own if stream.cross is None else stream.cross(own, other, packing)
            x = stream.layers[1](x, packing)
            second.append(x)
            last.append(stream.layers[2](x, packing) if len(stream.layers) == 3 else x)

        retrieval = first if self.settings.retrieval_layer == "first" else last
        return Encoded(
            retrieval=[functional.normalize(x, dim=-1) for x in retrieval],  # a video scores its best cosine
            localisation=[torch.cat(last, -1)],
            hidden={"retrieval": retrieval, "second": second, "localisation": last},
        )

    def _input(self, name: str, clips: ClipBatch) -> Tensor:
        x, packing, normalise = clips.features[name], clips.packing, self.settings.normalise_video
        if normalise is None:
            normalise = x.shape[1] != TVR_JOINED_WIDTH
        if normalise or name != "video":
            x = _unit_rows(x)
        if self.settings.endpoints:
            endpoints = torch.stack([packing.position, packing.position + 1], 1) / packing.length[:, None]
            x = torch.cat([x, endpoints], 1)
        return x

    def span_scores(self, curves: Tensor, mask: Tensor, context: Tensor | None) -> Boundaries:
        """ConvSE: two filters find the rising and the falling edge of the similarity curve.

        XML has one curve. A wrapper may give two, for the start and for the end.
        """
        return Boundaries.from_logits(convolve(curves[0], self.filters[0]), convolve(curves[-1], self.filters[1]), mask)

    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]:
        settings = self.settings
        pool = settings.hard_negatives if batch.epoch >= settings.hard_negatives_from else None
        return {
            "negative_video": hinge(scored.videos, batch.same_video, batch.noise, settings.margin, pool),
            "negative_query": hinge(scored.videos.T, batch.same_video, batch.noise.T, settings.margin, pool),
            "span": -settings.span_weight * scored.spans.log_probability(batch.moments).mean(),
        }


def _unit_rows(x: Tensor) -> Tensor:
    """The released code's normalisation of input features."""
    return torch.div(x, torch.linalg.vector_norm(x, dim=-1, keepdim=True) + 1e-5)
