"""The two forms in which a model can score the spans of P pairs of a query and a video.

A span is named by its first clip and its offset, which is its last clip minus its first. Scores are log
probabilities within the video, and minus infinity for a span that leaves it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Boundaries(NamedTuple):
    """A span scores its first clip's `start` plus its last clip's `end`."""

    start: Tensor  # (P, L)
    end: Tensor  # (P, L)

    @staticmethod
    def from_logits(start: Tensor, end: Tensor, mask: Tensor) -> Boundaries:
        """A softmax over each video's clips for the start, and another for the end."""
        return Boundaries(*(logits.masked_fill(~mask, -torch.inf).log_softmax(-1) for logits in (start, end)))

    def log_probability(self, moments: Tensor) -> Tensor:
        """(P, 2) first and last clips -> (P,)."""
        return (self.start.gather(1, moments[:, :1]) + self.end.gather(1, moments[:, 1:]))[:, 0]


class WholeSpans(NamedTuple):
    """Every span of up to K clips has a score of its own."""

    table: Tensor  # (P, L, K) by first clip and offset

    @staticmethod
    def from_logits(logits: Tensor, mask: Tensor) -> WholeSpans:
        """One softmax over all the spans that lie within each video."""
        within = by_span(mask, logits.shape[-1], False)
        return WholeSpans(logits.masked_fill(~within, -torch.inf).flatten(1).log_softmax(-1).view(logits.shape))

    def log_probability(self, moments: Tensor) -> Tensor:
        """(P, 2) first and last clips -> (P,). A moment of more than K clips counts as its first K."""
        longest = self.table.shape[-1]
        first, last = moments.unbind(1)
        place = first * longest + (last - first).clamp(max=longest - 1)
        return self.table.flatten(1).gather(1, place[:, None])[:, 0]


SpanScores = Boundaries | WholeSpans


def by_span(per_clip: Tensor, longest: int, outside: float = 0.0) -> Tensor:
    """(..., L) -> (..., L, K): the value at the last clip of each span of up to K = `longest` clips."""
    return functional.pad(per_clip, (0, longest - 1), value=outside).unfold(-1, longest, 1)
