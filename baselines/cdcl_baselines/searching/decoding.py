"""From a model's span scores to each query's best spans over several videos, exactly.

Q queries each have V videos of up to L clips. A span scores its log probability, plus the weighted score of its
video, plus the weighted log prior of its length. A place is video * L + first clip.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.models.settings import MomentSettings
from cdcl_baselines.models.span_scores import Boundaries, SpanScores, WholeSpans, by_span
from cdcl_baselines.searching.expected_hit import best_expected_span
from cdcl_baselines.searching.length_prior import log_length_prior
from cdcl_baselines.searching.top import top

MOST_VALUES = {"cpu": 1 << 22, "cuda": 1 << 26}  # of span scores that are held at once


class Spans(NamedTuple):
    """(Q, k) each, best first. A score of minus infinity marks an empty place."""

    score: Tensor
    slot: Tensor  # which of the query's V videos
    first: Tensor
    last: Tensor


class Decoder:
    def __init__(self, settings: MomentSettings, moment_lengths: Sequence[int], device: torch.device) -> None:
        self.settings, self.prior = settings, None
        self.longest = None if settings.max_offset is None else settings.max_offset + 1
        if settings.length_prior:
            prior = torch.from_numpy(settings.length_prior * log_length_prior(moment_lengths)).float()
            missing = max(0, settings.min_offset + 1 - len(prior))
            self.prior = torch.cat([prior, prior[-1:].expand(missing)])[: self.longest].to(device)
            self.longest = len(self.prior)

    def __call__(self, scores: SpanScores, counts: Tensor, bonus: Tensor, k: int) -> Spans:
        """`scores` has Q * V pairs; `counts` has the clips of each of the (Q, V) videos, and `bonus` is added to them.

        Ties go to the earlier video, start and end. With the expected-hit choice there may be k + 1 spans.
        """
        candidates = _Candidates(self, scores, counts, bonus)
        spans = candidates.likeliest(k)
        return _led_by_expected_hit(spans, candidates) if self.settings.span_choice == "expected-hit" else spans


@dataclass(frozen=True)
class _Candidates:
    """All the spans of a batch. They are only scored from the places that are asked for."""

    decoder: Decoder
    scores: SpanScores
    counts: Tensor
    bonus: Tensor

    @property
    def clips(self) -> int:
        return self.scores[0].shape[1]

    @cached_property
    def longest(self) -> int:
        scored = self.scores.table.shape[2] if isinstance(self.scores, WholeSpans) else self.clips
        return min(scored, self.clips, self.decoder.longest or scored)

    @cached_property
    def shortest_offset(self) -> Tensor:
        """(Q, V). A video that is too short for `min_offset` offers its longest span."""
        return (self.counts - 1).clamp(max=min(self.decoder.settings.min_offset, self.longest - 1))

    @cached_property
    def _by_first_clip(self) -> Tensor:
        """(Q * V, L, K): whole scores, or for boundaries a view of the end scores."""
        if isinstance(self.scores, WholeSpans):
            return self.scores.table[..., : self.longest]
        return by_span(self.scores.end, self.longest, -torch.inf)

    def starting_at(self, places: Tensor, queries: slice = slice(None)) -> Tensor:
        """(queries, n) places -> (queries, n, K) scores by offset."""
        slot, first = places // self.clips, places % self.clips
        count, videos = self.counts.shape
        pair = torch.arange(count, device=places.device)[queries, None] * videos + slot
        constant = self.bonus[queries].gather(1, slot)
        if isinstance(self.scores, Boundaries):
            constant = constant + self.scores.start[pair, first]
        spans = self._by_first_clip[pair, first].add_(constant[..., None])
        if self.decoder.prior is not None:
            spans += self.decoder.prior[: self.longest]
        if self.decoder.settings.min_offset:
            offsets = torch.arange(self.longest, device=places.device)
            spans.masked_fill_(offsets < self.shortest_offset[queries].gather(1, slot)[..., None], -torch.inf)
        return spans

    def likeliest(self, k: int) -> Spans:
        """The best k spans begin at the k places whose own best spans are best, so only those are paired with ends."""
        best = self._bounds()
        whole = isinstance(self.scores, WholeSpans)
        if self.decoder.prior is not None or (whole and self.decoder.settings.min_offset):
            best = self._tightened(best, k)
        places = top(best, k)[1].sort().values
        score, chosen = top(self.starting_at(places).flatten(1), k)
        place = places.gather(1, chosen // self.longest)
        first = place % self.clips
        return Spans(score, place // self.clips, first, first + chosen % self.longest)

    def _bounds(self) -> Tensor:
        """(Q, V * L): no span from a place scores more. The length prior is left out, as it is never above 0."""
        shape = (*self.counts.shape, self.clips)
        if isinstance(self.scores, WholeSpans):
            return (self._by_first_clip.amax(2).view(shape) + self.bonus[..., None]).flatten(1)
        least = min(self.decoder.settings.min_offset, self.longest - 1)
        best_end = _running_maximum(self.scores.end, self.longest - least).view(shape)
        if least:
            from_here = torch.arange(self.clips, device=best_end.device) + self.shortest_offset[..., None]
            best_end = functional.pad(best_end, (0, least), value=-torch.inf).gather(2, from_here)
        return (self.scores.start.view(shape) + self.bonus[..., None] + best_end).flatten(1)

    def _tightened(self, bounds: Tensor, k: int) -> Tensor:
        """The true best score of each place that can be among the best k, and minus infinity for the others."""
        exact, k = torch.full_like(bounds, -torch.inf), min(k, bounds.shape[1])
        most = max(k, MOST_VALUES[bounds.device.type] // (len(bounds) * self.longest))
        size = k
        while True:
            size = min(2 * size, most, bounds.shape[1])
            places = bounds.topk(size, sorted=False).indices
            exact.scatter_(1, places, self.starting_at(places).amax(2))
            untried = bounds.scatter_(1, places, -torch.inf).amax(1)
            needed = exact.topk(k, sorted=False).values.amin(1)
            if ((untried < needed) | ~(untried > -torch.inf)).all():
                return exact


def _led_by_expected_hit(spans: Spans, candidates: _Candidates) -> Spans:
    """Put first the span with the most expected hits in the video of the likeliest span.

    Its score is the logarithm of the probability that it collects, which is more than any one span has.
    """
    slot, clips = spans.slot[:, :1], candidates.clips
    places = slot * clips + torch.arange(clips, device=slot.device)
    step = max(1, MOST_VALUES[slot.device.type] // (clips * candidates.longest))
    parts = []
    for begin in range(0, len(places), step):
        queries = slice(begin, begin + step)
        table = candidates.starting_at(places[queries], queries)
        parts.append(best_expected_span(table, candidates.decoder.settings.hit_ious))
    score, first, offset = (torch.cat(column)[:, None] for column in zip(*parts, strict=True))

    better = score > spans.score[:, :1]
    repeated = better & (spans.slot == slot) & (spans.first == first) & (spans.last == first + offset)
    leader = Spans(score.masked_fill(~better, -torch.inf), slot, first, first + offset)
    others = spans._replace(score=spans.score.masked_fill(repeated, -torch.inf))
    return Spans(*(torch.cat(columns, 1) for columns in zip(leader, others, strict=True)))


def _running_maximum(values: Tensor, width: int) -> Tensor:
    """The maximum of the `width` values from each place on, by doubling."""
    values, covered = values.clone(), 1
    while covered < width:
        step = min(covered, width - covered)
        values[..., :-step] = torch.maximum(values[..., :-step], values[..., step:])
        covered += step
    return values
