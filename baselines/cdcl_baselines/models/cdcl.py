"""CDCL, from "Content Feature Contrastive Disentangling for Video Corpus Moment Retrieval".

`CDCL` splits the clip features of one stream into content and location. It never sees the query, so it fits any
late-fusion model. `WithCDCL` puts it around XML or ReLoCLNet. Equation numbers are the paper's.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.models.batches import ClipBatch, MomentBatch, QueryBatch
from cdcl_baselines.models.layers import Attention, initialise_as_bert
from cdcl_baselines.models.losses import clip_contrast
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.models.protocol import Encoded, MomentModel, Scored, Wrapper
from cdcl_baselines.models.settings import BaseSettings, Weight
from cdcl_baselines.models.xml import XML
from cdcl_bench.errors import InputError

HEADS = 4


class Disentangled(NamedTuple):
    """Tensors of the input's shape. The first three replace it in the video score and the two boundary heads."""

    retrieval: Tensor
    start: Tensor
    end: Tensor
    content: Tensor
    location: Tensor
    clips: Tensor

    def losses(self, query: Tensor, inside: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """The four unweighted losses. The (B, L) `inside` marks the clips of each (B, d) query's moment."""
        return _losses(self.content, self.location, self.clips, query, inside, mask)


class _Block(nn.Module):
    """g(x) = LN(W2 ReLU(W1 x) + W3 x)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Linear(width, width)
        self.second = nn.Linear(width, width)
        self.skip = nn.Linear(width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        mapped: Tensor = self.norm(self.second(self.first(x).relu()) + self.skip(x))
        return mapped


class CDCL(nn.Module):
    """Use one for each stream."""

    def __init__(self, width: int) -> None:
        super().__init__()
        if width % HEADS:
            raise InputError(f"CDCL has {HEADS} heads, so width must be a multiple of {HEADS}, not {width}.")
        self.content = _Block(width)
        self.location = _Block(width)
        self.direct = _Block(width)
        self.attentions = nn.ModuleList(Attention(width, HEADS, 0) for _ in range(3))  # retrieval, start, end
        self.outputs = nn.ModuleList(nn.Linear(width, width) for _ in range(3))
        self.apply(initialise_as_bert)

    def packed(self, clips: Tensor, packing: Packing) -> Disentangled:
        """From (N, d) rows."""
        content, location = self.content(clips), self.location(clips)
        direct = content + self.direct(location)
        adjusted = []
        for attention, output in zip(self.attentions, self.outputs, strict=True):
            expected_location = output(attention(content, location, packing))  # (19), (20)
            adjusted.append(direct + expected_location)  # (21)
        retrieval, start, end = adjusted
        return Disentangled(retrieval, start, end, content, location, clips)

    def forward(self, clips: Tensor, mask: Tensor) -> Disentangled:
        """From (B, L, d) features that are padded on the right, and a (B, L) mask that is true at real clips."""
        on_host = Packing.of(mask.count_nonzero(1).cpu().numpy(), padded_length=mask.shape[1])
        packing = Packing(*(part.to(clips.device) for part in on_host))
        return Disentangled(*map(packing.pad, self.packed(packing.pack(clips), packing)))


def _losses(
    content: Tensor, location: Tensor, clips: Tensor, query: Tensor, inside: Tensor, mask: Tensor
) -> dict[str, Tensor]:
    """From (B, L, d) tensors."""

    def mean_over_clips(values: Tensor) -> Tensor:
        return ((values * mask).sum(1) / mask.sum(1)).mean()

    def log_softmax_over_time(x: Tensor) -> Tensor:
        return x.float().masked_fill(~mask[..., None], -1e9).log_softmax(1)

    distance = torch.linalg.vector_norm(location.float() - _sinusoids(location), dim=-1)
    log_content, log_clips = log_softmax_over_time(content), log_softmax_over_time(clips)
    cosine = functional.cosine_similarity(content.float(), location.float(), dim=-1)
    return {
        "location": mean_over_clips(distance),  # (9)
        "content": (log_content.exp() * (log_content - log_clips)).sum((1, 2)).mean(),  # (10)
        "independence": mean_over_clips(cosine.abs()),  # (11)
        "tcl": clip_contrast(content, query, inside, mask),  # (12) to (15)
    }


def _sinusoids(like: Tensor) -> Tensor:
    """(L, d): the Transformer's fixed encoding of positions."""
    _, length, width = like.shape
    rates = 10000 ** (-torch.arange(0, width, 2, device=like.device) / width)
    angles = torch.arange(length, device=like.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class CDCLOptions(BaseSettings, frozen=True, kw_only=True):
    """The weights of equation 18."""

    tcl_weight: Weight = 0.03
    location_weight: Weight = 0.001
    independence_weight: Weight = 0.001
    content_weight: Weight = 0.0001


class WithCDCL(Wrapper):
    """The backbone's heads read CDCL's three outputs in place of its own clip features."""

    Options = CDCLOptions
    backbone_defaults: ClassVar[Mapping[str, Any]] = {"retrieval_layer": "last"}  # the paper has one clip feature
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "no-tcl": {"tcl_weight": 0.0},
        "no-losses": dict.fromkeys(CDCLOptions.__struct_fields__, 0.0),
    }

    def __init__(self, backbone: MomentModel, options: CDCLOptions) -> None:
        super().__init__(backbone, options)
        if not isinstance(backbone, XML):
            raise InputError(
                "-cdcl wraps xml and reloclnet. In a model of your own, use the layer cdcl_baselines.CDCL."
            )
        self.streams = [CDCL(backbone.settings.width) for _ in backbone.streams]
        self.cdcl = nn.ModuleList(self.streams)

    def encode_queries(self, queries: QueryBatch) -> Encoded:
        encoded = self.backbone.encode_queries(queries)
        return replace(encoded, localisation=encoded.localisation * 2)  # one query vector meets both start and end

    def encode_clips(self, clips: ClipBatch) -> Encoded:
        hidden = self.backbone.encode_clips(clips).hidden
        parts, retrieval = [], []
        for cdcl, early, late in zip(self.streams, hidden["retrieval"], hidden["localisation"], strict=True):
            parts.append(cdcl.packed(late, clips.packing))
            retrieval.append(parts[-1].retrieval if early is late else cdcl.packed(early, clips.packing).retrieval)
        return Encoded(
            retrieval=[functional.normalize(x, dim=-1) for x in retrieval],
            localisation=[torch.cat([part.start for part in parts], -1), torch.cat([part.end for part in parts], -1)],
            hidden={
                **hidden,
                "content": [part.content for part in parts],
                "location": [part.location for part in parts],
            },
        )

    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]:
        packing, streams = batch.clips.packing, []
        for stream, query in enumerate(scored.queries.hidden["modular"]):
            content, location, clips = (
                packing.pad(scored.clips.hidden[name][stream]) for name in ("content", "location", "localisation")
            )
            streams.append(_losses(content, location, clips, query, batch.inside, packing.mask))
        means = {name: torch.stack([losses[name] for losses in streams]).mean() for name in streams[0]}  # (16)
        weighted = {name: getattr(self.options, f"{name}_weight") * loss for name, loss in means.items()}
        return self.backbone.losses(scored, batch) | weighted  # (18)
