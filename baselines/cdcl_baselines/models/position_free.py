"""`position-free`: a small moment model that has no way to learn where moments usually lie.

A query and a video give a few curves, each with one value a clip. Short filters turn the curves into evidence that a
clip is inside the moment, starts it or ends it, and a span adds up that evidence and a prior on its length. No layer
is told a clip's position, and training rotates every video, so position cannot be learned from the ends either.

The model is an ensemble. Its members are trained side by side, each on its own loss, and answer with their mean.

The cost of one pair of a query and a video is L * K: its clips times the clips of the longest span.
"""

import logging
import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.models.batches import ClipBatch, MomentBatch, QueryBatch
from cdcl_baselines.models.layers import start_at_zero
from cdcl_baselines.models.losses import symmetric_cross_entropy
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.models.protocol import Encoded, MomentModel, Scored, Setup
from cdcl_baselines.models.settings import Count, Fraction, MomentSettings, Positive, Probability, Weight
from cdcl_baselines.models.span_scores import WholeSpans, by_span

log = logging.getLogger(__name__)

KINDS = 3  # of evidence: inside, start and end
TAPS = 11
TINY = 1e-6
QUERY_PACE = 0.3  # what the query changes in the filters and the length prior is learned this much more slowly
LEAST_EFFECT, LEAST_Z = 0.15, 3.0  # by which cosines must favour the true query, for a space to count as shared


class PositionFreeSettings(MomentSettings, frozen=True, kw_only=True):
    epochs: Count = 8
    batch_size: Count = 64
    learning_rate: Positive = 1.5e-3
    weight_decay: Weight = 0.1
    selection: tuple[str, ...] = ()  # the last step is kept, since a small val picks early steps by chance
    rotation: Probability = 1.0
    alpha: Positive = 0.01  # so small that VCMR lists the best span of many videos before the second best of any
    length_prior: Weight = 0.0  # the model has its own

    members: Count = 3  # of the ensemble
    width: Count = 64
    heads: Count = 3  # learned curves of each member
    input_dropout: Fraction = 0.7
    dropout: Fraction = 0.5
    sharpness: Positive = 30.0  # a span's target is the softmax of this times its IoU with the truth
    temperature: Positive = 0.75  # divides the scores of answers, as soft targets and a mean leave them too flat
    trusted_spread: Positive = 0.4  # of log length in train, up to which the length prior counts in full
    longest_span: Count = 256  # in clips; spans are also at most twice as long as the longest training moment


class _Stream(nn.Module):
    """The layers that read one stream of clip features."""

    mean: Tensor
    shared: Tensor

    def __init__(self, features: int, columns: slice | None, settings: PositionFreeSettings) -> None:
        super().__init__()
        self.columns = columns  # those that may be in the space of the queries
        self.register_buffer("mean", torch.zeros(features))  # over train
        self.register_buffer("shared", torch.zeros(()))  # 1 if training data shows that they are
        self.dropout = nn.Dropout(settings.input_dropout)
        self.for_videos = nn.Linear(features, settings.width, bias=False)
        self.for_spans = nn.Linear(features, settings.members * settings.width, bias=False)


