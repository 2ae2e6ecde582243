"""Random features at TVR's shapes: real durations, 3072-wide video, 768-wide subtitles and queries."""

import math

import numpy as np

from cdcl_baselines.acceleration.layers import accelerate
from cdcl_baselines.data.clips import moment_lengths
from cdcl_baselines.data.moments import MomentExamples
from cdcl_baselines.models.protocol import Setup
from cdcl_baselines.models.registry import configure
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.store import Entry

WIDTHS = {"queries": 768, "video": 3072, "subtitles": 768}


class RandomStore:
    """Stands in for a store. Each key is a window on one random matrix, so a large corpus takes no memory."""

    name, origin = "random features", Origin()

    def __init__(self, counts, width):
        rng = np.random.default_rng(width + len(counts))
        self.width, self.rows = width, rng.standard_normal((20_000, width), np.float32) / np.float32(math.sqrt(width))
        self.entries = {key: Entry(int(rng.integers(len(self.rows) - count)), count) for key, count in counts.items()}

    def __getitem__(self, key):
        return self.rows[self.entries[key].first :][: self.entries[key].count]

    def sentence(self, key):
        return self[key][0]

    def require(self, keys, what):
        assert self.entries.keys() >= set(keys), what


def random_stores(queries, durations, widths=WIDTHS):
    clips = {video: math.ceil(seconds / 1.5) for video, seconds in durations.items()}
    tokens = {query.id: min(30, round(1.2 * len(query.text.split()))) for query in queries}
    return {role: RandomStore(tokens if role == "queries" else clips, width) for role, width in widths.items()}


def built(name, widths=WIDTHS, lengths=(1, 3, 2, 1), **values):
    """A moment model for features of these widths. Streams of the queries' width count as being in their space."""
    architecture, settings = configure(name, (), {"clip_seconds": 1.5} | values)
    streams = {role: width for role, width in widths.items() if role != "queries"}
    shared = {role: slice(None) for role, width in streams.items() if width == widths["queries"]}
    return accelerate(architecture.build(settings, Setup(widths["queries"], streams, shared, lengths)))


def model_and_batches(name, queries, stores, size, count, **values):
    lengths = moment_lengths(queries, built(name, **values).settings)
    model, rng = built(name, lengths=lengths, **values), np.random.default_rng(0)
    examples = MomentExamples(queries, stores["queries"], stores, model.settings)
    return model, [examples.batch(rng.choice(len(queries), size, False), slice(None), rng, 0) for _ in range(count)]
