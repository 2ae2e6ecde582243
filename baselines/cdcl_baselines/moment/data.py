"""Turn feature stores and queries into a moment model's inputs."""

import logging
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from cdcl_baselines.features.store import Store
from cdcl_baselines.layout import Layout
from cdcl_baselines.moment.backbone import QUERY_POSITIONS
from cdcl_baselines.moment.clips import clip_count, to_clips
from cdcl_baselines.moment.model import Batch, ClipInput, QueryInput
from cdcl_baselines.moment.settings import MomentSettings
from cdcl_bench.arrays import Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some

log = logging.getLogger(__name__)
STREAMS = ("video", "subtitles")
TOLERANCE = 3  # clips by which features and durations may disagree without a word


class Corpus:
    """Videos in order of id. A duration of 0 is unknown, and is taken from the features."""

    def __init__(self, stores: dict[str, Store], durations: dict[str, float], settings: MomentSettings) -> None:
        assert settings.clip_seconds
        self.stores = {name: stores[name] for name in STREAMS if name in stores}
        self.videos = sorted(durations)
        for store in self.stores.values():
            store.require(self.videos, "videos")
            if store.origin.max_frames or store.origin.clip_seconds not in (None, settings.clip_seconds):
                raise InputError(f"{store.name}: does not hold one row for each {settings.clip_seconds:g} s of video.")
        lead = next(iter(self.stores.values()))
        entries = [lead.entries[video] for video in self.videos]
        stored = np.array([entry.count for entry in entries])
        known = np.array([durations[video] or entry.seconds for video, entry in zip(self.videos, entries, strict=True)])
        self.durations = np.where(known > 0, known, stored * settings.clip_seconds)
        due = np.maximum(clip_count(self.durations, settings), 1)
        for store in self.stores.values():
            self._check_lengths(store, due, strict=store is lead)
        self.counts = np.minimum(stored, due)
        if settings.cut and (long := self.counts > settings.positions).any():
            log.warning("%d videos are cut to %d clips: %s.", long.sum(), settings.positions, self._named(long))
            self.counts = np.minimum(self.counts, settings.positions)

    def _check_lengths(self, store: Store, due: Ints, strict: bool) -> None:
        stored = np.array([store.entries[video].count for video in self.videos])
        off = np.abs(stored - due) > TOLERANCE
        if off.mean() > 0.5 and (strict or np.median(stored - due) > 0):
            fitting = np.median(self.durations / stored)
            raise InputError(
                f"{store.name}: has a row for about every {fitting:.2g} s, which is not the clip length in use. "
                "Train with --set clip_seconds=SECONDS, and give all streams that clip length."
            )
        if off.any():
            log.warning(
                "%s: %d videos have more or fewer rows than their duration needs: %s.",
                store.name,
                off.sum(),
                self._named(off),
            )

    def _named(self, chosen: np.ndarray) -> str:
        return some(self.videos[i] for i in np.flatnonzero(chosen))

    def places(self, queries: Queries) -> Ints:
        """The index of each query's video."""
        place = {name: i for i, name in enumerate(self.videos)}
        return np.array([place[query.video] for query in queries])

    def clips(self, videos: Ints) -> ClipInput:
        layout = Layout.of(self.counts[videos])
        return ClipInput(
            {name: layout.join([store[self.videos[i]] for i in videos]) for name, store in self.stores.items()}, layout
        )


def query_input(tokens: Sequence[Floats], sentences: Sequence[Floats], settings: MomentSettings) -> QueryInput:
    lengths = np.array([len(rows) for rows in tokens])
    layout = Layout.of(np.minimum(lengths, QUERY_POSITIONS) if settings.cut else lengths)
    return QueryInput(layout.join(tokens), layout, torch.from_numpy(np.stack(sentences)))


def stored_queries(store: Store, ids: Sequence[str], settings: MomentSettings) -> QueryInput:
    return query_input([store[key] for key in ids], [store.sentence(key) for key in ids], settings)


class Examples:
    """The training queries. One that has several true windows is given a random one of them at each draw."""

    def __init__(self, queries: Queries, stores: dict[str, Store], settings: MomentSettings) -> None:
        queries.require("train on", times=True)
        stores["queries"].require(queries.ids, "queries")
        self.corpus, self.store, self.settings = (
            Corpus(stores, queries.video_durations, settings),
            stores["queries"],
            settings,
        )
        self.ids, self.video = queries.ids, self.corpus.places(queries)
        annotators = queries.protocol == "tvr"
        windows = [[Counter(q.windows).most_common(1)[0][0]] if annotators else q.windows for q in queries]
        sizes = [len(own) for own in windows]
        flat, counts = np.concatenate(windows), np.repeat(self.corpus.counts[self.video], sizes)
        self.labels = np.split(to_clips(flat, counts, settings), np.cumsum(sizes)[:-1])
        if beyond := int(np.sum(clip_count(flat[:, 0], settings) > counts)):
            log.warning("%d training moments start after the last clip in use, and are moved onto it.", beyond)

    def __len__(self) -> int:
        return len(self.ids)

    def batch(self, rows: Ints, own: slice, rng: np.random.Generator, epoch: int) -> Batch:
        """`rows` is the batch of all ranks, and `own` is this rank's part of it."""
        video, draws = self.video[rows], rng.random(len(rows))
        clips = self.corpus.clips(video[own])
        inside = np.zeros(clips.layout.mask.shape, bool)
        labels = []
        for i, (row, draw) in enumerate(zip(rows[own], draws[own], strict=True)):
            labels.append(self.labels[row][int(draw * len(self.labels[row]))])
            for first, last in self.labels[row]:
                inside[i, first : last + 1] = True
        return Batch(
            stored_queries(self.store, [self.ids[row] for row in rows[own]], self.settings),
            clips,
            torch.from_numpy(np.stack(labels, axis=1)),
            torch.from_numpy(inside),
            torch.from_numpy(video[:, None] == video),
            torch.from_numpy(rng.random((len(rows), len(rows)), np.float32)),
            epoch >= self.settings.hard_negatives_from,
        )
