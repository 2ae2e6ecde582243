"""The probe's verdict on simulated models whose answer is known.

    python -m tests.probe_simulations [SEEDS [CORPUS]...]

The three named corpora are synthetic, and each seed draws a new one, a new sample and new answers. A CORPUS may also
be a built split, whose labels are then all used, with clips of a second.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

import cdcl_bench
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.presentation.tables import Table
from cdcl_bench.probes.planning import plan_probe
from cdcl_bench.probes.probe import Parameters
from cdcl_bench.probes.scoring import compare_probes, score_probe


def corpus_of(rng, videos, seconds, lengths, at_edges):
    """Three queries a video. `lengths` are the parameters of a beta distribution of the moments' relative lengths."""
    queries = synthetic_queries(videos, per_video=3)
    duration = np.repeat(rng.uniform(0.8, 1.2, videos) * seconds, 3).round(2)
    length = np.clip(rng.beta(*lengths, len(queries)), 0.03, 1) * duration
    where = rng.choice(3, len(queries), p=[*at_edges, 1 - sum(at_edges)])
    start = np.choose(where, [0.0, 1.0, rng.random(len(queries))]) * (duration - length)
    windows = np.minimum(np.stack([start, start + length], axis=1).round(1), duration[:, None])
    return Queries(replace(queries.columns, duration=duration, windows=windows), "plain", "a synthetic corpus")


# A name, then a function from a generator and a number of videos to labels, and the clip length.
CORPORA = {
    "medium": (lambda rng, videos: corpus_of(rng, videos, 30, (7, 19), (0.4, 0.15)), 1.0),  # lengths as Charades-STA's
    "short": (lambda rng, videos: synthetic_queries(videos, int(rng.integers(2**31)), 3), 1.5),  # as TVR's
    "long": (lambda rng, videos: corpus_of(rng, videos, 120, (1.1, 2.2), (0.3, 0.25)), 2.0),  # as ActivityNet's
}


