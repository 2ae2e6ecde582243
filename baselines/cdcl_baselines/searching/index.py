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
from cdcl_baselines.models.protocol import MomentModel
from cdcl_baselines.searching import coarse
from cdcl_baselines.searching.coarse import Coarse
from cdcl_bench.arrays import Ints, offsets_of
from cdcl_bench.progress import progress

BLOCK_CLIPS = {"cpu": 4096, "cuda": 65536}
BLOCK_QUERIES = 1024  # fewer queries than this meet proportionally more clips at once
COARSE_FROM = 6000  # videos; below that, scoring the shortlist again costs more than the first pass saves
Tables = dict[str, Tensor]  # named KIND-NUMBER, with a row for each clip or for each video


def encoded_blocks(model: MomentModel, corpus: Corpus, device: torch.device) -> Iterator[Tables]:
    """The rows of the index, a block at a time. The ranks take turns to encode a block, and all receive it."""
    order = np.argsort(corpus.counts, kind="stable")
    block = offsets_of(corpus.counts[order])[:-1] // BLOCK_CLIPS[device.type]
    blocks = np.split(order, np.flatnonzero(np.diff(block)) + 1)
    with progress("Encoding videos", len(order)) as advance:
        for first in range(0, len(blocks), ranks.world()):
            turn = blocks[first : first + ranks.world()]
            encoded = model.encode_clips(moved(corpus.clips(turn[min(ranks.rank(), len(turn) - 1)]), device))
            for owner, videos in enumerate(turn):
                counts = corpus.counts[videos]
                tables: Tables = {}
                for kind, vectors in (("retrieval", encoded.retrieval), ("localisation", encoded.localisation)):
                    tables |= {
                        f"{kind}-{i}": ranks.rows_from(owner, x, int(counts.sum())) for i, x in enumerate(vectors)
                    }
                if len(order) >= COARSE_FROM and coarse.is_supported(device):
                    for i in range(len(encoded.retrieval)):
                        copy = Coarse.of(tables[f"retrieval-{i}"], torch.from_numpy(counts))
                        tables |= {f"{kind}-{i}": rows for kind, rows in copy._asdict().items()}
                yield tables
                advance(len(videos))


