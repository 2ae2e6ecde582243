"""CLIP4Clip, from "CLIP4Clip: An Empirical Study of CLIP for End to End Video Clip Retrieval" (Luo et al., 2021).

T counts texts, V videos and F frames, and d is the width.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.models.batches import FrameBatch, TextVideoBatch
from cdcl_baselines.models.layers import attend, masked_mean, start_at_zero
from cdcl_baselines.models.losses import symmetric_cross_entropy
from cdcl_baselines.models.protocol import Setup, TextVideoModel, Videos
from cdcl_baselines.models.settings import Count, Fraction, Positive, TextVideoSettings, Weight, Whole
from cdcl_baselines.models.towers import CachedTowers, ClipTowers
from cdcl_baselines.ranks import gathered
from cdcl_bench.errors import InputError

POSITIONS = 77
MAX_LOG_SCALE = math.log(100)


class CLIP4ClipSettings(TextVideoSettings, frozen=True, kw_only=True):
    epochs: Count = 5
    batch_size: Count = 128
    weight_decay: Weight = 0.2
    betas: tuple[Fraction, Fraction] = (0.9, 0.98)
    epsilon: Positive = 1e-6
    decay: Literal["linear", "cosine"] = "cosine"
    clip_rate: Positive = 1e-7
    layers: Whole = 4
    heads: Count = 8
    scale: Positive = 100.0

    def __post_init__(self) -> None:
        if self.frames > POSITIONS:
            raise ValueError(f"frames must be at most {POSITIONS}, the size of the position table")


def mean_pooled_cosines(texts: Tensor, frames: Tensor, mask: Tensor) -> Tensor:
    """The paper's meanP: (T, d) and (V, F, d) -> (T, V). Frames are normalised both before and after the mean."""
    with torch.autocast(texts.device.type, enabled=False):  # 8-bit cosines times 100 would be too coarse
        pooled = functional.normalize(masked_mean(functional.normalize(frames.float(), dim=-1), mask), dim=-1)
        return functional.normalize(texts.float(), dim=-1) @ pooled.T


class _Block(nn.Module):
    """A block of CLIP's text tower, under the same names. It starts as no change."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.layer_norm1 = nn.LayerNorm(width)
        self.layer_norm2 = nn.LayerNorm(width)
        self.self_attn = nn.ModuleDict({f"{name}_proj": nn.Linear(width, width) for name in ("q", "k", "v", "out")})
        self.mlp = nn.ModuleDict({"fc1": nn.Linear(width, 4 * width), "fc2": nn.Linear(4 * width, width)})
        start_at_zero(self.self_attn["out_proj"], self.mlp["fc2"])

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        normed = self.layer_norm1(x)
        query, key, value = (self.self_attn[name](normed) for name in ("q_proj", "k_proj", "v_proj"))
        x = x + self.self_attn["out_proj"](attend(query, key, value, mask, self.heads))
        hidden = self.mlp["fc1"](self.layer_norm2(x))
        mixed: Tensor = x + self.mlp["fc2"](hidden * torch.sigmoid(1.702 * hidden))  # CLIP's QuickGELU
        return mixed


class TemporalTransformer(nn.Module):
    """The paper's seqTransf. The outer residual adds the frames without their positions."""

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
        x = frames + self.positions[: frames.shape[1]].to(frames.dtype)  # (V, F, d)
        for block in self.blocks:
            x = block(x, mask)
        return frames + x


class CLIP4Clip(TextVideoModel):
    Settings: ClassVar[type[CLIP4ClipSettings]] = CLIP4ClipSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"mean-pooling": {"layers": 0}}
    settings: CLIP4ClipSettings

    def __init__(self, settings: CLIP4ClipSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.towers: ClipTowers | CachedTowers
        if settings.clip:
            self.towers = ClipTowers(settings.clip)
            self.rate_factors = dict.fromkeys(("towers.", "log_scale"), settings.clip_rate / settings.learning_rate)
        else:
            self.towers = CachedTowers(setup.query_width, setup.stream_widths["video"])
        width = self.towers.width
        if width % settings.heads:
            raise InputError(f"The width {width} cannot be divided among {settings.heads} heads. Use --set heads=N.")
        self.temporal = TemporalTransformer(width, settings.heads, settings.layers) if settings.layers else None
        self.log_scale = nn.Parameter(torch.tensor(settings.scale).log())

    def encode_texts(self, texts: Tensor) -> Tensor:
        return self.towers.texts(texts)

    def encode_videos(self, videos: FrameBatch) -> Videos:
        frames, mask = videos.packing.pad(self.towers.frames(videos.frames)), videos.packing.mask
        return Videos(frames, mask, self.temporal(frames, mask) if self.temporal else frames)

    def similarities(self, texts: Tensor, videos: Videos) -> Tensor:
        return mean_pooled_cosines(texts, videos.temporal, videos.mask)

    def forward(self, batch: TextVideoBatch) -> dict[str, Tensor]:
        sentences, videos = gathered(self.encode_texts(batch.sentences)), self.encode_videos(batch.videos)
        return {"sentence": self.contrastive_loss(self.similarities(sentences, videos), batch)}

    def contrastive_loss(self, cosines: Tensor, batch: TextVideoBatch) -> Tensor:
        """From the (G, B) cosines of the texts of all ranks with this rank's videos."""
        capped = self.log_scale - (self.log_scale - MAX_LOG_SCALE).relu().detach()  # the gradient passes the cap
        return symmetric_cross_entropy(capped.exp() * gathered(cosines.float().T), batch.same_video)
