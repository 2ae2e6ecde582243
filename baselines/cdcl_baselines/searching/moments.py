"""Find moments in an index: videos first, and then spans in the best videos only."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines import ranks
from cdcl_baselines.data.clips import to_seconds
from cdcl_baselines.devices import moved
from cdcl_baselines.models.batches import QueryBatch
from cdcl_baselines.models.protocol import Encoded, MomentModel
from cdcl_baselines.searching.decoding import Decoder, Spans
from cdcl_baselines.searching.index import Index
from cdcl_baselines.searching.top import top
from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.predictions.nms import suppress_overlaps
from cdcl_bench.predictions.ranking import DEPTH, Predictions, Ranking, concatenated
from cdcl_bench.progress import progress

VIDEOS = 100  # in which spans are sought
BEFORE_NMS = 500
BATCH_QUERIES, BATCH_VALUES = 1024, 1 << 24  # the most queries of a batch, and the most values of its curves
STEP_VALUES = {"cpu": 1 << 19, "cuda": 1 << 25}  # of scores that are decoded together; a CPU keeps these in its cache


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
        tasks: Sequence[str] = ("VCMR", "VMR", "VR"),
    ) -> Predictions:
        """Answer the queries, which `read` gives by row. VMR needs `true_videos`. Each rank answers a part."""
        corpus, own = self.index.corpus, range(len(ids))[ranks.own_part(len(ids))]
        per_query = max(len(corpus.videos), min(VIDEOS, len(corpus.videos)) * int(corpus.counts.max()))
        size = int(np.clip(BATCH_VALUES // per_query, 1, BATCH_QUERIES))
        batches = []
        with progress("Searching", len(own)) as advance:
            for first in own[::size]:
                rows = slice(first, min(first + size, own.stop))
                queries = self.model.encode_queries(moved(read(rows), self.index.device))
                batches.append(
                    self._answer(ids[rows], queries, None if true_videos is None else true_videos[rows], tasks)
                )
                advance(len(ids[rows]))
        batches = [batch for part in ranks.from_all(batches) for batch in part]
        answered = [task for task in tasks if task in batches[0]]
        return Predictions(corpus.videos, {task: concatenated([batch[task] for batch in batches]) for task in answered})

    def _answer(
        self, ids: list[str], queries: Encoded, true_videos: Ints | None, tasks: Sequence[str]
    ) -> dict[str, Ranking]:
        rankings = {}
        if "VCMR" in tasks or "VR" in tasks:
            scores = self.model.video_scores(self.index.best_clips(queries.retrieval)).contiguous()  # (Q, videos)
            best, videos = top(scores, max(VIDEOS, self.depth))
            listed, listed_scores = (x[:, : self.depth].cpu().numpy() for x in (videos, best))
            offsets = np.arange(len(ids) + 1) * listed.shape[1]
            rankings["VR"] = Ranking(ids, offsets, listed.ravel(), score=listed_scores.ravel())
            if "VCMR" in tasks:
                sought = videos[:, :VIDEOS].sort().values
                rankings["VCMR"] = self._moments(
                    ids, queries, sought, self.model.settings.alpha * scores.gather(1, sought)
                )
        if "VMR" in tasks and true_videos is not None:
            own = torch.from_numpy(true_videos).to(self.index.device)[:, None]
            rankings["VMR"] = self._moments(ids, queries, own, torch.zeros(own.shape, device=own.device))
        return rankings

    def _moments(self, ids: list[str], queries: Encoded, videos: Tensor, bonus: Tensor) -> Ranking:
        """The best spans in each query's (Q, V) videos, to whose scores `bonus` is added."""
        curves, counts = self.index.curves(queries.localisation, videos), self.index.counts[videos]
        clips = curves.shape[-1]
        k = self.depth if self.nms is None else max(self.depth, BEFORE_NMS)
        per_query = clips * max(videos.shape[1] * self._scores_per_clip(queries, clips), min(k, clips))
        step = max(1, STEP_VALUES[curves.device.type] // per_query)
        parts = []
        for first in range(0, len(ids), step):
            rows = slice(first, first + step)
            mask = torch.arange(clips, device=curves.device) < counts[rows].flatten()[:, None]
            context = None if queries.context is None else queries.context[rows].repeat_interleave(videos.shape[1], 0)
            scores = self.model.span_scores(curves[:, rows].flatten(1, 2), mask, context)
            parts.append(self._decoder(scores, counts[rows], bonus[rows], k))
        spans = Spans(*map(torch.cat, zip(*parts, strict=True)))
        ranking = self._ranking(ids, spans, videos.gather(1, spans.slot))
        return ranking.first(self.depth) if self.nms is None else suppress_overlaps(ranking, self.nms, self.depth)

    def _scores_per_clip(self, queries: Encoded, clips: int) -> int:
        """One for boundaries, and K for whole spans. A blank pair shows which the model gives."""
        blank = torch.zeros(len(queries.localisation), 1, clips, device=self.index.device)
        context = None if queries.context is None else queries.context[:1]
        return self.model.span_scores(blank, blank[0] == 0, context)[0].numel() // clips

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.model.settings, self.model.setup.moment_lengths, self.index.device)

    def _ranking(self, ids: list[str], spans: Spans, videos: Tensor) -> Ranking:
        score, video, first, last = (x.cpu().numpy() for x in (spans.score, videos, spans.first, spans.last))
        found = score != -np.inf
        video = video[found]
        start, end = to_seconds(first[found], last[found], self.index.corpus.durations[video], self.model.settings)
        return Ranking(ids, offsets_of(found.sum(1)), video, start, end, score[found])
