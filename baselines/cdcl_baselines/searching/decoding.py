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
from cdcl_baselines.searching.top import largest, top

MOST_VALUES = {"cpu": 1 << 21, "cuda": 1 << 26}  # of span scores that are held at once


class Spans(NamedTuple):
    """(Q, k) each, best first. A score of minus infinity marks an empty place."""

    score: Tensor
    slot: Tensor  # which of the query's V videos
    first: Tensor
    last: Tensor

    def led_by(self, leader: Spans) -> Spans:
        """With one more span in front, wherever that scores more than the best one."""
        better = leader.score > self.score[:, :1]
        repeated = better & (self.slot == leader.slot) & (self.first == leader.first) & (self.last == leader.last)
        front = leader._replace(score=leader.score.masked_fill(~better, -torch.inf))
        rest = self._replace(score=self.score.masked_fill(repeated, -torch.inf))
        return Spans(*(torch.cat(columns, 1) for columns in zip(front, rest, strict=True)))


class Lengths(NamedTuple):
    """What the decoder's settings say of a span's offset, which is its last clip minus its first."""

    least: int
    most: int | None
    prior: Tensor | None  # weighted, by offset; never above 0

    @staticmethod
    def of(settings: MomentSettings, moment_lengths: Sequence[int], device: torch.device) -> Lengths:
        if not settings.length_prior:
            return Lengths(settings.min_offset, settings.max_offset, None)
        prior = torch.from_numpy(settings.length_prior * log_length_prior(moment_lengths)).float()
        most = max(len(prior) - 1, settings.min_offset)
        if settings.max_offset is not None:
            most = min(most, settings.max_offset)
        extended = prior[torch.arange(most + 1).clamp(max=len(prior) - 1)]
        return Lengths(settings.min_offset, most, extended.to(device))


@dataclass(frozen=True)
class Decoder:
    """All the spans of a batch. They are only scored from the places that are asked for."""

    scores: SpanScores  # of Q * V pairs
    counts: Tensor  # (Q, V) the clips of each video
    bonus: Tensor  # (Q, V) added to each span of a video
    lengths: Lengths

    def likeliest(self, k: int) -> Spans:
        """Ties go to the earlier video, start and end.

        The best k spans begin at the k places whose own best spans are best, so only those are paired with ends.
        """
        places = self._best_places(k).sort().values
        score, chosen = top(self._starting_at(places).flatten(1), k)
        place = places.gather(1, chosen // self._longest)
        first = place % self._clips
        return Spans(score, place // self._clips, first, first + chosen % self._longest)

    def most_expected_hits(self, thresholds: tuple[float, ...]) -> Spans:
        """One span in each query's first video.

        Its score is the logarithm of the probability that it collects, which is more than any one span has.
        """
        places = torch.arange(self._clips, device=self.counts.device).expand(len(self.counts), -1)
        score, first, offset = (x[:, None] for x in best_expected_span(self._starting_at(places), thresholds))
        return Spans(score, torch.zeros_like(first), first, first + offset)

    @property
    def _clips(self) -> int:
        return self.scores[0].shape[1]

    @cached_property
    def _longest(self) -> int:
        """K, in clips."""
        scored = self.scores.table.shape[2] if isinstance(self.scores, WholeSpans) else self._clips
        return min(scored, self._clips, scored if self.lengths.most is None else self.lengths.most + 1)

    @property
    def _least_offset(self) -> int:
        return min(self.lengths.least, self._longest - 1)

    @cached_property
    def _least_offsets(self) -> Tensor:
        """(Q, V). A video that is too short for `min_offset` offers its longest span."""
        return (self.counts - 1).clamp(max=self._least_offset)

    @cached_property
    def _by_first_clip(self) -> Tensor:
        """(Q * V, L, K): whole scores, or for boundaries a view of the end scores."""
        if isinstance(self.scores, WholeSpans):
            return self.scores.table[..., : self._longest]
        return by_span(self.scores.end, self._longest, -torch.inf)

    def _starting_at(self, places: Tensor) -> Tensor:
        """(Q, n) places -> (Q, n, K) scores by offset."""
        slot, first = places // self._clips, places % self._clips
        queries, videos = self.counts.shape
        pair = torch.arange(queries, device=places.device)[:, None] * videos + slot
        constant = self.bonus.gather(1, slot)
        if isinstance(self.scores, Boundaries):
            constant = constant + self.scores.start[pair, first]
        spans = self._by_first_clip[pair, first].add_(constant[..., None])
        if self.lengths.prior is not None:
            spans += self.lengths.prior[: self._longest]
        if self._least_offset:
            offsets = torch.arange(self._longest, device=places.device)
            spans.masked_fill_(offsets < self._least_offsets.gather(1, slot)[..., None], -torch.inf)
        return spans

    def _best_places(self, k: int) -> Tensor:
        """(Q, k). Where the bounds may be too high, places are scored in their order until the rest cannot count."""
        bounds = self._bounds()
        loose = self.lengths.prior is not None or (isinstance(self.scores, WholeSpans) and self._least_offset)
        if not loose:
            return top(bounds, k)[1]
        k = min(k, bounds.shape[1])
        tried, step = 2 * k, max(1, MOST_VALUES[bounds.device.type] // (len(bounds) * self._longest))
        while True:
            highest, places = largest(bounds, tried)
            places = places.sort().values
            exact = torch.cat([self._starting_at(part).amax(2) for part in places.split(step, 1)], 1)
            best, chosen = top(exact, k)
            untried = highest[:, -1]  # no other place has a higher bound
            if tried >= bounds.shape[1] or ((untried < best[:, -1]) | (untried == -torch.inf)).all():
                return places.gather(1, chosen)
            tried *= 3

    def _bounds(self) -> Tensor:
        """(Q, V * L): no span from a place scores more."""
        shape = (*self.counts.shape, self._clips)
        if isinstance(self.scores, WholeSpans):
            return (self._by_first_clip.amax(2).view(shape) + self.bonus[..., None]).flatten(1)
        least, prior = self._least_offset, self.lengths.prior
        # The prior only lowers the bound where no video's offsets start before the least one.
        best_end = _best_ahead(self.scores.end, self._longest - least, None if least else prior).view(shape)
        if least:
            from_here = torch.arange(self._clips, device=best_end.device) + self._least_offsets[..., None]
            best_end = functional.pad(best_end, (0, least), value=-torch.inf).gather(2, from_here)
        return (self.scores.start.view(shape) + self.bonus[..., None] + best_end).flatten(1)


def _best_ahead(values: Tensor, width: int, prior: Tensor | None) -> Tensor:
    """The maximum of the `width` values from each place on, found by doubling the stretch that is covered.

    With a prior by distance it is an upper bound: each new stretch counts with the best prior within it.
    """
    running, covered = values.clone(), 1
    bound = running if prior is None else values + prior[0]
    while covered < width:
        step = min(covered, width - covered)
        if prior is not None:
            further = running[..., covered:] + prior[covered : covered + step].max()
            bound[..., :-covered] = torch.maximum(bound[..., :-covered], further)
        running[..., :-step] = torch.maximum(running[..., :-step], running[..., step:])
        covered += step
    return bound
