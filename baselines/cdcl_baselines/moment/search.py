"""Answer queries from an index: videos first, and then spans in the best videos only."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines.devices import moved
from cdcl_baselines.moment.clips import to_seconds
from cdcl_baselines.moment.index import Index
from cdcl_baselines.moment.model import MomentModel, QueryInput
from cdcl_baselines.moment.spans import Spans, best_spans
from cdcl_baselines.top import top
from cdcl_baselines.training import ranks
from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.predictions.nms import suppress_overlaps
from cdcl_bench.predictions.ranking import DEPTH, Predictions, Ranking, concatenated
from cdcl_bench.progress import progress

VIDEOS = 100  # in which spans are sought
BEFORE_NMS = 500
BATCH_VALUES = 1 << 24  # of the curves of one batch of queries
STEP_VALUES = {"cpu": 1 << 19, "cuda": 1 << 24}  # of them that are decoded together; a CPU keeps these in its cache


@dataclass(frozen=True)
class Search:
    model: MomentModel
    index: Index
    depth: int = DEPTH
    nms: float | None = None

    def run(self, ids: list[str], inputs: Callable[[list[str]], QueryInput], true_videos: Ints | None) -> Predictions:
        """VCMR and VR, and VMR where the true videos are given. Each rank answers a part of the queries."""
        corpus, own = self.index.corpus, range(len(ids))[ranks.share(len(ids))]
        largest = max(len(corpus.videos), min(VIDEOS + 1, len(corpus.videos)) * int(corpus.counts.max()))
        size = max(1, min(1024, BATCH_VALUES // largest))
        batches = []
        with progress("Searching", len(own)) as advance:
            for first in own[::size]:
                rows = slice(first, min(first + size, own.stop))
                batches.append(
                    self._batch(ids[rows], inputs(ids[rows]), None if true_videos is None else true_videos[rows])
                )
                advance(len(ids[rows]))
        batches = [batch for part in ranks.from_all(batches) for batch in part]
        return Predictions(
            corpus.videos, {task: concatenated([batch[task] for batch in batches]) for task in batches[0]}
        )

    def _batch(self, ids: list[str], given: QueryInput, true_videos: Ints | None) -> dict[str, Ranking]:
        device = self.index.terms.retrieval[0].device
        terms = self.model.encode_queries(moved(given, device))[0]
        scores = self.model.video_scores(self.index.best_clips(terms.retrieval)).contiguous()
        best, videos = top(scores, max(VIDEOS, self.depth))
        sought = videos[:, :VIDEOS].sort().values
        count, bonus = sought.shape[1], self.model.settings.alpha * scores.gather(1, sought)
        if true_videos is not None:
            sought = torch.cat([sought, torch.from_numpy(true_videos).to(device)[:, None]], 1)
        curves, counts = self.index.curves(terms.curves, sought), torch.from_numpy(self.index.corpus.counts).to(device)
        step = max(1, STEP_VALUES[device.type] // curves[0, 0].numel())
        parts = [
            self._decode(*part, counts, count)
            for part in zip(curves.split(step, 1), sought.split(step), bonus.split(step), strict=True)
        ]
        tasks = {task: self._ranking(ids, [part[task] for part in parts]) for task in parts[0]}
        best, videos = best[:, : self.depth].cpu(), videos[:, : self.depth].cpu()
        offsets = np.arange(len(ids) + 1) * videos.shape[1]
        return tasks | {"VR": Ranking(ids, offsets, videos.numpy().ravel(), score=best.numpy().ravel())}

    def _decode(self, curves: Tensor, videos: Tensor, bonus: Tensor, counts: Tensor, count: int) -> dict[str, Spans]:
        """The first `count` videos are searched for VCMR, and any after them for VMR."""
        counts = counts[videos]
        mask = torch.arange(curves.shape[-1], device=curves.device) < counts[..., None]
        start, end = self.model.boundaries(list(curves), mask)
        start[:, :count] += bonus[..., None]
        k = self.depth if self.nms is None else max(self.depth, BEFORE_NMS)
        columns = {"VCMR": slice(count)} | ({"VMR": slice(count, None)} if videos.shape[1] > count else {})
        return {
            task: best_spans(start[:, own], end[:, own], videos[:, own], counts[:, own], self.model.settings, k)
            for task, own in columns.items()
        }

    def _ranking(self, ids: list[str], parts: list[Spans]) -> Ranking:
        score, video, first, last = (torch.cat(column).cpu().numpy() for column in zip(*parts, strict=True))
        found = score != -np.inf
        video = video[found]
        start, end = to_seconds(first[found], last[found], self.index.corpus.durations[video], self.model.settings)
        ranking = Ranking(ids, offsets_of(found.sum(1)), video, start, end, score[found])
        return ranking if self.nms is None else suppress_overlaps(ranking, self.nms, self.depth)
