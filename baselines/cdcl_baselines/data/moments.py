"""The batches of a moment model."""

import logging
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch

from cdcl_baselines.data.clips import clip_count, to_clips, training_windows
from cdcl_baselines.data.corpus import Corpus
from cdcl_baselines.data.rotation import rotated
from cdcl_baselines.models.batches import MomentBatch, QueryBatch
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.models.settings import MomentSettings
from cdcl_bench.arrays import Floats, Ints, owners
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.features.store import Store

log = logging.getLogger(__name__)


def query_batch(tokens: Sequence[Floats], sentences: Sequence[Floats], settings: MomentSettings) -> QueryBatch:
    packing = Packing.of(np.clip([len(rows) for rows in tokens], 1, settings.most_tokens))
    return QueryBatch(packing.join(tokens), packing, torch.from_numpy(np.stack(sentences)))


def stored_queries(store: Store, ids: Sequence[str], settings: MomentSettings) -> QueryBatch:
    return query_batch([store[key] for key in ids], [store.sentence(key) for key in ids], settings)


class MomentExamples:
    """The training queries. One that has several true windows is given a random one of them each time."""

    def __init__(self, queries: Queries, store: Store, streams: Mapping[str, Store], settings: MomentSettings) -> None:
        queries.require("train on", times=True)
        self.ids, self.store, self.settings = queries.ids, store, settings
        self.corpus = Corpus.of_stores(streams, queries.video_durations, settings)
        self.video = self.corpus.places(queries)
        windows, self.offsets = training_windows(queries)
        counts = self.corpus.counts[self.video[owners(self.offsets)]]
        self.moments = to_clips(windows, counts, settings)
        if beyond := int(np.sum(clip_count(windows[:, 0], settings) > counts)):
            log.warning("%d training moments start after the last clip in use, and are moved onto it.", beyond)

    def __len__(self) -> int:
        return len(self.ids)

    def batch(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> MomentBatch:
        """`rows` is the batch of all ranks, and `own` is this rank's part. All ranks draw the same random numbers."""
        batch = self._as_labelled(rows, own, rng, epoch)
        if not self.settings.rotation:
            return batch
        chances, cuts = torch.from_numpy(rng.random((2, len(rows)))[:, own])
        return rotated(batch, chances < self.settings.rotation, cuts)

    def in_order(self) -> Iterator[MomentBatch]:
        """Every example once, and none rotated."""
        rng, rows = np.random.default_rng(0), np.arange(len(self))
        for first in range(0, len(rows), self.settings.batch_size):
            yield self._as_labelled(rows[first : first + self.settings.batch_size], slice(None), rng, 0)

    def _as_labelled(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> MomentBatch:
        video = self.video[rows]
        clips = self.corpus.clips(video[own])
        begin, end = self.offsets[rows], self.offsets[rows + 1]
        drawn = begin + (rng.random(len(rows)) * (end - begin)).astype(int)
        inside = np.zeros(clips.packing.mask.shape, bool)
        for marks, first_window, after_last in zip(inside, begin[own], end[own], strict=True):
            for first, last in self.moments[first_window:after_last]:
                marks[first : last + 1] = True
        return MomentBatch(
            queries=stored_queries(self.store, [self.ids[row] for row in rows[own]], self.settings),
            clips=clips,
            moments=torch.from_numpy(self.moments[drawn[own]]),
            inside=torch.from_numpy(inside),
            same_video=torch.from_numpy(video[:, None] == video),
            noise=torch.from_numpy(rng.random((len(rows), len(rows)), np.float32)),
            epoch=epoch,
        )
