"""The cosine path: `similarity`, to which a backbone's scores are added through gates. It is in neither paper.

The gates and the boundary head start at zero, so the untrained model gives the scores of `similarity`.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from cdcl_baselines.models import similarity
from cdcl_baselines.models.batches import ClipBatch, QueryBatch
from cdcl_baselines.models.layers import start_at_zero
from cdcl_baselines.models.protocol import Encoded, MomentModel, Wrapper
from cdcl_baselines.models.settings import BaseSettings, Fraction, Positive
from cdcl_baselines.models.span_scores import Boundaries
from cdcl_bench.errors import InputError

CHANNELS, TAPS = 16, 9
RATE_FACTOR = 30.0  # the gates and the head are few numbers, with far to go


class CosineOptions(BaseSettings, frozen=True, kw_only=True):
    cosine_threshold: Fraction = similarity.THRESHOLD
    cosine_gain: Positive = similarity.GAIN


class WithCosinePath(Wrapper):
    Options = CosineOptions

    def __init__(self, backbone: MomentModel, options: CosineOptions) -> None:
        super().__init__(backbone, options)
        similarity.require_shared_space(self.setup)
        self.gates = nn.Parameter(torch.zeros(2))  # on the backbone's video score, and on its boundaries
        self.threshold = nn.Parameter(torch.tensor(options.cosine_threshold))
        self.log_gain = nn.Parameter(torch.tensor(options.cosine_gain).log())
        self.hidden = nn.Conv1d(1, CHANNELS, TAPS, padding="same")
        self.head = nn.Conv1d(CHANNELS, 2, TAPS, padding="same")
        start_at_zero(self.head)
        self.rate_factors = dict.fromkeys(("gates", "hidden", "head"), RATE_FACTOR)

    def encode_queries(self, queries: QueryBatch) -> Encoded:
        return _followed_by(self.backbone.encode_queries(queries), similarity.unit_queries(queries, self.setup))

    def encode_clips(self, clips: ClipBatch) -> Encoded:
        return _followed_by(self.backbone.encode_clips(clips), similarity.unit_clips(clips, self.setup))

    def video_scores(self, best: Tensor) -> Tensor:
        count = len(self.setup.shared)
        return best[-count:].mean(0) + self.gates[0] * self.backbone.video_scores(best[:-count])

    def span_scores(self, curves: Tensor, mask: Tensor, context: Tensor | None) -> Boundaries:
        learned = self.backbone.span_scores(curves[:-1], mask, context)
        if not isinstance(learned, Boundaries):
            raise InputError("-cosine wraps models that score starts and ends, and this one scores whole spans.")
        cosines = similarity.rescaled(curves[-1], mask)  # (P, L)
        start, end = similarity.sum_as_boundaries((cosines - self.threshold) * mask * self.log_gain.exp())
        head = self.head(self.hidden(cosines[:, None]).relu() * mask[:, None])  # (P, 2, L)
        start = start + head[:, 0] + self.gates[1] * learned.start.masked_fill(~mask, 0)
        end = end + head[:, 1] + self.gates[1] * learned.end.masked_fill(~mask, 0)
        return similarity.normalised_over_spans(start, end, mask)


def _followed_by(backbone: Encoded, cosine: Encoded) -> Encoded:
    return replace(
        backbone,
        retrieval=backbone.retrieval + cosine.retrieval,
        localisation=backbone.localisation + cosine.localisation,
    )
