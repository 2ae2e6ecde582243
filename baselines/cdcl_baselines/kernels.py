"""Linear layers, dropout and attention. They compute what PyTorch's own do, and are faster on a CPU."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.bands import bands_of
from cdcl_baselines.layout import Layout

LARGE = 1 << 24  # multiply-adds from which a convolution repays its set-up
WINDOWS = 1 << 18  # few enough that the flips stay in the cache


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """In float32, a 1 x 1 convolution runs on oneDNN, which is twice as fast as MKL on AMD processors."""
    plain = x.device.type != "cpu" or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu")
    if plain or x.numel() * len(weight) < LARGE or not torch.backends.mkldnn.is_available():
        return functional.linear(x, weight, bias)
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    return functional.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)


@lru_cache(maxsize=16)
def _coin_flips(count: int, rate: float, dtype: torch.dtype) -> Tensor:
    return torch.from_numpy(np.random.default_rng(0).random(count, np.float32) >= rate).to(dtype) / (1 - rate)


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU, drawing masks would take a sixth of a step, so each is a random window on one long row of flips."""
    if not rate or x.device.type != "cpu":
        return functional.dropout(x, rate, training=rate > 0)
    flips = _coin_flips(1 << (x.numel() + WINDOWS).bit_length(), rate, x.dtype)
    return x * flips[int(torch.randint(WINDOWS, ())) :][: x.numel()].view(x.shape)


class Dropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p if self.training else 0)


def attend_heads(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, rate: float = 0) -> Tensor:
    """Attention over (batch, heads, length, head width) tensors; `mask` is (batch, length) and true at valid keys."""
    if query.device.type != "cpu" or not query.requires_grad:
        return functional.scaled_dot_product_attention(query, key, value, mask[:, None, None], rate)
    bias = mask.to(query.dtype).log().repeat_interleave(query.shape[1], 0)[:, None]
    scores = torch.baddbmm(bias, query.flatten(0, 1), key.flatten(0, 1).mT, alpha=query.shape[-1] ** -0.5)
    return (dropout(scores.softmax(-1), rate) @ value.flatten(0, 1)).view(query.shape)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, heads: int, rate: float = 0) -> Tensor:
    """The same over (batch, length, width) tensors."""
    query, key, value = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in (query, key, value))
    return attend_heads(query, key, value, mask, rate).transpose(1, 2).flatten(2)


def attend_packed(rows: Tensor, layout: Layout, heads: int, rate: float = 0) -> Tensor:
    """The same over packed rows that hold query, key and value side by side."""
    if rows.device.type != "cpu":
        query, key, value = layout.pad(rows).chunk(3, -1)
        return layout.pack(attend(query, key, value, layout.mask, heads, rate))
    bands = bands_of(tuple(layout.mask.sum(1).tolist()), len(rows), heads)
    sizes = [heads * mask.size for mask in bands.masks for _ in range(3)]
    parts = iter(bands.inward.take(rows.reshape(len(rows) * 3 * heads, -1)).split(sizes))
    mixed = []
    for mask in bands.masks:
        query, key, value = (next(parts).view(len(mask), heads, mask.shape[1], -1) for _ in range(3))
        mixed.append(attend_heads(query, key, value, torch.from_numpy(mask), rate).flatten(0, 2))
    return bands.outward.take(torch.cat(mixed)).view(len(rows), -1)