@dataclass(frozen=True)
class Index:
    corpus: Corpus
    retrieval: list[Tensor]  # each (clips of the corpus, width)
    localisation: list[Tensor]
    coarse: list[Coarse]  # of each retrieval vector, or empty

    @staticmethod
    def build(model: MomentModel, corpus: Corpus, device: torch.device) -> Index:
        whole: Tables = {}
        filled: dict[str, int] = {}
        for block in encoded_blocks(model, corpus, device):
            for name, rows in block.items():
                if name not in whole:
                    total = len(corpus.videos) if name.startswith(("means", "steps")) else int(corpus.counts.sum())
                    whole[name], filled[name] = rows.new_empty(total, *rows.shape[1:]), 0
                whole[name][filled[name] : filled[name] + len(rows)] = rows
                filled[name] += len(rows)
        return Index.of_tables(corpus, whole, device)

    @staticmethod
    def of_tables(corpus: Corpus, tables: Tables, device: torch.device) -> Index:
        def of_kind(kind: str) -> list[Tensor]:
            return [rows.to(device) for name, rows in tables.items() if name.startswith(kind)]

        copies = list(map(Coarse, *map(of_kind, Coarse._fields), strict=True)) if coarse.is_supported(device) else []
        return Index(corpus, of_kind("retrieval"), of_kind("localisation"), copies)

    @property
    def device(self) -> torch.device:
        return self.retrieval[0].device

    @cached_property
    def counts(self) -> Tensor:
        return torch.from_numpy(self.corpus.counts).to(self.device)

    @cached_property
    def _place(self) -> Ints:
        """Of each video, in order of length."""
        return np.argsort(np.argsort(self.corpus.counts, kind="stable"))

    @cached_property
    def _first_row(self) -> Ints:
        """Of each video."""
        rows: Ints = offsets_of(np.sort(self.corpus.counts))[self._place]
        return rows

    def _blocks(self, queries: int) -> Iterator[tuple[slice, slice, int]]:
        """The videos and the rows of each block, and the one length of its videos."""
        clips = BLOCK_CLIPS[self.device.type] * max(1, BLOCK_QUERIES // queries)
        lengths, counts = np.unique(self.corpus.counts, return_counts=True)
        video = row = 0
        for length, count in zip(lengths.tolist(), counts.tolist(), strict=True):
            most = max(1, clips // length)
            for done in range(0, count, most):
                size = min(most, count - done)
                yield slice(video, video + size), slice(row, row + size * length), length
                video, row = video + size, row + size * length

    def best_clips(self, queries: list[Tensor]) -> Tensor:
        """(retrieval vectors, Q, all videos): each video's highest dot product."""
        best = queries[0].new_empty(len(queries), len(self._place), len(queries[0]))
        for videos, rows, length in self._blocks(len(queries[0])):
            for target, query, clips in zip(best, queries, self.retrieval, strict=True):
                torch.amax(linear(clips[rows], query).view(-1, length, len(query)), 1, out=target[videos])
        return self._by_query(best)

    def nearly_best_clips(self, queries: list[Tensor]) -> Tensor:
        """The same from the coarse copy."""
        pairs = zip(self.coarse, queries, strict=True)
        return self._by_query(torch.stack([copy.best_clips(query, self._blocks(len(query))) for copy, query in pairs]))

    def _by_query(self, best: Tensor) -> Tensor:
        return best.index_select(1, torch.from_numpy(self._place).to(self.device)).transpose(1, 2)

    def best_clips_in(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """(retrieval vectors, Q, V): the highest dot product in each of the (Q, V) videos."""
        order, groups = self._by_video(videos)
        best = queries[0].new_empty(len(queries), len(order))
        for rows, pairs, askers in groups:
            for target, query, clips in zip(best, queries, self.retrieval, strict=True):
                torch.amax(clips[rows] @ query.index_select(0, askers).T, 0, out=target[pairs])
        return best.index_select(1, order.argsort()).view(len(queries), *videos.shape)

    def curves(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """(localisation vectors, Q, V, L) dot products with the clips of (Q, V) videos, and zeros beyond their ends."""
        if self.device.type == "cpu":
            return self._curves_by_video(queries, videos)
        return self._curves_from_all_clips(queries, videos)

    def _by_video(self, videos: Tensor) -> tuple[Tensor, Iterator[tuple[slice, slice, Tensor]]]:
        """The order that sorts the Q * V pairs by video, and each video's rows, sorted pairs and their queries."""
        ordered, order = videos.flatten().sort()
        asked, times = (part.tolist() for part in ordered.unique_consecutive(return_counts=True))
        first_rows, offsets = self._first_row[asked], offsets_of(times).tolist()
        rows = map(slice, first_rows.tolist(), (first_rows + self.corpus.counts[asked]).tolist(), strict=True)
        pairs = map(slice, offsets[:-1], offsets[1:], strict=True)
        return order, zip(rows, pairs, (order // videos.shape[1]).split(times), strict=True)

    def _curves_by_video(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """One product for each video, with the queries that ask for it. That is the least arithmetic."""
        order, groups = self._by_video(videos)
        curves = queries[0].new_zeros(len(queries), len(order), int(self.counts[videos].max()))
        parts = list(zip(curves, queries, self.localisation, strict=True))
        for rows, pairs, askers in groups:
            for target, query, clips in parts:
                torch.mm(query.index_select(0, askers), clips[rows].T, out=target[pairs, : rows.stop - rows.start])
        return curves.index_select(1, order.argsort()).view(len(queries), *videos.shape, -1)

    def _curves_from_all_clips(self, queries: list[Tensor], videos: Tensor) -> Tensor:
        """A few large products with every clip. On a GPU that costs far less than a launch for each video."""
        counts = self.counts[videos]
        steps = torch.arange(int(counts.max()), device=self.device)
        rows = torch.from_numpy(self._first_row).to(self.device)[videos][..., None] + steps
        rows = rows.masked_fill_(steps >= counts[..., None], -1).flatten(1)  # (Q, V * L)
        curves = queries[0].new_zeros(len(queries), *rows.shape)
        size = BLOCK_CLIPS[self.device.type]
        for first in range(0, len(self.localisation[0]), size):
            here = (rows >= first) & (rows < first + size)
            columns = (rows - first) * here
            for target, query, clips in zip(curves, queries, self.localisation, strict=True):
                target += (query @ clips[first : first + size].T).gather(1, columns) * here
        return curves.view(len(queries), *videos.shape, -1)