class PositionFree(MomentModel):
    Settings = PositionFreeSettings
    settings: PositionFreeSettings
    query_mean: Tensor

    def __init__(self, settings: PositionFreeSettings, setup: Setup) -> None:
        super().__init__(settings, setup)
        self.streams = {
            name: _Stream(features, setup.shared.get(name), settings) for name, features in setup.stream_widths.items()
        }
        self.stream_layers = nn.ModuleDict(self.streams)
        self.register_buffer("query_mean", torch.zeros(setup.query_width))
        self.input_dropout, self.dropout = nn.Dropout(settings.input_dropout), nn.Dropout(settings.dropout)

        members, hidden = settings.members, settings.width * len(self.streams)
        self.query_for_videos = nn.Linear(setup.query_width, hidden, bias=False)
        self.query_for_spans = nn.Linear(setup.query_width, members * settings.heads * hidden)
        self.log_cosine_weights = nn.Parameter(torch.full((len(setup.shared),), math.log(30)))
        self.rate_factors = {"log_cosine_weights": 5.0}

        curves = settings.heads + 2 * len(setup.shared) + 2 * len(self.streams)  # that each member reads
        self.filters = nn.Conv1d(members * curves, members * KINDS, TAPS, groups=members)
        self.query_context = nn.Linear(setup.query_width, members * (KINDS * curves + 2))
        self.length_exponent = nn.Parameter(torch.tensor(0.5))
        start_at_zero(self.query_context)
        with torch.no_grad():  # at first, a clip is inside where the learned curves and the cosines are high
            for layer in (self.query_for_videos, self.query_for_spans, self.filters):
                for parameter in layer.parameters():
                    parameter.mul_(0.1)
            self.filters.weight[::KINDS, : settings.heads + len(setup.shared), TAPS // 2] += 0.3

        self.longest = min(2 * len(setup.moment_lengths), settings.longest_span)
        self.log_length_mean, self.log_length_spread = _log_normal(torch.tensor(setup.moment_lengths).float())

    def prepare(self, batches: Iterable[MomentBatch]) -> None:
        """Find the mean query and the mean clip, and which streams are in the space of the queries."""
        queries = 0
        margins: dict[str, list[Tensor]] = {name: [] for name in self.setup.shared}
        for batch in batches:
            queries += len(batch.moments)
            self.query_mean += functional.normalize(batch.queries.sentences, dim=-1).sum(0)
            for name, stream in self.streams.items():
                units = functional.normalize(batch.clips.features[name], dim=-1)
                stream.mean += _video_means(units, batch.clips.packing).sum(0)
                if name in margins:
                    margins[name].append(_cosine_margins(units[:, stream.columns], batch))
        self.query_mean /= queries
        for stream in self.streams.values():
            stream.mean /= queries
        for name, parts in margins.items():
            margin = torch.cat(parts)
            effect = float(margin.mean() / (margin.std(correction=0) + TINY))
            shared = effect > max(LEAST_EFFECT, LEAST_Z / math.sqrt(queries))
            self.streams[name].shared.fill_(shared)
            log.info("On train, --%s and --queries %s one space.", name, "are in" if shared else "are not in")

    def encode_queries(self, queries: QueryBatch) -> Encoded:
        """The curves are, in order: the learned ones of each member; two cosines for each stream that may be in the
        query space, with and without the mean query; and each stream's motion and novelty, which ignore the query.
        """
        unit = functional.normalize(queries.sentences, dim=-1)  # (B, query width)
        centred = functional.normalize(unit - self.query_mean, dim=-1)
        inputs = self.input_dropout(centred * math.sqrt(centred.shape[1]))
        heads = self.dropout(self.query_for_spans(inputs)) / math.sqrt(self.settings.width)
        gates = [self.streams[name].shared for name in self.setup.shared]
        constant = unit.new_ones(len(unit), 1)
        # Beside a cosine, the learned video score is a correction, which overfits unless it is small.
        has_cosine = torch.stack([stream.shared for stream in self.streams.values()]).amax()
        scale = self.settings.width ** -(0.5 + 0.5 * has_cosine)
        return Encoded(
            retrieval=[
                scale * self.dropout(self.query_for_videos(inputs)),
                *(gate * centred for gate in gates),
            ],
            localisation=[
                *heads.chunk(self.settings.members * self.settings.heads, dim=1),
                *(gate * centred for gate in gates),
                *(gate * unit for gate in gates),
                *[constant] * 2 * len(self.streams),
            ],
            context=QUERY_PACE * self.query_context(inputs),
        )

    def encode_clips(self, clips: ClipBatch) -> Encoded:
        """Videos are told apart by their clips as they are, and spans by how the clips of one video differ."""
        packing = clips.packing
        for_videos, for_spans, video_cosines, span_cosines, activity = [], [], [], [], []
        for name, stream in self.streams.items():
            units = functional.normalize(clips.features[name], dim=-1)  # (N, features)
            deviations = _standardised_in_video(units, packing)
            projected = stream.for_videos(units) - stream.for_videos(stream.mean)
            for_videos.append(projected * math.sqrt(units.shape[1]))
            learned = functional.gelu(stream.for_spans(stream.dropout(deviations)))
            for_spans.append(_centred_in_video(learned, packing).unflatten(1, (self.settings.members, -1)))
            novelty = deviations.norm(dim=-1, keepdim=True)  # a clip's distance from its video's mean
            activity += [_motion(deviations, packing), novelty]
            if stream.columns is not None:
                video_cosines.append(units[:, stream.columns])
                span_cosines.append(deviations[:, stream.columns])
        by_member = torch.cat(for_spans, dim=2).unbind(1)  # each (N, width of all streams)
        by_head = [hidden for hidden in by_member for _ in range(self.settings.heads)]
        return Encoded(
            retrieval=[torch.cat(for_videos, dim=1), *video_cosines],
            localisation=[*by_head, *span_cosines, *span_cosines, *activity],
        )

    def video_scores(self, best: Tensor) -> Tensor:
        return best[0] + best[1:].movedim(0, -1) @ self.log_cosine_weights.exp()

    def span_scores(self, curves: Tensor, mask: Tensor, context: Tensor | None) -> WholeSpans:
        """In training, each pair has a row for each member."""
        assert context is not None
        members = self.settings.members
        context = context.unflatten(1, (members, -1))
        curve_weights, length_weights = context[..., :-2].unflatten(2, (KINDS, -1)), context[..., -2:]
        evidence = self._evidence(curves, curve_weights, mask)
        if self.training:
            return self._spans(evidence.flatten(0, 1), length_weights.flatten(0, 1), mask.repeat_interleave(members, 0))
        table = self._spans(evidence.mean(1), length_weights.mean(1), mask).table / self.settings.temperature
        # A long moment spreads its probability over many spans. So that this does not count against its video in
        # VCMR, answers are scored relative to the best span of their video.
        return WholeSpans(table - table.amax((1, 2), keepdim=True))

    def _evidence(self, curves: Tensor, curve_weights: Tensor, mask: Tensor) -> Tensor:
        """(P, members, KINDS, L). A member reads its own learned curves and all the fixed ones."""
        members, count = self.settings.members, self.settings.members * self.settings.heads
        learned = curves[:count].unflatten(0, (members, -1))
        fixed = _standardised(curves[count:], mask).expand(members, -1, -1, -1)
        own = torch.cat([learned, fixed], 1).permute(2, 0, 1, 3)  # (P, members, curves, L)
        filtered: Tensor = self.filters(_with_ends_repeated(own.flatten(1, 2), mask)).unflatten(1, (members, KINDS))
        return filtered + curve_weights @ own

    def _spans(self, evidence: Tensor, length_weights: Tensor, mask: Tensor) -> WholeSpans:
        inside, start, end = evidence.unbind(1)  # each (P, L)
        longest = min(self.longest, mask.shape[1])
        lengths = torch.arange(1, longest + 1, device=mask.device)
        sums = by_span(inside, longest).cumsum(-1)  # (P, L, K)
        logits = sums / lengths**self.length_exponent + start[..., None] + by_span(end, longest)
        return WholeSpans.from_logits(logits + self._length_prior(lengths, length_weights)[:, None], mask)

    def _length_prior(self, lengths: Tensor, weights: Tensor) -> Tensor:
        """(P, K): a log-normal that is a little wider than that of train, and which each query moves and narrows.

        Lengths that vary widely in train are a poor guide to other data, so answers then rely on the prior less.
        """
        deviation = lengths.log() - self.log_length_mean
        prior = -((deviation / self.log_length_spread) ** 2) / 3 - deviation
        if not self.training:
            prior = prior * min(1, self.settings.trusted_spread / self.log_length_spread)
        return prior + weights[:, :1] * deviation + weights[:, 1:] * deviation**2 / 2

    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]:
        assert isinstance(scored.spans, WholeSpans)
        table = scored.spans.table.unflatten(0, (len(batch.moments), -1)).mean(1)  # a mean of the members' losses
        overlap = _overlap_of_all_spans(batch.moments, *table.shape[1:])
        target = WholeSpans.from_logits(self.settings.sharpness * overlap, batch.clips.packing.mask).table.exp()
        return {
            "span": -(target * table.masked_fill(target == 0, 0)).sum((1, 2)).mean(),
            "video": symmetric_cross_entropy(scored.videos, batch.same_video),
        }


