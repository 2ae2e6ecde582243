"""Find moments in an index: videos first, and then spans in the best videos only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines import ranks
from cdcl_baselines.acceleration.kernels import rounded_length
from cdcl_baselines.data.clips import to_seconds
from cdcl_baselines.devices import moved
from cdcl_baselines.models.batches import QueryBatch
from cdcl_baselines.models.protocol import Encoded, MomentModel
from cdcl_baselines.searching.decoding import Decoder, Lengths, Spans
from cdcl_baselines.searching.index import Index
from cdcl_baselines.searching.videos import best_videos
from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.predictions.nms import suppress_overlaps
from cdcl_bench.predictions.ranking import DEPTH, Predictions, Ranking, concatenated
from cdcl_bench.progress import progress
from cdcl_bench.tasks import VCMR, VMR, VR

MOMENT_TASKS = (VCMR.name, VMR.name, VR.name)
VIDEOS = 100  # in which spans are sought
BEFORE_NMS = 500
BATCH_QUERIES, BATCH_VALUES = 1024, 1 << 24  # the most queries of a batch, and the most values of its curves
ENCODED_QUERIES = {"cpu": 128, "cuda": BATCH_QUERIES}
STEP_VALUES = {"cpu": 1 << 19, "cuda": 1 << 25}  # of scores that are decoded together; a CPU keeps these in its cache


class _Pairs(NamedTuple):
    """Q queries, each with V videos."""

    curves: Tensor  # (localisation vectors, Q, V, L)
    counts: Tensor  # (Q, V)
    bonus: Tensor  # (Q, V)
    context: Tensor | None  # (Q, any width)

    def in_slot(self, slot: Tensor) -> _Pairs:
        """With one of each query's videos, chosen by a (Q, 1) index."""
        rows = torch.arange(len(slot), device=slot.device)[:, None]
        return _Pairs(self.curves[:, rows, slot], self.counts[rows, slot], self.bonus[rows, slot], self.context)


