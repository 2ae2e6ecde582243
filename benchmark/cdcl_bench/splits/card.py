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
    types = sorted({kind for queries in subsets.values() for kind in queries.types} - {""})
    first, reference = next(iter(subsets.items()))
    for name, queries in subsets.items():
        if _has_moments(queries) and _has_moments(reference):
            figures[name] |= _moment_figures(queries) | _distances(queries, reference, first)
        counts = Counter(queries.types)
        figures[name] |= {f"type {kind} (%)": 100 * counts[kind] / len(queries) for kind in types}
    return figures


def _has_moments(queries: Queries) -> bool:
    return queries.with_moments().timed and len(queries.moments[0]) > 0


def _moment_figures(queries: Queries) -> dict[str, float]:
    points, query = queries.moments
    length, centre = length_and_centre(points)
    seconds = length * queries.duration[query]
    return {
        "mean length (s)": float(seconds.mean()),
        "median length (s)": float(np.median(seconds)),
        "mean length (% of video)": 100 * float(length.mean()),
        "mean centre (% of video)": 100 * float(centre.mean()),
        "centre in first fifth (%)": 100 * float(np.mean(centre < 0.2)),
        "starts at zero (%)": 100 * float(np.mean(points[:, 0] == 0)),
    }


def _distances(queries: Queries, reference: Queries, reference_name: str) -> dict[str, float]:
    """The Kolmogorov-Smirnov distance between the two sets of moments, in relative length and in centre."""
    from scipy.stats import ks_2samp

    samples = zip(length_and_centre(queries.moments[0]), length_and_centre(reference.moments[0]), strict=True)
    with np.errstate(divide="ignore", invalid="ignore"):  # the p-value, which is not used, needs more than one moment
        length, centre = (float(ks_2samp(own, other, method="asymp").statistic) for own, other in samples)
    return {f"KS to {reference_name}, length": length, f"KS to {reference_name}, centre": centre}


def length_and_centre(points: Floats) -> tuple[Floats, Floats]:
    return points[:, 1] - points[:, 0], points.mean(axis=1)