def _log_normal(counts: Tensor) -> tuple[float, float]:
    """The mean and spread of log length, from the number of moments of each length. The spread is never near 0."""
    log_lengths, fractions = torch.arange(1, len(counts) + 1).log(), counts / counts.sum()
    mean = fractions @ log_lengths
    return float(mean), max(0.2, math.sqrt(fractions @ (log_lengths - mean) ** 2))


def _cosine_margins(units: Tensor, batch: MomentBatch) -> Tensor:
    """(B,): how much better each moment, against its whole video, matches its own query than another of the batch."""
    packing, inside = batch.clips.packing, batch.inside[..., None]
    moments = (packing.pad(_standardised_in_video(units, packing)) * inside).sum(1) / inside.sum(1)
    own = functional.normalize(batch.queries.sentences, dim=-1)
    return (moments * (own - own.roll(len(own) // 2, 0))).sum(1)


def _video_means(rows: Tensor, packing: Packing) -> Tensor:
    """(N, width) -> (B, width)."""
    weights = packing.mask / packing.mask.sum(1, keepdim=True)
    with torch.autocast(rows.device.type, enabled=False):  # the clips of a video differ too little for half precision
        return (weights[:, None] @ packing.pad(rows).float())[:, 0]


def _centred_in_video(rows: Tensor, packing: Packing) -> Tensor:
    return rows - _video_means(rows, packing).index_select(0, packing.sequence)


def _standardised_in_video(rows: Tensor, packing: Packing) -> Tensor:
    """(N, width) rows with a mean of 0 in each video, and a mean square of 1 over its clips and columns."""
    centred = _centred_in_video(rows, packing)
    variance = _video_means(centred.norm(dim=1, keepdim=True).square() / rows.shape[1], packing)
    return centred * (variance + TINY**2).rsqrt().index_select(0, packing.sequence)


def _motion(rows: Tensor, packing: Packing) -> Tensor:
    """(N, 1): each clip's distance from the nearer of its neighbours.

    The nearer one, because the seam of a rotated video is one large step, which would show where the video began.
    """
    steps = functional.pad((rows[1:] - rows[:-1]).norm(dim=-1), (1, 0))
    before = steps.masked_fill(packing.position == 0, torch.inf)
    after = before.roll(-1)  # the row after a video's last has position 0 too
    return torch.minimum(before, after).nan_to_num(posinf=0)[:, None]


def _standardised(curves: Tensor, mask: Tensor) -> Tensor:
    """(..., P, L) curves with a mean of 0 and a variance of 1 over each video's clips."""
    clips = mask.sum(-1, keepdim=True)
    centred = (curves - curves.sum(-1, keepdim=True) / clips) * mask
    return centred * (centred.square().sum(-1, keepdim=True) / clips + TINY).rsqrt()


def _with_ends_repeated(curves: Tensor, mask: Tensor) -> Tensor:
    """(P, curves, L + TAPS - 1). Filling with zeros instead would mark the two ends of a video for the filters."""
    places = torch.arange(-(TAPS // 2), mask.shape[1] + TAPS // 2, device=mask.device)
    nearest = torch.minimum(places.clamp(min=0), mask.sum(1, keepdim=True) - 1)
    return curves.gather(2, nearest[:, None].expand(-1, curves.shape[1], -1))


def _overlap_of_all_spans(moments: Tensor, clips: int, longest: int) -> Tensor:
    """(B, L, K) IoU with each true moment, in whole clips. It stays on the device, where `temporal_iou` cannot go."""
    first = torch.arange(clips, device=moments.device)[:, None]
    last = first + torch.arange(longest, device=moments.device)
    true_first, true_last = moments.T[..., None, None]
    intersection = torch.minimum(last, true_last) - torch.maximum(first, true_first) + 1
    union = torch.maximum(last, true_last) - torch.minimum(first, true_first) + 1
    return intersection.clamp(min=0) / union
