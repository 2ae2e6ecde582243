"""CVSE's paragraph score for all pairs, with every d x d layer run once a video and not once a pair.

Without dropout, the vector of a pair with attention weights a is P'a / sigma + r. Here sigma^2 = a'Ca is the variance
that the layer norm divides by, and P, C and r depend on the video alone. The vector's dot product with the text and
its length are then small forms in a.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.acceleration.kernels import linear
from cdcl_baselines.models.cvse import CVSE, Conditioning
from cdcl_baselines.models.layers import masked_mean
from cdcl_baselines.models.protocol import Videos

BLOCK = {"cpu": (8, 512), "cuda": (256, 2048)}  # videos and texts that are scored together


class _VideoForms(NamedTuple):
    """A is the number of attention weights of a pair: heads times tokens."""

    keys: Tensor
    bias: Tensor
    forms: Tensor  # (V, 2 A + 1, A) C, PP' and Pr, stacked
    rows: Tensor  # (V, A + 1, d) P, with r as its last row


class FastCVSE(CVSE):
    def paragraph_cosines(self, texts: Tensor, videos: Videos) -> Tensor:
        pooling = self.conditioning
        if self.training or pooling is None:
            return super().paragraph_cosines(texts, videos)
        video_step, text_step = BLOCK[texts.device.type]
        chunks = [(pooling.queries(part), functional.normalize(part, dim=-1)) for part in texts.split(text_step)]
        scores = texts.new_empty(len(videos.mask), len(texts))
        for first in range(0, len(scores), video_step):
            block = slice(first, first + video_step)
            forms = self._forms(pooling, Videos(*(part[block] for part in videos)))
            for target, (queries, units) in zip(scores[block].split(text_step, 1), chunks, strict=True):
                target.copy_(_cosines(pooling, forms, queries, units))
        return scores.T

    def _forms(self, pooling: Conditioning, videos: Videos) -> _VideoForms:
        keys, values, bias = pooling.tokens(videos)
        output = pooling.output.weight.unflatten(1, (pooling.heads, -1))
        residual = pooling.output.bias + masked_mean(videos.frames, videos.mask)
        # The weights of each head sum to one, so each head can carry an equal part of the residual.
        parts = torch.einsum("hvkd,ohd->vhko", values, output).flatten(1, 2) + residual[:, None] / pooling.heads
        centred = parts - parts.mean(-1, keepdim=True)
        rows = torch.cat([centred * pooling.norm.weight, pooling.norm.bias.expand(len(parts), 1, -1)], 1)
        rows = rows + linear(rows, pooling.feed.weight)
        rows[:, -1] += pooling.feed.bias
        if self.intervention:
            rows = self.intervention.video(rows)
            rows[:, -1] += self.intervention.shift(masked_mean(videos.temporal, videos.mask))
        covariance = centred @ centred.mT / parts.shape[-1]
        return _VideoForms(keys, bias, torch.cat([covariance, rows @ rows[:, :-1].mT], 1), rows)


def _cosines(pooling: Conditioning, videos: _VideoForms, queries: Tensor, unit_texts: Tensor) -> Tensor:
    """(V, T)."""
    count = videos.forms.shape[-1]
    weights = pooling.weights(queries, videos.keys, videos.bias).transpose(0, 1).flatten(1, 2)  # (V, A, T)
    products = videos.forms @ weights
    variance, square = (products[:, : 2 * count].unflatten(1, (2, count)) * weights[:, None]).sum(2).unbind(1)
    inverse = (variance.clamp(min=0) + pooling.norm.eps).rsqrt()  # 1 / sigma
    along = linear(videos.rows, unit_texts)
    dot = (along[:, :-1] * weights).sum(1) * inverse + along[:, -1]
    squared_length = (square * inverse + 2 * products[:, -1]) * inverse + videos.rows[:, -1].square().sum(
        -1, keepdim=True
    )
    return torch.div(dot, squared_length.clamp(min=1e-24).sqrt())
