"""A text-video model: towers, the temporal transformer, and CVSE's two branches if it has them."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.devices import autocast
from cdcl_baselines.layout import Layout
from cdcl_baselines.text_video.clip4clip import TemporalTransformer, mean_pooled, symmetric_loss
from cdcl_baselines.text_video.cvse import CVSE, Videos
from cdcl_baselines.text_video.settings import TextVideoSettings
from cdcl_baselines.text_video.towers import CachedTowers, ClipTowers
from cdcl_baselines.training.ranks import gathered
from cdcl_bench.errors import InputError

MAX_LOG_SCALE = math.log(100)


class FrameInput(NamedTuple):
    rows: Tensor
    layout: Layout


class Batch(NamedTuple):
    """One rank's rows. `same` is over the rows of every rank."""

    sentences: Tensor
    paragraphs: Tensor | None
    frames: FrameInput
    same: Tensor


class TextVideoModel(nn.Module):
    def __init__(
        self, settings: TextVideoSettings, widths: dict[str, int], dictionary: tuple[int, int] = (1, 1)
    ) -> None:
        super().__init__()
        self.settings = settings
        self.towers = ClipTowers(settings.clip) if settings.clip else CachedTowers(widths["queries"], widths["video"])
        width = self.towers.width
        if width % settings.heads:
            raise InputError(f"The width {width} cannot be shared by {settings.heads} heads. Use --set heads=N.")
        self.temporal = TemporalTransformer(width, settings.heads, settings.layers) if settings.layers else None
        self.cvse = CVSE(width, settings, dictionary) if settings.cvse else None
        self.log_scale = nn.Parameter(torch.tensor(settings.scale).log())
        slow = settings.clip_rate / settings.learning_rate
        self.rate_factors = {"towers.": slow, "log_scale": slow} if settings.clip else {}

    def videos(self, given: FrameInput) -> Videos:
        frames, mask = given.layout.pad(self.towers.frames(given.rows)), given.layout.mask
        return Videos(frames, mask, self.temporal(frames, mask) if self.temporal else frames.clone())

    def pooled_scores(self, texts: Tensor, videos: Videos) -> Tensor:
        """CLIP4Clip's score, or CVSE's frame-sentence score, which reads the frames before the transformer."""
        with autocast(texts.device, torch.float32):  # 8-bit cosines times 100 would be too coarse
            pooled = mean_pooled((videos.frames if self.cvse else videos.temporal).float(), videos.mask)
            return functional.normalize(texts.float(), dim=-1) @ pooled.T

    def similarities(self, texts: Tensor, videos: Videos) -> Tensor:
        """(texts, videos). Each query stands in for the paragraph too."""
        scores, settings = self.pooled_scores(texts, videos), self.settings
        if self.cvse is None or not settings.paragraph_weight:
            return scores
        share = settings.paragraph_weight / (settings.paragraph_weight + settings.sentence_weight)
        return scores.lerp_(self.cvse.all_pairs(texts, videos), share)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        """The weighted losses. Each rank scores all texts against its own videos."""
        scale = (self.log_scale - (self.log_scale - MAX_LOG_SCALE).relu().detach()).exp()

        def loss(scores: Tensor) -> Tensor:
            return symmetric_loss(scale * gathered(scores.float().T), batch.same)

        videos, sentences = self.videos(batch.frames), gathered(self.towers.texts(batch.sentences))
        pooled = loss(self.pooled_scores(sentences, videos))
        if self.cvse is None:
            return {"sentence": pooled}
        paragraphs = sentences if batch.paragraphs is None else gathered(self.towers.texts(batch.paragraphs))
        return {
            "sentence": self.settings.sentence_weight * pooled,
            "paragraph": self.settings.paragraph_weight * loss(self.cvse(paragraphs, videos)),
        }