@dataclass(frozen=True)
class MomentSearch:
    model: MomentModel
    index: Index
    depth: int = DEPTH
    nms: float | None = None

    def run(
        self,
        ids: list[str],
        read: Callable[[slice], QueryBatch],
        true_videos: Ints | None,
        tasks: Sequence[str] = MOMENT_TASKS,
    ) -> Predictions:
        """Answer the queries, which `read` gives by row. VMR needs `true_videos`. Each rank answers a part."""
        corpus, own = self.index.corpus, range(len(ids))[ranks.own_part(len(ids))]
        per_query = max(len(corpus.videos), min(VIDEOS, len(corpus.videos)) * int(corpus.counts.max()))
        size = int(np.clip(BATCH_VALUES // per_query, 1, BATCH_QUERIES))
        batches = []
        with progress("Searching", len(own)) as advance:
            for first in own[::size]:
                rows = slice(first, min(first + size, own.stop))
                queries = self._encoded(read, rows)
                batches.append(
                    self._answer(ids[rows], queries, None if true_videos is None else true_videos[rows], tasks)
                )
                advance(len(ids[rows]))
        batches = [batch for part in ranks.from_all(batches) for batch in part]
        answered = [task for task in tasks if task in batches[0]]
        return Predictions(corpus.videos, {task: concatenated([batch[task] for batch in batches]) for task in answered})

    def _encoded(self, read: Callable[[slice], QueryBatch], rows: slice) -> Encoded:
        device = self.index.device
        step = ENCODED_QUERIES[device.type]
        parts = [
            self.model.encode_queries(moved(read(slice(first, min(first + step, rows.stop))), device))
            for first in range(rows.start, rows.stop, step)
        ]
        retrieval = [torch.cat(vectors) for vectors in zip(*(part.retrieval for part in parts), strict=True)]
        localisation = [torch.cat(vectors) for vectors in zip(*(part.localisation for part in parts), strict=True)]
        contexts = [part.context for part in parts if part.context is not None]
        return Encoded(retrieval, localisation, torch.cat(contexts) if contexts else None)

    def _answer(
        self, ids: list[str], queries: Encoded, true_videos: Ints | None, tasks: Sequence[str]
    ) -> dict[str, Ranking]:
        rankings = {}
        if VCMR.name in tasks or VR.name in tasks:
            best, videos = best_videos(self.model, self.index, queries.retrieval, max(VIDEOS, self.depth))
            listed, listed_scores = (x[:, : self.depth].cpu().numpy() for x in (videos, best))
            offsets = np.arange(len(ids) + 1) * listed.shape[1]
            rankings[VR.name] = Ranking(ids, offsets, listed.ravel(), score=listed_scores.ravel())
            if VCMR.name in tasks:
                sought, order = videos[:, :VIDEOS].sort()  # so that ties between spans go by video
                bonus = self.model.settings.alpha * best.gather(1, order)
                rankings[VCMR.name] = self._moments(ids, queries, sought, bonus)
        if VMR.name in tasks and true_videos is not None:
            own = torch.from_numpy(true_videos).to(self.index.device)[:, None]
            rankings[VMR.name] = self._moments(ids, queries, own, torch.zeros(own.shape, device=own.device))
        return rankings

    def _moments(self, ids: list[str], queries: Encoded, videos: Tensor, bonus: Tensor) -> Ranking:
        """The best spans in each query's (Q, V) videos, to whose scores `bonus` is added."""
        curves = self.index.curves(queries.localisation, videos)
        pairs = _Pairs(curves, self.index.counts[videos], bonus, queries.context)
        k = self.depth if self.nms is None else max(self.depth, BEFORE_NMS)
        spans = self._decoded(pairs, lambda decoder: decoder.likeliest(k), min(k, curves.shape[-1] * videos.shape[1]))
        if self.model.settings.span_choice == "expected-hit":
            slot, thresholds = spans.slot[:, :1], self.model.settings.hit_ious
            leader = self._decoded(
                pairs.in_slot(slot), lambda decoder: decoder.most_expected_hits(thresholds), curves.shape[-1]
            )
            spans = spans.led_by(leader._replace(slot=slot))
        ranking = self._ranking(ids, spans, videos.gather(1, spans.slot))
        return ranking.first(self.depth) if self.nms is None else suppress_overlaps(ranking, self.nms, self.depth)

    def _decoded(self, pairs: _Pairs, choose: Callable[[Decoder], Spans], starts: int) -> Spans:
        """A few queries at a time, in order of their longest video, so that little of the work is on padding.

        `choose` pairs about that many `starts` of each query with their ends.
        """
        longest, order = pairs.counts.amax(1).sort(stable=True)
        videos, padded = pairs.curves.shape[2:]
        reach = padded if self._lengths.most is None else min(padded, self._lengths.most + 1)
        per_query = max(videos * self._scores_per_pair(pairs), starts * reach)
        step = max(1, STEP_VALUES[order.device.type] // per_query)
        parts = []
        for rows, lengths in zip(order.split(step), longest.cpu().split(step), strict=True):
            clips = min(padded, rounded_length(int(lengths[-1]), at_least=8))
            counts = pairs.counts[rows]
            mask = torch.arange(clips, device=rows.device) < counts.flatten()[:, None]
            context = None if pairs.context is None else pairs.context[rows].repeat_interleave(videos, 0)
            curves = pairs.curves.index_select(1, rows)[..., :clips].flatten(1, 2)
            scores = self.model.span_scores(curves, mask, context)
            parts.append(choose(Decoder(scores, counts, pairs.bonus[rows], self._lengths)))
        back = order.argsort()
        return Spans(*(column[back] for column in _joined(parts)))

    def _scores_per_pair(self, pairs: _Pairs) -> int:
        """L for boundaries, and L * K for whole spans. One pair shows which the model gives."""
        curves = pairs.curves[:, 0, :1]
        context = None if pairs.context is None else pairs.context[:1]
        return self.model.span_scores(curves, torch.ones_like(curves[0], dtype=torch.bool), context)[0].numel()

    @cached_property
    def _lengths(self) -> Lengths:
        return Lengths.of(self.model.settings, self.model.setup.moment_lengths, self.index.device)

    def _ranking(self, ids: list[str], spans: Spans, videos: Tensor) -> Ranking:
        score, video, first, last = (x.cpu().numpy() for x in (spans.score, videos, spans.first, spans.last))
        found = score != -np.inf
        video = video[found]
        start, end = to_seconds(first[found], last[found], self.index.corpus.durations[video], self.model.settings)
        return Ranking(ids, offsets_of(found.sum(1)), video, start, end, score[found])


def _joined(parts: list[Spans]) -> Spans:
    """Queries with short videos may have fewer spans than others, so their lists are filled with empty places."""
    width = max(part.score.shape[1] for part in parts)
    columns = []
    for column, filling in zip(zip(*parts, strict=True), (-torch.inf, 0, 0, 0), strict=True):
        columns.append(torch.cat([functional.pad(x, (0, width - x.shape[1]), value=filling) for x in column]))
    return Spans(*columns)
