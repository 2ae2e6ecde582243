"""A synthetic corpus whose moments are biased as TVR's are: short, and often at the very start."""

from dataclasses import replace
from itertools import cycle, product

import numpy as np

from cdcl_bench.datasets.queries import Queries, Query

PEOPLE = ["chef", "nurse", "pilot", "child", "farmer", "dancer", "teacher", "sailor"]
ACTIONS = ["opens", "drops", "paints", "carries", "hides", "cleans", "throws", "finds"]
THINGS = ["box", "lamp", "book", "chair", "bottle", "basket", "mirror", "ladder"]
ROOMS = ["kitchen", "garden", "attic", "cellar", "hall", "garage", "shed", "office"]
HOURS = ["dawn", "breakfast", "noon", "lunch", "teatime", "dusk", "supper", "midnight"]


def synthetic_queries(videos: int, seed: int = 0, per_video: int = 5) -> Queries:
    rng = np.random.default_rng(seed)
    count = videos * per_video
    duration = np.repeat(rng.choice([60.0, 90.0], videos) + rng.uniform(-4, 4, videos), per_video).round(2)
    length = np.clip(rng.lognormal(1.75, 0.85, count), 1, duration)
    place = rng.choice(3, count, p=[0.15, 0.80, 0.05])  # at the start, in between, at the end
    start = np.choose(place, [0.0, rng.beta(0.9, 1.15, count), 1.0]) * (duration - length)
    spans = np.minimum(np.stack([start, start + length], axis=1).round(2), duration[:, None]).tolist()
    words = zip(*(rng.choice(choices, count) for choices in (PEOPLE, ACTIONS, THINGS)), strict=True)
    types = rng.choice(["v", "t", "vt"], count, p=[0.74, 0.09, 0.17]).tolist()
    rows = [
        Query(
            str(i),
            f"The {person} {action} the {thing}.",
            f"synthetic_{i // per_video:06d}",
            float(duration[i]),
            (tuple(spans[i]),),
            types[i],
        )
        for i, (person, action, thing) in enumerate(words)
    ]
    return Queries(rows, "tvr", "a synthetic corpus")


def with_strong_prior(queries: Queries, seed: int = 0) -> Queries:
    """With half-minute videos like Charades-STA's, whose moments very often open them.

    Sentences get an ending that tells equal ones apart, so that a search among videos has one right answer.
    """
    rng, count = np.random.default_rng(seed), len(queries)
    duration = rng.uniform(26, 38, len(queries.videos)).round(2)[queries.video]
    length = np.clip(rng.lognormal(1.95, 0.3, count), 3, 15)
    at_start = rng.random(count) < 0.45
    start = np.where(at_start, 0, rng.beta(1, 1.5, count)) * (duration - length)
    windows = np.minimum(np.stack([start, start + length], axis=1).round(2), duration[:, None])
    endings = [f" in the {room} at {hour}." for room, hour in product(ROOMS, HOURS)]
    unused = {text: cycle(rng.permutation(endings).tolist()) for text in dict.fromkeys(queries.texts)}
    texts = [text.removesuffix(".") + next(unused[text]) for text in queries.texts]
    columns = replace(queries.columns, texts=texts, duration=duration, windows=windows)
    return Queries(columns, queries.protocol, queries.source)
