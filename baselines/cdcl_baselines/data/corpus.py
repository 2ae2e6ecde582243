"""The videos that a moment model trains on or searches, with their clip features."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cdcl_baselines.data.clips import clip_count, clips_in_use
from cdcl_baselines.models.batches import ClipBatch
from cdcl_baselines.models.packing import Packing
from cdcl_baselines.models.settings import MomentSettings
from cdcl_bench.arrays import Bools, Floats, Ints
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.units import duration_advice
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.store import Store

log = logging.getLogger(__name__)
STREAMS = ("video", "subtitles")


class Arrays(Protocol):
    def __getitem__(self, video: str, /) -> Floats: ...


@dataclass(frozen=True)
class Corpus:
    videos: list[str]  # in order of id
    durations: Floats
    counts: Ints  # the clips of each video that are used
    streams: Mapping[str, Arrays]

    @staticmethod
    def of_stores(stores: Mapping[str, Store], durations: Mapping[str, float], settings: MomentSettings) -> Corpus:
        """The first stream gives the number of clips. A duration of 0 is unknown, and is taken from that stream."""
        assert settings.clip_seconds
        streams, videos = {name: stores[name] for name in STREAMS if name in stores}, sorted(durations)
        for store in streams.values():
            store.require(videos, "videos")
            if store.origin.max_frames or store.origin.clip_seconds not in (None, settings.clip_seconds):
                raise InputError(f"{store.name}: does not hold one row for each {settings.clip_seconds:g} s of video.")
        lead = next(iter(streams.values()))
        stored = _row_counts(lead, videos)
        known = np.array([durations[video] or lead.entries[video].seconds for video in videos])
        seconds = np.where(known > 0, known, stored * settings.clip_seconds)
        for store in streams.values():
            _check_row_counts(store, videos, seconds, settings, leads=store is lead)
        if settings.most_clips:
            long = np.minimum(stored, clip_count(seconds, settings)) > settings.most_clips
            if long.any():
                log.warning("%d videos are cut to %d clips: %s.", long.sum(), settings.most_clips, _named(videos, long))
        return Corpus(videos, seconds, np.minimum(stored, clips_in_use(seconds, settings)), streams)

    def places(self, queries: Queries) -> Ints:
        """The index of each query's video."""
        place = {name: i for i, name in enumerate(self.videos)}
        return np.array([place[name] for name in queries.videos])[queries.video]

    def clips(self, videos: Ints) -> ClipBatch:
        packing, names = Packing.of(self.counts[videos]), [self.videos[i] for i in videos]
        features = {stream: packing.join([arrays[name] for name in names]) for stream, arrays in self.streams.items()}
        return ClipBatch(features, packing)


def _row_counts(store: Store, videos: list[str]) -> Ints:
    return np.array([store.entries[video].count for video in videos])


def _check_row_counts(store: Store, videos: list[str], seconds: Floats, settings: MomentSettings, leads: bool) -> None:
    """Extractors differ by a row or so at the end of a video. Subtitles may stop well before it."""
    stored, due = _row_counts(store, videos), np.maximum(clip_count(seconds, settings), 1)
    off = np.abs(stored - due) > np.clip(0.1 * due, 1, 3)
    if off.mean() > 0.5 and (leads or np.median(stored - due) > 0):
        # What `extract videos` made has a clip length that is known to be right, so the labels must be wrong.
        if store.origin.kind == "videos" and store.origin.clip_seconds:
            advice = duration_advice(seconds, stored * store.origin.clip_seconds)
            raise InputError(f"{store.name}: most videos do not last as long as their labels say. {advice}")
        raise InputError(
            f"{store.name}: has a row for about every {np.median(seconds / stored):.2g} s, but the clip length in use "
            f"is {settings.clip_seconds:g} s. Give the right one with --clip-seconds; a trained model keeps its own, "
            "and all streams need the same."
        )
    if off.any():
        message = "%s: %d videos have more or fewer rows than their duration needs: %s."
        log.warning(message, store.name, off.sum(), _named(videos, off))


def _named(videos: list[str], chosen: Bools) -> str:
    return some(videos[i] for i in np.flatnonzero(chosen))
