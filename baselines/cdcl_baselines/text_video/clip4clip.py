"""CLIP4Clip's pooling of frames (Luo et al., 2021), and its loss."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.kernels import Linear, attend

POSITIONS = 77


def mean_of(frames: Tensor, mask: Tensor) -> Tensor:
    return (frames * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def mean_pooled(frames: Tensor, mask: Tensor) -> Tensor:
    """meanP: frames are made unit both before and after the mean."""
    return functional.normalize(mean_of(functional.normalize(frames, dim=-1), mask), dim=-1)


def symmetric_loss(logits: Tensor, same: Tensor) -> Tensor:
    """Cross-entropy along rows and columns. Another caption of the same video is no negative."""
    logits = logits.masked_fill(same & ~torch.eye(len(same), dtype=torch.bool, device=same.device), -torch.inf)
    return (logits.logsumexp(0) + logits.logsumexp(1)).mean() / 2 - logits.diagonal().mean()


class _Block(nn.Module):
    """A block of CLIP's text tower, under the same names. It starts as the identity."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.layer_norm1, self.layer_norm2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn = nn.ModuleDict({f"{name}_proj": Linear(width, width) for name in ("q", "k", "v", "out")})
        self.mlp = nn.ModuleDict({"fc1": Linear(width, 4 * width), "fc2": Linear(4 * width, width)})
        for parameter in (*self.self_attn["out_proj"].parameters(), *self.mlp["fc2"].parameters()):
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.layer_norm1(x)
        query, key, value = (self.self_attn[f"{name}_proj"](normed) for name in "qkv")
        x = x + self.self_attn["out_proj"](attend(query, key, value, mask, self.heads))
        hidden = self.mlp["fc1"](self.layer_norm2(x))
        result: Tensor = x + self.mlp["fc2"](hidden * torch.sigmoid(1.702 * hidden))
        return result


class TemporalTransformer(nn.Module):
    """seqTransf. The outer residual adds the frames without their positions."""

    def __init__(self, width: int, heads: int, layers: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.zeros(POSITIONS, width))
        self.blocks = nn.ModuleList(_Block(width, heads) for _ in range(layers))

    def start_from(self, tower: Any) -> bool:
        """Copy the positions and first blocks of CLIP's text tower, if they have this shape."""
        config, table = tower.config, tower.embeddings.position_embedding.weight
        fits = table.shape == self.positions.shape and config.intermediate_size == 4 * config.hidden_size
        if not fits or config.num_hidden_layers < len(self.blocks):
            return False
        self.positions.data.copy_(table)
        for block, source in zip(self.blocks, tower.encoder.layers, strict=False):
            block.load_state_dict(source.state_dict())
        return True

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        x = frames + self.positions[: frames.shape[1]].to(frames.dtype)
        for block in self.blocks:
            x = block(x, mask)
        return frames + x
