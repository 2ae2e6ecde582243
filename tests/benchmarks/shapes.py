"""Random features at TVR's shapes: real durations, 3072-wide video, 768-wide subtitles and queries."""

import math

import numpy as np

from cdcl_baselines.features.store import Entry, Origin
from cdcl_baselines.moment import family
from cdcl_baselines.moment.data import Examples
from cdcl_baselines.moment.model import MomentModel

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


def model_and_batches(name, queries, stores, size, count, **values):
    settings = family.configure(family.MODELS[name] | values, stores)
    examples, rng = Examples(queries, stores, settings), np.random.default_rng(0)
    batches = [examples.batch(rng.choice(len(queries), size, False), slice(None), rng, 0) for _ in range(count)]
    return MomentModel(settings, WIDTHS), batches
