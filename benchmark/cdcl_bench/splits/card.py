"""What a split shifts: the size, moment length, position and query types of each subset."""

from collections import Counter

import numpy as np

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.splits.assignment import SUBSETS
from cdcl_bench.splits.split import Split

Card = dict[str, dict[str, float]]


def card(split: Split, labels: Queries | None = None) -> Card:
    """Figures by subset. Without labels, given or built, only the counts are known."""
    figures: Card = {name: {"videos": n.videos, "queries": n.queries} for name, n in split.manifest.subsets.items()}
    if labels is None and not split.built:
        return figures
    subsets = {name: split.queries(name, labels) for name in SUBSETS if split.size(name)}
    types = sorted({query.type for queries in subsets.values() for query in queries} - {""})
    first, reference = next(iter(subsets.items()))
    for name, queries in subsets.items():
        if queries.timed and reference.timed and len(queries.moments[0]) and len(reference.moments[0]):
            (points, query), (first_length, first_centre) = queries.moments, length_and_centre(reference.moments[0])
            length, centre = length_and_centre(points)
            seconds = length * queries.duration[query]
            figures[name] |= {
                "mean length (s)": float(seconds.mean()),
                "median length (s)": float(np.median(seconds)),
                "mean length (% of video)": 100 * float(length.mean()),
                "mean centre (% of video)": 100 * float(centre.mean()),
                "centre in first fifth (%)": 100 * float(np.mean(centre < 0.2)),
                "starts at zero (%)": 100 * float(np.mean(points[:, 0] == 0)),
                f"KS to {first}, length": ks_distance(length, first_length),
                f"KS to {first}, centre": ks_distance(centre, first_centre),
            }
        counts = Counter(query.type for query in queries)
        figures[name] |= {f"type {kind} (%)": 100 * counts[kind] / len(queries) for kind in types}
    return figures


def length_and_centre(points: Floats) -> tuple[Floats, Floats]:
    return points[:, 1] - points[:, 0], points.mean(axis=1)


def ks_distance(a: Floats, b: Floats) -> float:
    """The largest gap between two empirical distribution functions. Importing SciPy's would double the run time."""
    a, b = np.sort(a), np.sort(b)
    both = np.concatenate([a, b])
    return float(np.abs(np.searchsorted(a, both, "right") / len(a) - np.searchsorted(b, both, "right") / len(b)).max())
