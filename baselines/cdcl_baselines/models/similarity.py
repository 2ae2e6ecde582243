"""The untrained floor: cosines of query and clip features that are in one space, such as CLIP's.

`Similarity` finds moments. A video scores its best cosine, and a span the sum of its cosines above a threshold.
`PooledSimilarity` ranks whole videos by the cosine with their mean frame.
"""

import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.models.batches import ClipBatch, FrameBatch, MomentBatch, QueryBatch, TextVideoBatch
from cdcl_baselines.models.clip4clip import mean_pooled_cosines
from cdcl_baselines.models.protocol import Encoded, MomentModel, Scored, Setup, TextVideoModel, Videos
from cdcl_baselines.models.settings import Fraction, MomentSettings, Positive, SpanChoice, TextVideoSettings, Weight
from cdcl_baselines.models.span_scores import Boundaries
from cdcl_bench.errors import InputError

THRESHOLD, GAIN = 0.2, 0.5  # chosen on QVHighlights val


def require_shared_space(setup: Setup) -> None:
    if not setup.shared:
        widths = " and ".join(f"--{name} has width {width}" for name, width in setup.stream_widths.items())
        raise InputError(
            f"Cosines need features from one space, but --queries has width {setup.query_width} and {widths}."
        )


def unit_queries(queries: QueryBatch, setup: Setup) -> Encoded:
    unit = functional.normalize(queries.sentences, dim=-1)  # (B, width)
    return Encoded(retrieval=[unit] * len(setup.shared), localisation=[unit])


def unit_clips(clips: ClipBatch, setup: Setup) -> Encoded:
    """With two streams, the curve is the mean of their cosines."""
    units = [functional.normalize(clips.features[name][:, columns], dim=-1) for name, columns in setup.shared.items()]
    return Encoded(retrieval=units, localisation=[units[0] if len(units) == 1 else torch.stack(units).mean(0)])


def rescaled(cosines: Tensor, mask: Tensor) -> Tensor:
    """(P, L) cosines, moved and stretched so that each video's mean is 0 and its best is 1."""
    centred = (cosines - cosines.sum(-1, keepdim=True) / mask.sum(-1, keepdim=True)) * mask
    return centred / centred.amax(-1, keepdim=True).clamp(min=1e-4)


def sum_as_boundaries(excess: Tensor) -> tuple[Tensor, Tensor]:
    """The sum of (P, L) values over a span is a difference of running sums: a start logit plus an end logit."""
    running = excess.cumsum(-1)
    return excess - running, running


def normalised_over_spans(start: Tensor, end: Tensor, mask: Tensor) -> Boundaries:
    """One softmax over all pairs of a start and an end that is not before it."""
    total = (start.logcumsumexp(-1) + end).masked_fill(~mask, -torch.inf).logsumexp(-1, keepdim=True)
    return Boundaries((start - total).masked_fill(~mask, -torch.inf), end.masked_fill(~mask, -torch.inf))


class SimilaritySettings(MomentSettings, frozen=True, kw_only=True):
    cosine_threshold: Fraction = THRESHOLD
    cosine_gain: Positive = GAIN
    length_prior: Weight = 0.0  # so that it needs no labels
    span_choice: SpanChoice = "likeliest"


class Similarity(MomentModel):
    Settings = SimilaritySettings
    trainable = False
    settings: SimilaritySettings

    def __init__(self, settings: SimilaritySettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        require_shared_space(setup)

    def encode_queries(self, queries: QueryBatch) -> Encoded:
        return unit_queries(queries, self.setup)

    def encode_clips(self, clips: ClipBatch) -> Encoded:
        return unit_clips(clips, self.setup)

    def span_scores(self, curves: Tensor, mask: Tensor, context: Tensor | None) -> Boundaries:
        excess = (rescaled(curves[0], mask) - self.settings.cosine_threshold) * mask * self.settings.cosine_gain
        return normalised_over_spans(*sum_as_boundaries(excess), mask)

    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]:
        return {}


class PooledSimilarity(TextVideoModel):
    trainable = False

    def __init__(self, settings: TextVideoSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        require_shared_space(setup)

    def encode_texts(self, texts: Tensor) -> Tensor:
        return texts

    def encode_videos(self, videos: FrameBatch) -> Videos:
        frames = videos.packing.pad(videos.frames[:, self.setup.shared["video"]])
        return Videos(frames, videos.packing.mask, frames)

    def similarities(self, texts: Tensor, videos: Videos) -> Tensor:
        return mean_pooled_cosines(texts, videos.frames, videos.mask)

    def forward(self, batch: TextVideoBatch) -> dict[str, Tensor]:
        return {}
