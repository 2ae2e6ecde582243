"""A corpus, encoded once. Videos lie in order of length, so those of one length form a block with no padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines.devices import moved
from cdcl_baselines.kernels import linear
from cdcl_baselines.moment.data import Corpus
from cdcl_baselines.moment.model import MomentModel, Terms
from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.progress import progress

BLOCK_CLIPS = {"cpu": 4096, "cuda": 65536}


@dataclass(frozen=True)
class Index:
    corpus: Corpus
    terms: Terms

    @staticmethod
    def build(model: MomentModel, corpus: Corpus, device: torch.device) -> "Index":
        order, total = np.argsort(corpus.counts, kind="stable"), int(corpus.counts.sum())
        block = offsets_of(corpus.counts[order])[:-1] // BLOCK_CLIPS[device.type]
        whole: list[Tensor] = []
        done = 0
        with progress("Encoding videos", len(order)) as advance:
            for videos in np.split(order, np.flatnonzero(np.diff(block)) + 1):
                terms, size = model.encode_clips(moved(corpus.clips(videos), device))[0], corpus.counts[videos].sum()
                parts = terms.retrieval + terms.curves
                whole = whole or [part.new_empty(total, part.shape[1]) for part in parts]
                for target, part in zip(whole, parts, strict=True):
                    target[done : done + size] = part[:size]
                done += size
                advance(len(videos))
        return Index(corpus, Terms(whole[: len(terms.retrieval)], whole[len(terms.retrieval) :]))

    @cached_property
    def place(self) -> Ints:
        """Of each video, in order of length."""
        return np.argsort(np.argsort(self.corpus.counts, kind="stable"))

    @cached_property
    def rows(self) -> list[slice]:
        """Of each video, in the terms."""
        firsts = offsets_of(np.sort(self.corpus.counts))[self.place].tolist()
        return [slice(a, a + count) for a, count in zip(firsts, self.corpus.counts.tolist(), strict=True)]

    def _blocks(self, limit: int) -> Iterator[tuple[int, int]]:
        """The number of videos and their length, for each block in turn."""
        for length, equal in groupby(np.sort(self.corpus.counts).tolist()):
            count, most = len(list(equal)), max(1, limit // length)
            yield from ((min(most, count - done), length) for done in range(0, count, most))

    def best_clips(self, queries: list[Tensor]) -> Tensor:
        """(terms, queries, videos): each video's highest dot product."""
        best = queries[0].new_empty(len(queries), len(self.place), len(queries[0]))
        video = row = 0
        for count, length in self._blocks(BLOCK_CLIPS[best.device.type]):
            for target, query, clips in zip(best, queries, self.terms.retrieval, strict=True):
                products = linear(clips[row : row + count * length], query)
                torch.amax(products.view(count, length, -1), 1, out=target[video : video + count])
            video, row = video + count, row + count * length
        return best[:, torch.from_numpy(self.place).to(best.device)].transpose(1, 2)

    def curves(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """(terms, queries, k, clips) dot products with the (queries, k) videos: one matrix product a video."""
        ordered, order = videos.flatten().sort()
        asked, times = (part.tolist() for part in ordered.unique_consecutive(return_counts=True))
        curves = queries[0].new_zeros(len(queries), len(order), int(self.corpus.counts[asked].max()))
        for video, pairs, askers in zip(
            asked, order.split(times), (order // videos.shape[1]).split(times), strict=True
        ):
            rows = self.rows[video]
            for target, query, clips in zip(curves, queries, self.terms.curves, strict=True):
                target[:, : rows.stop - rows.start].index_copy_(0, pairs, query.index_select(0, askers) @ clips[rows].T)
        return curves.view(len(queries), *videos.shape, -1)
