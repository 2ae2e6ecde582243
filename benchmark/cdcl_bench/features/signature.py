"""What a run records of its features, so that it can refuse others later.

The origin says how a store was made. Users' own files have none, so a sample of the arrays is recorded too. An id
whose array has changed means that the features were overwritten; an id that the run never saw is a new video.
"""

import logging
from functools import cache

import msgspec
import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.keys import sentence_stamp
from cdcl_bench.features.origin import POOLER, Origin
from cdcl_bench.features.packing import FeatureSource, open_features
from cdcl_bench.features.store import Store

log = logging.getLogger(__name__)
SAMPLE_SIZE = 512  # finds a change to 1% of the arrays 99 times in 100
SKETCH_ROWS, SKETCH_WIDTH = 4, 8
# Extracting again on another machine or in half precision moves an array a little. It may move by this fraction
# of the usual distance from the mean array, plus that fraction of its own length.
SPREAD_TOLERANCE, ROUNDING_TOLERANCE = 0.2, 0.03


class Sample(msgspec.Struct):
    keys: list[str]
    sentences: list[str]  # the stamp of each key's sentence; empty for videos
    sketches: bytes  # (keys, SKETCH_WIDTH) float32


class Signature(msgspec.Struct):
    path: str | list[str]
    width: int
    fingerprint: str
    origin: Origin
    sample: Sample | None = None  # runs of format 1 have none

    @classmethod
    def of(cls, store: Store, queries: Queries | None = None) -> Signature:
        """For query features, pass the queries that they belong to."""
        sentences = _sentence_stamps(queries)
        if queries is not None:
            store = store.matched(queries)
        keys = sorted(key for key in sentences or store.entries if key in store.entries)
        keys = [keys[i] for i in np.linspace(0, len(keys) - 1, min(len(keys), SAMPLE_SIZE), dtype=int)]
        stamps = [sentences[key] for key in keys] if sentences else []
        sample = Sample(keys, stamps, _sketches(store, keys).tobytes())
        return cls(store.source, store.width, store.fingerprint, store.origin, sample)

    def open(self, source: FeatureSource | None = None, queries: Queries | None = None) -> Store:
        """Open these features, or else the recorded ones, and refuse them unless they were made in the same way."""
        store = open_features(source or self.path, read_pooler=self.origin.pipeline == POOLER)
        self._check_origin(store)
        if queries is not None:
            store = store.for_queries(queries)
        if self.sample is not None:
            self._check_sample(self.sample, store, _sentence_stamps(queries))
        elif store.source == self.path and store.fingerprint != self.fingerprint and not self.origin.encoder:
            raise InputError(
                f"{store.name}: has changed since the model was trained on it. Restore it, or train again. "
                "Features of new videos can be passed from another place."
            )
        return store

    def _check_origin(self, store: Store) -> None:
        if store.width != self.width:
            raise InputError(
                f"{store.name}: has features of width {store.width}, but the model takes width {self.width}."
            )
        if differences := store.origin.differences(self.origin):
            raise InputError(
                f"{store.name}: was not made as the model's features were: {'; '.join(differences)}. "
                "Extract them in the same way, or train on these."
            )
        precisions = (store.origin.precision, self.origin.precision)
        if all(precisions) and precisions[0] != precisions[1]:
            log.warning("%s was extracted in %s, and the model's features in %s.", store.name, *precisions)

    def _check_sample(self, sample: Sample, store: Store, sentences: dict[str, str]) -> None:
        rows = [row for row, key in enumerate(sample.keys) if key in store.entries]
        if not rows:
            return
        keys = np.array(sample.keys)[rows]
        recorded = np.frombuffer(sample.sketches, "<f4").reshape(-1, SKETCH_WIDTH)
        spread = np.linalg.norm(recorded - recorded.mean(axis=0), axis=1).mean()
        length = np.linalg.norm(recorded[rows], axis=1)
        distance = np.linalg.norm(_sketches(store, keys.tolist()) - recorded[rows], axis=1)
        changed = distance > SPREAD_TOLERANCE * spread + ROUNDING_TOLERANCE * length

        if sample.sentences:  # an id may rightly have other features, if it now has another sentence
            then = np.array(sample.sentences)[rows]
            now = np.array(
                [store.entries[key].stamp if store.knows_sentences else sentences.get(key, "") for key in keys]
            )
            unasked = now == ""
            changed &= (now == then) | (unasked & (store.source == self.path))
            stale = (now != then) & ~unasked & (distance <= 1e-5 * length)
            if stale.any() and not store.knows_sentences:
                raise InputError(
                    f"{store.name}: holds the features that the model was trained with, but these ids now name other "
                    f"sentences: {some(keys[stale])}. Extract features for the present labels."
                )
        if changed.any():
            raise InputError(
                f"{store.name}: is not what the model was trained on: {changed.sum()} of {len(keys)} sampled ids have "
                f"other features now: {some(keys[changed])}. Pass the original features, or train on these. "
                "New videos need ids of their own."
            )


def _sentence_stamps(queries: Queries | None) -> dict[str, str]:
    if queries is None:
        return {}
    return {key: sentence_stamp(text) if text else "" for key, text in zip(queries.ids, queries.texts, strict=True)}


def _sketches(store: Store, keys: list[str]) -> Floats:
    """A few numbers for each array: a random projection, which keeps distances, of some evenly spaced rows."""
    sketches = np.zeros((len(keys), SKETCH_WIDTH), "<f4")
    for row, key in enumerate(keys):
        array = store[key]
        spaced = array[np.linspace(0, len(array) - 1, SKETCH_ROWS, dtype=int)]
        sketches[row] = spaced.ravel() @ _projection(spaced.size)
    return sketches


@cache
def _projection(size: int) -> Floats:
    """NumPy promises that RandomState, unlike its newer generators, draws the same numbers in every release."""
    return np.random.RandomState(0).standard_normal((size, SKETCH_WIDTH))