class Simulation:
    """A probe, and models that answer it with (queries, 2) spans."""

    def __init__(self, seed, corpus="medium", queries=1000):
        self.rng = np.random.default_rng(seed)
        if corpus in CORPORA:
            draw, clip_seconds = CORPORA[corpus]
            self.labels = draw(self.rng, queries // 2)
        else:
            self.labels, clip_seconds = cdcl_bench.load_split(corpus).queries("all"), 1.0
        self.probe = plan_probe(self.labels, Parameters(clip_seconds=clip_seconds, at_most=queries, seed=seed)).probe
        self.truth, self.duration = self.probe.queries.windows, self.probe.queries.duration[:, None]
        self.length, self.count = np.diff(self.truth), len(self.truth)

    def perfect(self):
        return self.truth

    def uniform(self):
        """A training length, placed at random."""
        length = np.diff(self.drawn())
        return self.rng.random((self.count, 1)) * (self.duration - length) + length * [0, 1]

    def noisy(self, late=0.0):
        """The truth with noise on each boundary, cut to the video. Some videos are harder than others."""
        hardness = self.rng.uniform(0.1, 0.7, self.probe.source_video.max() + 1)[self.probe.source_video, None]
        noise = hardness * self.rng.normal(size=(self.count, 2)) + [0, late]
        return np.clip(np.sort(self.truth + self.length * noise), 0, self.duration)

    def offset(self, start, end, noise=0.3):
        """Follows the content exactly, with the same error at every place. The errors are in lengths of the moment."""
        error = np.empty((self.count, 2))
        error[self.probe.moved] = noise * self.rng.normal(size=(len(self.probe.moved), 1, 2)) + [start, end]
        return np.clip(np.sort(self.truth + self.length * error), 0, self.duration)

    def distracted(self):
        """Finds the moment for half of the queries, and answers the others at random."""
        return self.mixed(self.uniform(), self.truth, 0.5)

    def prior(self):
        """The blind baseline of that name: the most common of five training moments."""
        blind = cdcl_bench.blind_predictions("prior", self.probe.queries, self.labels, seed=self.rng.integers(2**31))
        return np.stack(blind.tasks["VMR"].first(1).times, axis=1)

    def drawn(self):
        """A training moment drawn at random."""
        moments = self.labels.main_moments
        return moments[self.rng.integers(len(moments), size=self.count)] * self.duration

    def usual(self):
        """The prior's likeliest answer: the start of the video, for the median length."""
        return self.duration * [0, np.median(np.diff(self.labels.main_moments))]

    def edges(self):
        """The start or the end of the video, for the true length."""
        return (self.duration - self.length) * self.rng.integers(2, size=(self.count, 1)) + self.length * [0, 1]

    def middle(self):
        return (self.duration - self.length) / 2 + self.length * [0, 1]

    def mixed(self, usually, sometimes, fraction=0.2):
        """Some source queries get the second answer, at all five places."""
        chosen = np.zeros((self.count, 1), bool)
        chosen[self.probe.moved[self.rng.random(len(self.probe.moved)) < fraction]] = True
        return np.where(chosen, sometimes, usually)

    def predictions(self, spans):
        return cdcl_bench.predictions_from_arrays(self.probe.queries.ids, spans)

    def result(self, spans):
        return score_probe(self.probe, self.predictions(spans), ious=[0.5], units="seconds")


INNOCENT = {
    "perfect": Simulation.perfect,
    "uniformly random": Simulation.uniform,
    "noisy": Simulation.noisy,
    "noisy, ends late": lambda each: each.noisy(late=0.4),
    "follows the content, lags behind it": lambda each: each.offset(0.3, 0.3),
    "follows the content, starts far too early": lambda each: each.offset(-0.8, 0),
    "half right, half random": Simulation.distracted,
}
LEANING = {
    "perfect, a fifth from the prior baseline": lambda each: each.mixed(each.perfect(), each.prior()),
    "noisy, a fifth from the prior baseline": lambda each: each.mixed(each.noisy(), each.prior()),
    "noisy, a fifth the usual span": lambda each: each.mixed(each.noisy(), each.usual()),
    "noisy, a fifth a random training moment": lambda each: each.mixed(each.noisy(), each.drawn()),
    "noisy, a fifth in the middle": lambda each: each.mixed(each.noisy(), each.middle()),
    "noisy, a fifth from the start to the moment's end": lambda each: each.mixed(each.noisy(), each.truth * [0, 1]),
    "both edges": Simulation.edges,
    "noisy, a fifth at both edges": lambda each: each.mixed(each.noisy(), each.edges()),
    "half right, a fifth at both edges": lambda each: each.mixed(each.distracted(), each.edges()),
}
EQUALS = ("noisy", "noisy, a fifth the usual span", "both edges")


def main(seeds=200, corpora=tuple(CORPORA)):
    models, verdicts = INNOCENT | LEANING, ("leans", "does not lean", "cannot tell")
    for corpus in corpora:
        counts, told_apart = Counter(), Counter()
        for seed in range(seeds):
            simulation = Simulation(seed, corpus)
            for name, model in models.items():
                if name in EQUALS:
                    twins = {twin: [simulation.predictions(model(simulation))] for twin in "ab"}
                    comparison = compare_probes(simulation.probe, twins, ious=[0.5], units="seconds")
                    told_apart[name] += comparison.differences[0].more is not None
                    counts[name, comparison.results[0].verdict] += 1
                else:
                    counts[name, simulation.result(model(simulation)).verdict] += 1
        rows = [[name, *(f"{100 * counts[name, each] / seeds:.1f}" for each in verdicts)] for name in models]
        print(Table(f"Verdicts in per cent of {seeds} seeds: {corpus}", ["model", *verdicts], rows).terminal())
        print("Equal models of which one is said to lean more:", dict(told_apart), f"of {seeds}\n", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]), *filter(None, [sys.argv[2:]]))
