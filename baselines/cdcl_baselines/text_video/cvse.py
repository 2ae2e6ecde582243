"""A reconstruction of CVSE, from "Causal Visual-Semantic Enhancement for Video-Text Retrieval".

A video is pooled with the text that it is being scored against, never with its own, so no pairing can leak.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.kernels import Dropout, Linear, linear
from cdcl_baselines.text_video.clip4clip import mean_of
from cdcl_baselines.text_video.settings import TextVideoSettings
from cdcl_baselines.text_video.towers import identity

BLOCK = {"cpu": (8, 512), "cuda": (256, 2048)}  # videos and texts that are scored together


class Videos(NamedTuple):
    frames: Tensor  # (videos, frames, width)
    mask: Tensor
    temporal: Tensor  # the frames after the temporal transformer


class Intervention(nn.Module):
    """The back-door adjustment (equations 9 to 11) over a fixed dictionary."""

    dictionary: Tensor
    prior: Tensor

    def __init__(self, width: int, shape: tuple[int, int], form: str) -> None:
        super().__init__()
        self.register_buffer("dictionary", torch.zeros(shape))
        self.register_buffer("prior", torch.ones(shape[0]) / shape[0])
        self.form, self.video = form, identity(Linear(width, width, bias=False))
        self.query, self.key, self.confounder = (
            Linear(given, width, bias=False) for given in (width, shape[1], shape[1])
        )
        nn.init.normal_(self.query.weight, std=0.02)
        nn.init.normal_(self.key.weight, std=0.02)
        nn.init.zeros_(self.confounder.weight)

    def shift(self, summary: Tensor) -> Tensor:
        logits = self.query(summary) @ self.key(self.dictionary).T * summary.shape[-1] ** -0.5
        if self.form == "renormalised":
            weights = (logits + self.prior.log()).softmax(-1)
        else:
            weights = logits.softmax(-1) * self.prior * (len(self.prior) if self.form == "scaled" else 1)
        result: Tensor = self.confounder(weights @ self.dictionary)
        return result


class Conditioning(nn.Module):
    """Text-conditioned pooling (equations 6 and 7)."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.merge, self.query, self.key, self.value, self.output = (identity(Linear(width, width)) for _ in range(5))
        self.heads, self.norm, self.feed, self.dropout = heads, nn.LayerNorm(width), Linear(width, width), Dropout(rate)
        for parameter in self.feed.parameters():
            nn.init.zeros_(parameter)

    def queries(self, texts: Tensor) -> Tensor:
        """(heads, head width, texts), already scaled."""
        queries: Tensor = self.query(texts).T.unflatten(0, (self.heads, -1))
        return queries.contiguous() * float(queries.shape[1] ** -0.5)

    def tokens(self, videos: Videos) -> tuple[Tensor, Tensor, Tensor]:
        """(heads, videos, tokens, head width) keys and values, and a (videos, tokens, 1) bias that hides padding."""
        merged = self.merge(torch.cat([mean_of(videos.temporal, videos.mask)[:, None], videos.frames], 1))
        keys, values = (
            layer(merged).unflatten(-1, (self.heads, -1)).permute(2, 0, 1, 3) for layer in (self.key, self.value)
        )
        return keys.contiguous(), values, functional.pad(videos.mask, (1, 0), value=True).float().log()[..., None]

    @staticmethod
    def weights(queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        """(heads, videos, tokens, texts)."""
        return (keys.flatten(1, 2) @ queries).view(*keys.shape[:3], -1).add_(bias).softmax(2)

    def forward(self, texts: Tensor, videos: Videos) -> Tensor:
        """(texts, videos, width): one vector for each pair."""
        keys, values, bias = self.tokens(videos)
        mixed = torch.einsum("hvkt,hvkd->tvhd", self.weights(self.queries(texts), keys, bias), values).flatten(2)
        normed = self.norm(mean_of(videos.frames, videos.mask) + self.output(mixed))
        result: Tensor = normed + self.dropout(self.feed(normed))
        return result


class CVSE(nn.Module):
    def __init__(self, width: int, settings: TextVideoSettings, dictionary: tuple[int, int]) -> None:
        super().__init__()
        self.conditioning = Conditioning(width, settings.heads, settings.dropout) if settings.conditioning else None
        self.intervention = Intervention(width, dictionary, settings.prior) if settings.intervention else None

    def forward(self, texts: Tensor, videos: Videos) -> Tensor:
        """(texts, videos) cosines in the direct form, which training needs for its dropout."""
        summary = mean_of(videos.temporal, videos.mask)
        vectors = self.conditioning(texts, videos) if self.conditioning else summary
        if self.intervention:
            vectors = self.intervention.video(vectors) + self.intervention.shift(summary)
        vectors, texts = (functional.normalize(x.float(), dim=-1) for x in (vectors, texts))
        return (vectors * texts[:, None]).sum(-1) if self.conditioning else texts @ vectors.T

    def all_pairs(self, texts: Tensor, videos: Videos) -> Tensor:
        """The same cosines without dropout, with every width x width layer run once a video and not once a pair.

        A pair's vector is (P'a) / sigma + r for its attention weights a, where sigma^2 = a'Ca is the variance that
        the layer norm divides by. Its dot product with the text and its length are then small forms in a.
        """
        if not self.conditioning:
            return self.forward(texts, videos)
        pooling, (step, size) = self.conditioning, BLOCK[texts.device.type]
        chunks = [(pooling.queries(part), functional.normalize(part, dim=-1)) for part in texts.split(size)]
        scores = texts.new_empty(len(videos.mask), len(texts))
        for first in range(0, len(scores), step):
            keys, bias, forms, rows = self._per_video(pooling, Videos(*(part[first : first + step] for part in videos)))
            count = forms.shape[-1]
            for target, (queries, units) in zip(scores[first : first + step].split(size, 1), chunks, strict=True):
                weights = pooling.weights(queries, keys, bias).transpose(0, 1).flatten(1, 2)
                products, along = forms @ weights, linear(rows, units)
                variance, square = (
                    (products[:, : 2 * count].unflatten(1, (2, count)) * weights[:, None]).sum(2).unbind(1)
                )
                inverse = (variance.clamp(min=0) + pooling.norm.eps).rsqrt()
                length = (square * inverse + 2 * products[:, -1]) * inverse + rows[:, -1].square().sum(-1, keepdim=True)
                target.copy_(
                    ((along[:, :-1] * weights).sum(1) * inverse + along[:, -1]) * length.clamp(min=1e-24).rsqrt()
                )
        return scores.T

    def _per_video(self, pooling: Conditioning, videos: Videos) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Keys and their bias; C, PP' and Pr stacked; and P with r as its last row."""
        keys, values, bias = pooling.tokens(videos)
        parts = torch.einsum("hvkd,ohd->vhko", values, pooling.output.weight.unflatten(1, (pooling.heads, -1)))
        parts = (
            parts.flatten(1, 2) + (pooling.output.bias + mean_of(videos.frames, videos.mask))[:, None] / pooling.heads
        )
        centred = parts - parts.mean(-1, keepdim=True)
        rows = torch.cat([centred * pooling.norm.weight, pooling.norm.bias.expand(len(parts), 1, -1)], 1)
        rows = rows + linear(rows, pooling.feed.weight)
        rows[:, -1] += pooling.feed.bias
        if self.intervention:
            rows = self.intervention.video(rows)
            rows[:, -1] += self.intervention.shift(mean_of(videos.temporal, videos.mask))
        return keys, bias, torch.cat([centred @ centred.mT / parts.shape[-1], rows @ rows[:, :-1].mT], 1), rows
