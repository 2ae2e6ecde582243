"""An 8-bit copy of the retrieval vectors, for a first pass over a large corpus on a CPU.

It takes a quarter of the memory and under half of the time. A clip is held as its video's mean, which stays in float32,
plus whole multiples of a step that is chosen for that video.
"""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor

ZERO, CLIP_LEVELS = 128, 127
QUERY_LEVELS = 63  # with more, the sums of two products overflow on processors without VNNI


def is_supported(device: torch.device) -> bool:
    has_instructions = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return device.type == "cpu" and has_instructions and torch.backends.mkldnn.is_available()


class Coarse(NamedTuple):
    codes: Tensor  # (clips, width) bytes
    means: Tensor  # (videos, width)
    steps: Tensor  # (videos,)

    @staticmethod
    def of(clips: Tensor, counts: Tensor) -> Coarse:
        """From the rows of consecutive videos, which have `counts` clips."""
        video = torch.arange(len(counts)).repeat_interleave(counts)
        means = clips.new_zeros(len(counts), clips.shape[1]).index_add_(0, video, clips) / counts[:, None]
        rest = clips - means[video]
        largest = clips.new_zeros(len(counts)).scatter_reduce_(0, video, rest.abs().amax(1), "amax")
        steps = largest.clamp(min=1e-30) / CLIP_LEVELS
        return Coarse(rest.div_(steps[video, None]).round_().add_(ZERO).to(torch.uint8), means, steps)

    def best_clips(self, queries: Tensor, blocks: Iterable[tuple[slice, slice, int]]) -> Tensor:
        """(videos, Q): nearly each video's highest dot product. Blocks give videos, their rows and one length."""
        scales = queries.abs().amax(1).clamp(min=1e-30) / QUERY_LEVELS
        weights = torch.ops.onednn.qlinear_prepack((queries / scales[:, None]).round().to(torch.int8), None)
        no_offsets = torch.zeros(len(queries), dtype=torch.long)
        best = queries.new_empty(len(self.means), len(queries))
        for videos, rows, length in blocks:
            products = torch.ops.onednn.qlinear_pointwise(
                self.codes[rows], 1.0, ZERO, weights, scales, no_offsets, None, 1.0, 0, torch.float32, "none", [], ""
            )
            torch.amax(products.view(-1, length, len(queries)), 1, out=best[videos])
        return best.mul_(self.steps[:, None]).addmm_(self.means, queries.T)
