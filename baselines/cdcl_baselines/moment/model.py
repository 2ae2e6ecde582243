"""A moment model: a backbone, with or without CDCL, and the cosine path where features share a space."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.devices import autocast
from cdcl_baselines.layout import Layout
from cdcl_baselines.moment.backbone import Backbone
from cdcl_baselines.moment.cdcl import CDCL, Disentangled
from cdcl_baselines.moment.cosine import CosinePath
from cdcl_baselines.moment.losses import clip_contrast, hinge, video_contrast
from cdcl_baselines.moment.settings import MomentSettings
from cdcl_baselines.training.ranks import gathered


class QueryInput(NamedTuple):
    tokens: Tensor
    layout: Layout
    sentences: Tensor


class ClipInput(NamedTuple):
    features: dict[str, Tensor]
    layout: Layout


class Batch(NamedTuple):
    """One rank's rows. `same` and `noise` are (all rows, all rows), over every rank."""

    queries: QueryInput
    clips: ClipInput
    labels: Tensor  # (2, rows) first and last clip
    inside: Tensor  # (rows, clips)
    same: Tensor
    noise: Tensor
    hard: bool


class Terms(NamedTuple):
    """Vectors of queries, or of clips. All that depends on both is a dot product of a term with its counterpart."""

    retrieval: list[Tensor]  # the best clip of each counts towards the video score
    curves: list[Tensor]  # each gives a value a clip, from which boundaries are found


class MomentModel(nn.Module):
    def __init__(self, settings: MomentSettings, widths: dict[str, int], shared: Sequence[str] = ()) -> None:
        """`widths` has "queries" and each stream; `shared` names the streams in the space of the queries."""
        super().__init__()
        streams = {name: width for name, width in widths.items() if name != "queries"}
        self.settings, self.shared = settings, list(shared)
        self.backbone = None if settings.backbone == "none" else Backbone(settings, widths["queries"], streams)
        self.cosine = CosinePath(settings) if shared else None
        self.gates = nn.Parameter(torch.zeros(2)) if shared and self.backbone else None
        self.cdcl = [CDCL(settings.width) for _ in streams if settings.cdcl]
        self.cdcl_modules = nn.ModuleList(self.cdcl)
        self.rate_factors = dict.fromkeys(("cosine.hidden", "cosine.head", "gates"), 30.0)  # few numbers, far to go

    def encode_queries(self, given: QueryInput) -> tuple[Terms, list[Tensor]]:
        """The terms, and the backbone's vector for each stream."""
        terms, modular = Terms([], []), []
        if self.backbone:
            modular = self.backbone.queries(given.tokens, given.layout)
            terms.retrieval.extend(functional.normalize(query, dim=-1) for query in modular)
            terms.curves.extend([self.backbone.span_query(modular)] * (2 if self.cdcl else 1))
        if self.shared:
            unit = functional.normalize(given.sentences, dim=-1)
            terms.retrieval.extend([unit] * len(self.shared))
            terms.curves.append(unit)
        return terms, modular

    def encode_clips(self, given: ClipInput) -> tuple[Terms, list[list[Tensor]], list[Disentangled]]:
        """The packed terms, and the layers and CDCL outputs of each stream that the losses read."""
        terms, levels, parts = Terms([], []), [], []
        if self.backbone:
            levels = self.backbone.clips(given.features, given.layout)
            early = self.settings.retrieval_layer == "first"
            ranked, curves = [own[0 if early else -1] for own in levels], [[own[-1] for own in levels]]
            if self.cdcl:
                parts = [cdcl.packed(own[-1], given.layout) for cdcl, own in zip(self.cdcl, levels, strict=True)]
                early_parts = (cdcl.packed(x, given.layout) for cdcl, x in zip(self.cdcl, ranked, strict=True))
                ranked = [part.retrieval for part in (early_parts if early else parts)]
                curves = [[part.start for part in parts], [part.end for part in parts]]
            terms.retrieval.extend(functional.normalize(x, dim=-1) for x in ranked)
            terms.curves.extend(torch.cat(streams, -1) for streams in curves)
        if self.shared:
            units = [functional.normalize(given.features[name], dim=-1) for name in self.shared]
            terms.retrieval.extend(units)
            terms.curves.append(units[0] if len(units) == 1 else torch.stack(units).mean(0))
        return terms, levels, parts

    def video_scores(self, best: Tensor) -> Tensor:
        """From (terms, ...) best-clip cosines."""
        if self.gates is None:
            return best.mean(0)
        return best[-len(self.shared) :].mean(0) + self.gates[0] * best[: -len(self.shared)].mean(0)

    def boundaries(self, curves: Sequence[Tensor], mask: Tensor) -> Tensor:
        """(2, ..., clips) values whose sum at a start and an end is the span's log probability in its video."""
        learned = self.backbone.boundaries(curves[0], curves[1 if self.cdcl else 0], mask) if self.backbone else None
        if self.cosine is None:
            assert learned is not None
            return learned.masked_fill(~mask, -torch.inf).log_softmax(-1)
        logits: Tensor = self.cosine(curves[-1], mask)
        if learned is not None and self.gates is not None:
            logits = logits + self.gates[1] * learned
        start, end = logits.unbind()
        total = (start.logcumsumexp(-1) + end).masked_fill(~mask, -torch.inf).logsumexp(-1, keepdim=True)
        return torch.stack([start - total, end]).masked_fill(~mask, -torch.inf)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The weighted losses."""
        settings, layout = self.settings, batch.clips.layout
        queries, modular = self.encode_queries(batch.queries)
        clips, levels, parts = self.encode_clips(batch.clips)
        scores = self.video_scores(_all_pairs(queries.retrieval, clips.retrieval, layout))
        pool = settings.hard_negatives if batch.hard else None
        pairs = zip(queries.curves, clips.curves, strict=True)
        curves = [(layout.pad(rows) @ query[..., None])[..., 0].float() for query, rows in pairs]
        with autocast(scores.device, torch.float32):
            chosen = self.boundaries(curves, layout.mask).gather(2, batch.labels[..., None])
        losses = {
            "negative_video": hinge(scores, batch.same, batch.noise, settings.margin, pool),
            "negative_query": hinge(scores.T, batch.same, batch.noise.T, settings.margin, pool),
            "span": -settings.span_weight * chosen.sum(0).mean(),
        }
        middle = [own[1] for own in levels]
        if settings.frame_weight:
            each = [
                clip_contrast(layout.pad(x), q, batch.inside, layout.mask) for x, q in zip(middle, modular, strict=True)
            ]
            losses["frame"] = settings.frame_weight * torch.stack(each).mean()
        if settings.video_weight:
            losses["video"] = settings.video_weight * video_contrast(
                _all_pairs(modular, middle, layout).mean(0), batch.same
            )
        for part, query in zip(parts, modular[: len(parts)], strict=True):
            padded = part._replace(**{key: layout.pad(getattr(part, key)) for key in ("content", "location", "clips")})
            for name, loss in padded.losses(query, batch.inside, layout.mask).items():
                losses[name] = losses.get(name, 0) + getattr(settings, f"{name}_weight") / len(parts) * loss
        return losses


def _all_pairs(queries: list[Tensor], clips: list[Tensor], layout: Layout) -> Tensor:
    """(terms, queries, videos) best dot products over all ranks. Only vectors of queries and scores travel."""
    best = [layout.pad(rows @ gathered(query).T).amax(1).float() for query, rows in zip(queries, clips, strict=True)]
    return gathered(torch.stack(best, 1)).permute(1, 2, 0)
