"""Linear layers, dropout and attention that compute what PyTorch's own do, in less time."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.acceleration.bands import bands_of
from cdcl_baselines.models.layers import attend
from cdcl_baselines.models.packing import Packing
from cdcl_bench.arrays import Bools

LARGE = 1 << 24  # multiply-adds from which a convolution repays its set-up


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """A large product in float32 on a CPU is run as a 1 x 1 convolution, where that is faster."""
    plain = x.device.type != "cpu" or x.dtype != torch.float32 or torch.is_autocast_enabled("cpu")
    if plain or x.numel() * len(weight) < LARGE or not _convolution_is_faster():
        return functional.linear(x, weight, bias)
    image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    return functional.conv2d(image, weight[:, :, None, None], bias).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def _convolution_is_faster() -> bool:
    """With several threads it runs on oneDNN, which unlike MKL uses AVX-512 on AMD processors too."""
    has_onednn = torch.backends.mkldnn.is_available() and torch.get_num_threads() > 1
    return has_onednn and torch.backends.cpu.get_cpu_capability() == "AVX512"


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU, PyTorch takes ten times as long to draw a mask. The seed of each still comes from its generator."""
    if not 0 < rate < 1 or not x.numel() or x.device.type != "cpu":
        return functional.dropout(x, rate, training=rate > 0)
    kept = torch.from_numpy(_kept(x.numel(), rate, int(torch.randint(1 << 62, ()))).view(np.uint8))
    return x * kept.to(x.dtype).mul_(1 / (1 - rate)).view(x.shape)


def _kept(count: int, rate: float, seed: int) -> Bools:
    """Independent flips, each false with probability `rate`.

    Random bytes against a threshold give the whole 256ths of the rate. The rest is dropped at a Poisson number of
    uniform places, which hits each place independently.
    """
    bits, threshold = np.random.SFC64(seed), int(256 * rate)
    kept: Bools = bits.random_raw((count + 7) // 8).view(np.uint8)[:count] >= threshold
    generator, hits_per_place = np.random.Generator(bits), np.log((1 - threshold / 256) / (1 - rate))
    kept[generator.integers(count, size=generator.poisson(count * hits_per_place))] = False
    return kept


def rounded_length(length: int, at_least: int) -> int:
    """The next of a few lengths: four between two powers of two, in steps of `at_least` that many."""
    step = max(at_least, 2 ** length.bit_length() // 8)
    return length + -length % step


def attend_in_buckets(rows: Tensor, packing: Packing, heads: int, rate: float) -> Tensor:
    """Attention over (N, 3 d) rows of query, key and value, padded to one of a few lengths.

    cuDNN plans attention anew for each shape, and the longest sequence differs from step to step.
    """
    longest = packing.mask.shape[1]
    filling = (0, rounded_length(longest, at_least=32) - longest)
    wider = packing._replace(mask=functional.pad(packing.mask, filling), row=functional.pad(packing.row, filling))
    query, key, value = wider.pad(rows).chunk(3, -1)
    return wider.pack(attend(query, key, value, wider.mask, heads, rate))


def attend_in_bands(rows: Tensor, packing: Packing, heads: int, rate: float) -> Tensor:
    """The same for a CPU, where padding costs its full price: sequences of like length attend together."""
    bands = bands_of(tuple(packing.mask.sum(1).tolist()), len(rows), heads)
    sizes = [heads * mask.size for mask in bands.masks for _ in range(3)]
    parts = iter(bands.inward.take(rows.reshape(len(rows) * 3 * heads, -1)).split(sizes))
    mixed = []
    for mask in bands.masks:
        query, key, value = (next(parts).view(len(mask), heads, mask.shape[1], -1) for _ in range(3))
        mixed.append(_attend_band(query, key, value, torch.from_numpy(mask), rate).flatten(0, 2))
    return bands.outward.take(torch.cat(mixed)).view(len(rows), -1)


def _attend_band(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, rate: float) -> Tensor:
    """Over (sequences, heads, length, head width) tensors. PyTorch's fused attention has no dropout on a CPU."""
    if not query.requires_grad:
        return functional.scaled_dot_product_attention(query, key, value, mask[:, None, None], rate)
    bias = mask.to(query.dtype).log().repeat_interleave(query.shape[1], 0)[:, None]
    scores = torch.baddbmm(bias, query.flatten(0, 1), key.flatten(0, 1).mT, alpha=query.shape[-1] ** -0.5)
    return (dropout(scores.softmax(-1), rate) @ value.flatten(0, 1)).view(query.shape)
