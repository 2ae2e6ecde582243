"""Seeded simulations with queries that are correlated within videos. `python -m tests.simulations` prints them."""

import numpy as np

from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.measures.moments import recall_at
from cdcl_bench.statistics.gaps import gaps
from cdcl_bench.statistics.intervals import estimates
from cdcl_bench.statistics.significance import Evidence, differences

PER_VIDEO = 5


def hits(rng, chances):
    return (rng.random((len(chances), PER_VIDEO)) < chances[:, None]).astype(float)


def chances(rng, videos, mean):
    """Each video's own, so that two of its queries correlate by a third."""
    return rng.beta(2 * mean, 2 * (1 - mean), videos)


def as_recalls(columns):
    return {"VMR": dict.fromkeys(columns, recall_at(1, 0.5))}


def coverage(videos, mean, trials):
    rng, video = np.random.default_rng(videos), np.repeat(np.arange(videos), PER_VIDEO)
    columns = {str(i): hits(rng, chances(rng, videos, mean)).ravel() for i in range(trials)}
    found = estimates({"VMR": columns}, as_recalls(columns), video, np.ones(len(video), bool), 0)["VMR"].values()
    return 100 * np.mean([low <= 100 * mean <= high for _, low, high in found])


def gap_coverage(trials):
    """Of the raw and the length-matched gap, where 109 videos have 40% and 435 have 30%."""
    rng, queries = np.random.default_rng(0), synthetic_queries(544)
    columns = {
        str(i): hits(rng, np.append(chances(rng, 109, 0.4), chances(rng, 435, 0.3))).ravel() for i in range(trials)
    }
    found = gaps({"VMR": columns}, as_recalls(columns), queries, queries.video < 109, 0)["VMR"].values()
    return 100 * np.mean([[low <= 10 <= high for _, low, high in gap] for gap in found], axis=0)


def false_alarms(videos, seeds, training_noise, trials):
    """The per cent of pairs of equal methods that are called different."""
    rng, methods = np.random.default_rng(seeds), []
    for _ in range(trials):
        shared = chances(rng, videos, 0.3)
        for _ in range(2):
            own = (shared + chances(rng, videos, 0.3)) / 2
            runs = np.array([100 * hits(rng, own + rng.normal(0, training_noise)) for _ in range(seeds)])
            methods.append(Evidence(runs.mean(0).sum(1).tolist(), [PER_VIDEO] * videos, runs.mean((1, 2)).tolist()))
    return 100 * np.mean(differences(methods, [(2 * i, 2 * i + 1) for i in range(trials)]).p < 0.05)


if __name__ == "__main__":
    for videos, mean in ((30, 0.3), (109, 0.03), (109, 0.3), (435, 0.03), (435, 0.6)):
        print(f"coverage, {videos} videos, recall {mean:.0%}: {coverage(videos, mean, 4000):.1f}%")
    print("coverage of the raw and the matched gap:", gap_coverage(2000))
    for seeds, noise in ((1, 0), (3, 0), (3, 0.03)):
        print(f"false alarms, {seeds} seeds, training noise {noise}: {false_alarms(435, seeds, noise, 2000):.1f}%")
