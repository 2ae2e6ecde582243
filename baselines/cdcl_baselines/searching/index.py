"""A corpus, encoded once. Videos lie in order of length, so those of one length form a block with no padding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from cdcl_baselines import ranks
from cdcl_baselines.acceleration.kernels import linear
from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.devices import moved
from cdcl_baselines.models.protocol import Encoded, MomentModel
from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.progress import progress

BLOCK_CLIPS = {"cpu": 4096, "cuda": 65536}


def encoded_blocks(model: MomentModel, corpus: Corpus, device: torch.device) -> Iterator[Encoded]:
    """The rows of the index, a block at a time. The ranks take turns to encode a block, and all receive it."""
    order = np.argsort(corpus.counts, kind="stable")
    block = offsets_of(corpus.counts[order])[:-1] // BLOCK_CLIPS[device.type]
    blocks = np.split(order, np.flatnonzero(np.diff(block)) + 1)
    with progress("Encoding videos", len(order)) as advance:
        for first in range(0, len(blocks), ranks.world()):
            turn = blocks[first : first + ranks.world()]
            encoded = model.encode_clips(moved(corpus.clips(turn[min(ranks.rank(), len(turn) - 1)]), device))
            for owner, videos in enumerate(turn):
                rows = int(corpus.counts[videos].sum())
                yield Encoded(
                    [ranks.rows_from(owner, vectors, rows) for vectors in encoded.retrieval],
                    [ranks.rows_from(owner, vectors, rows) for vectors in encoded.localisation],
                )
                advance(len(videos))


@dataclass(frozen=True)
class Index:
    corpus: Corpus
    retrieval: list[Tensor]  # each (clips of the corpus, width)
    localisation: list[Tensor]

    @staticmethod
    def build(model: MomentModel, corpus: Corpus, device: torch.device) -> "Index":
        total, done = int(corpus.counts.sum()), 0
        whole: list[Tensor] = []
        for block in encoded_blocks(model, corpus, device):
            parts = block.retrieval + block.localisation
            whole = whole or [part.new_empty(total, part.shape[1]) for part in parts]
            for target, part in zip(whole, parts, strict=True):
                target[done : done + len(part)] = part
            done += len(parts[0])
        return Index(corpus, whole[: len(block.retrieval)], whole[len(block.retrieval) :])

    @property
    def device(self) -> torch.device:
        return self.retrieval[0].device

    @cached_property
    def place(self) -> Ints:
        """Of each video, in order of length."""
        return np.argsort(np.argsort(self.corpus.counts, kind="stable"))

    @cached_property
    def first_row(self) -> Ints:
        """Of each video."""
        rows: Ints = offsets_of(np.sort(self.corpus.counts))[self.place]
        return rows

    @cached_property
    def counts(self) -> Tensor:
        return torch.from_numpy(self.corpus.counts).to(self.device)

    def _blocks(self) -> Iterator[tuple[slice, slice, int]]:
        """The videos and the rows of each block, and the one length of its videos."""
        video = row = 0
        lengths, counts = np.unique(self.corpus.counts, return_counts=True)
        for length, count in zip(lengths.tolist(), counts.tolist(), strict=True):
            most = max(1, BLOCK_CLIPS[self.device.type] // length)
            for done in range(0, count, most):
                size = min(most, count - done)
                yield slice(video, video + size), slice(row, row + size * length), length
                video, row = video + size, row + size * length

    def best_clips(self, queries: list[Tensor]) -> Tensor:
        """(retrieval vectors, Q, videos): each video's highest dot product."""
        best = queries[0].new_empty(len(queries), len(self.place), len(queries[0]))
        for videos, rows, length in self._blocks():
            for target, query, clips in zip(best, queries, self.retrieval, strict=True):
                torch.amax(linear(clips[rows], query).view(-1, length, len(query)), 1, out=target[videos])
        return best[:, torch.from_numpy(self.place).to(self.device)].transpose(1, 2)

    def curves(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """(localisation vectors, Q, V, L) dot products with the clips of (Q, V) videos, and zeros beyond their ends."""
        if self.device.type == "cpu":
            return self._curves_by_video(queries, videos)
        return self._curves_from_all_clips(queries, videos)

    def _curves_by_video(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """One product for each video, with the queries that ask for it. That is the least arithmetic."""
        ordered, order = videos.flatten().sort()
        asked, times = (part.tolist() for part in ordered.unique_consecutive(return_counts=True))
        firsts, counts = self.first_row[asked].tolist(), self.corpus.counts[asked].tolist()
        curves = queries[0].new_zeros(len(queries), len(order), max(counts))
        groups = zip(firsts, counts, order.split(times), (order // videos.shape[1]).split(times), strict=True)
        for first, count, pairs, askers in groups:
            for target, query, clips in zip(curves, queries, self.localisation, strict=True):
                target[:, :count].index_copy_(0, pairs, query.index_select(0, askers) @ clips[first : first + count].T)
        return curves.view(len(queries), *videos.shape, -1)

    def _curves_from_all_clips(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """A few large products with every clip. On a GPU that costs far less than a launch for each video."""
        counts = self.counts[videos]
        steps = torch.arange(int(counts.max()), device=self.device)
        rows = torch.from_numpy(self.first_row).to(self.device)[videos][..., None] + steps
        rows = rows.masked_fill_(steps >= counts[..., None], -1).flatten(1)  # (Q, V * L)
        curves = queries[0].new_zeros(len(queries), *rows.shape)
        size = BLOCK_CLIPS[self.device.type]
        for first in range(0, len(self.localisation[0]), size):
            here = (rows >= first) & (rows < first + size)
            columns = (rows - first) * here
            for target, query, clips in zip(curves, queries, self.localisation, strict=True):
                target += (query @ clips[first : first + size].T).gather(1, columns) * here
        return curves.view(len(queries), *videos.shape, -1)
