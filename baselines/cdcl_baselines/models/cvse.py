"""A reconstruction of CVSE, from "Causal Visual-Semantic Enhancement for Video-Text Retrieval".

It adds two branches to CLIP4Clip. A video is pooled with the text that it is being scored against, never with its own,
so no pairing can leak. T counts texts, V videos and F frames, d is the width, and equation numbers are the paper's.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.models.batches import TextVideoBatch
from cdcl_baselines.models.clip4clip import CLIP4Clip, CLIP4ClipSettings, mean_pooled_cosines
from cdcl_baselines.models.layers import identity, masked_mean, start_at_zero
from cdcl_baselines.models.protocol import Setup, Videos
from cdcl_baselines.models.settings import Count, Fraction, Positive, Weight
from cdcl_baselines.ranks import gathered


class CVSESettings(CLIP4ClipSettings, frozen=True, kw_only=True):
    batch_size: Count = 32
    learning_rate: Positive = 1e-5
    clip_rate: Positive = 1e-6
    conditioning: bool = True
    intervention: bool = True
    dropout: Fraction = 0.3
    sentence_weight: Weight = 0.5
    paragraph_weight: Weight = 0.5
    paragraphs: bool = True
    dictionary: str = "frames"
    dictionary_size: Count = 512
    prior: Literal["scaled", "literal", "renormalised"] = "scaled"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.sentence_weight + self.paragraph_weight:
            raise ValueError("sentence_weight and paragraph_weight cannot both be 0")

    @property
    def reads_paragraphs(self) -> bool:
        return self.paragraphs


class Conditioning(nn.Module):
    """Text-conditioned pooling: equations 6 and 7."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.merge, self.query, self.key, self.value, self.output = (identity(width, width) for _ in range(5))
        self.norm = nn.LayerNorm(width)
        self.feed = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        start_at_zero(self.feed)

    def queries(self, texts: Tensor) -> Tensor:
        """(heads, head width, T), already scaled."""
        queries: Tensor = self.query(texts).T.unflatten(0, (self.heads, -1))
        return queries.contiguous() * float(queries.shape[1] ** -0.5)

    def tokens(self, videos: Videos) -> tuple[Tensor, Tensor, Tensor]:
        """Keys and values, (heads, V, 1 + F, head width), and a (V, 1 + F, 1) bias that hides padding.

        The video's summary is one more token before its frames.
        """
        merged = self.merge(torch.cat([masked_mean(videos.temporal, videos.mask)[:, None], videos.frames], 1))
        keys, values = (
            layer(merged).unflatten(-1, (self.heads, -1)).permute(2, 0, 1, 3) for layer in (self.key, self.value)
        )
        return keys.contiguous(), values, functional.pad(videos.mask, (1, 0), value=True).float().log()[..., None]

    @staticmethod
    def weights(queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        """(heads, V, 1 + F, T)."""
        return (keys.flatten(1, 2) @ queries).view(*keys.shape[:3], -1).add_(bias).softmax(2)

    def forward(self, texts: Tensor, videos: Videos) -> Tensor:
        """(T, V, d): one vector for each pair."""
        keys, values, bias = self.tokens(videos)
        mixed = torch.einsum("hvkt,hvkd->tvhd", self.weights(self.queries(texts), keys, bias), values).flatten(2)
        normed = self.norm(masked_mean(videos.frames, videos.mask) + self.output(mixed))
        pooled: Tensor = normed + self.dropout(self.feed(normed))
        return pooled


class Intervention(nn.Module):
    """The back-door adjustment over a fixed dictionary of confounders: equations 9 to 11."""

    dictionary: Tensor  # (confounders, their width)
    prior: Tensor  # (confounders,)

    def __init__(self, width: int, shape: tuple[int, int], prior_form: str) -> None:
        super().__init__()
        self.register_buffer("dictionary", torch.zeros(shape))
        self.register_buffer("prior", torch.ones(shape[0]) / shape[0])
        self.prior_form = prior_form
        self.video = identity(width, width, bias=False)
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(shape[1], width, bias=False)
        self.confounder = nn.Linear(shape[1], width, bias=False)
        nn.init.normal_(self.query.weight, std=0.02)
        nn.init.normal_(self.key.weight, std=0.02)
        start_at_zero(self.confounder)

    def shift(self, summary: Tensor) -> Tensor:
        """(V, d) -> (V, d): the expected confounder of each video."""
        logits = self.query(summary) @ self.key(self.dictionary).T * summary.shape[-1] ** -0.5
        if self.prior_form == "renormalised":
            weights = (logits + self.prior.log()).softmax(-1)
        elif self.prior_form == "scaled":
            weights = logits.softmax(-1) * self.prior * len(self.prior)
        else:
            weights = logits.softmax(-1) * self.prior
        expected: Tensor = self.confounder(weights @ self.dictionary)
        return expected

    def forward(self, vectors: Tensor, summary: Tensor) -> Tensor:
        adjusted: Tensor = self.video(vectors) + self.shift(summary)
        return adjusted


class CVSE(CLIP4Clip):
    Settings = CVSESettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {"max_steps": 200_000, "patience": 200_000},
        "no-intervention": {"intervention": False},
        "no-conditioning": {"conditioning": False},
        "sentence-loss-only": {"sentence_weight": 1.0, "paragraph_weight": 0.0},
        "paragraph-loss-only": {"sentence_weight": 0.0, "paragraph_weight": 1.0},
    }
    settings: CVSESettings

    def __init__(self, settings: CVSESettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        width = self.towers.width
        self.conditioning = Conditioning(width, settings.heads, settings.dropout) if settings.conditioning else None
        self.intervention = (
            Intervention(width, setup.dictionary_shape, settings.prior) if settings.intervention else None
        )

    def sentence_cosines(self, texts: Tensor, videos: Videos) -> Tensor:
        """(T, V) frame-sentence scores, which read the frames before the temporal transformer."""
        return mean_pooled_cosines(texts, videos.frames, videos.mask)

    def paragraph_cosines(self, texts: Tensor, videos: Videos) -> Tensor:
        """(T, V) video-paragraph scores, through both branches."""
        summary = masked_mean(videos.temporal, videos.mask)  # (V, d)
        vectors = self.conditioning(texts, videos) if self.conditioning else summary  # (T, V, d) or (V, d)
        if self.intervention:
            vectors = self.intervention(vectors, summary)
        vectors, texts = (functional.normalize(x.float(), dim=-1) for x in (vectors, texts))
        return (vectors * texts[:, None]).sum(-1) if self.conditioning else texts @ vectors.T

    def similarities(self, texts: Tensor, videos: Videos) -> Tensor:
        """The two scores, weighted as their losses are. Each query stands in for the paragraph too."""
        scores, settings = self.sentence_cosines(texts, videos), self.settings
        if not settings.paragraph_weight:
            return scores
        fraction = settings.paragraph_weight / (settings.paragraph_weight + settings.sentence_weight)
        return scores.lerp_(self.paragraph_cosines(texts, videos), fraction)

    def forward(self, batch: TextVideoBatch) -> dict[str, Tensor]:
        sentences, videos = gathered(self.encode_texts(batch.sentences)), self.encode_videos(batch.videos)
        paragraphs = sentences if batch.paragraphs is None else gathered(self.encode_texts(batch.paragraphs))
        sentence = self.contrastive_loss(self.sentence_cosines(sentences, videos), batch)
        paragraph = self.contrastive_loss(self.paragraph_cosines(paragraphs, videos), batch)
        return {
            "sentence": self.settings.sentence_weight * sentence,
            "paragraph": self.settings.paragraph_weight * paragraph,
        }
