"""A synthetic corpus whose moments are biased as TVR's are: short, and often at the very start."""

import numpy as np

from cdcl_bench.datasets.queries import Queries, Query

PEOPLE = ["chef", "nurse", "pilot", "child", "farmer", "dancer", "teacher", "sailor"]
ACTIONS = ["opens", "drops", "paints", "carries", "hides", "cleans", "throws", "finds"]
THINGS = ["box", "lamp", "book", "chair", "bottle", "basket", "mirror", "ladder"]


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
