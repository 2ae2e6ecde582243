"""One method's figures on a probe."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcl_bench.arrays import Bools
from cdcl_bench.probes.edits import PLACES
from cdcl_bench.probes.probe import Probe
from cdcl_bench.probes.verdict import Findings, Verdict
from cdcl_bench.scoring.result import Result
from cdcl_bench.statistics.intervals import estimates
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.tasks import VMR

if TYPE_CHECKING:
    import pandas as pd

Estimates = dict[str, Estimate]  # by metric


@dataclass(frozen=True, repr=False)
class ProbeResult:
    """`scored` has the VMR values of each query of the probe, averaged over the method's seeds.

    `metric` is the one that the verdict rests on. `findings` is None if the probe moves no moment.
    """

    name: str
    probe: Probe
    scored: Result
    metric: str
    findings: Findings | None
    seeds: int

    def __repr__(self) -> str:
        return f"<{self.name}: {self.verdict}>"

    @property
    def verdict(self) -> Verdict:
        return self.findings.verdict if self.findings else "cannot tell"

    @cached_property
    def anywhere_intervals(self) -> Estimates:
        return self._estimates(self.probe.rows_of("move"))

    @cached_property
    def place_intervals(self) -> dict[float, Estimates]:
        places = PLACES if self.findings else ()
        return {place: self._estimates(self.probe.rows_of("move", place=place)) for place in places}

    @cached_property
    def pad_intervals(self) -> dict[float, Estimates]:
        """By the seconds of footage that were put before the video."""
        lengths = sorted({trial.pad_seconds for trial in self.probe.trials if trial.pad_seconds})
        return {seconds: self._estimates(self.probe.rows_of("pad", pad_seconds=seconds)) for seconds in lengths}

    @cached_property
    def swap_intervals(self) -> Estimates:
        return self._estimates(self.probe.rows_of("swap"))

    @property
    def anywhere(self) -> dict[str, float]:
        """Each metric's mean over the five places, in per cent."""
        return _figures(self.anywhere_intervals)

    @property
    def by_place(self) -> dict[float, dict[str, float]]:
        return {place: _figures(found) for place, found in self.place_intervals.items()}

    def _estimates(self, rows: Bools) -> Estimates:
        if not rows.any():
            return {}
        scored = self.scored
        return estimates(scored.values, scored.measures, self.probe.source_video, rows, scored.seed)[VMR.name]

    def per_query(self) -> "pd.DataFrame":
        """One row for each query of the probe, with a column for each metric; fractions run from 0 to 1."""
        import pandas as pd

        trials = self.probe.trials
        described = {
            "query_id": self.probe.queries.ids,
            "source_id": self.probe.source_ids,
            "kind": [trial.kind for trial in trials],
            "place": np.array([trial.place for trial in trials], float),
            "pad_seconds": np.array([trial.pad_seconds for trial in trials], float),
        }
        return pd.DataFrame({**described, **self.scored.values[VMR.name]})

    def to_dict(self) -> dict[str, Any]:
        """What `probe score --format json` prints for one run."""
        manifest = self.probe.manifest
        return {
            "name": self.name,
            "verdict": self.verdict,
            "metric": self.metric,
            "anywhere": self.anywhere,
            "by_place": {f"{place:g}": figures for place, figures in self.by_place.items()},
            **(_described(self.findings) if self.findings else {}),
            "pad": {f"{seconds:g}": _figures(found) for seconds, found in self.pad_intervals.items()},
            "swap": _figures(self.swap_intervals),
            "intervals": {
                "anywhere": _plain(self.anywhere_intervals),
                "by_place": {f"{place:g}": _plain(found) for place, found in self.place_intervals.items()},
                "pad": {f"{seconds:g}": _plain(found) for seconds, found in self.pad_intervals.items()},
                "swap": _plain(self.swap_intervals),
            },
            "seeds": self.seeds,
            "queries": manifest.sampled_queries,
            "left_out": len(manifest.left_out),
            "probe_digest": manifest.digest,
        }


def _figures(found: Estimates) -> dict[str, float]:
    return {metric: estimate.value for metric, estimate in found.items()}


def _plain(found: Estimates) -> dict[str, dict[str, float]]:
    return {metric: estimate._asdict() for metric, estimate in found.items()}


def _described(findings: Findings) -> dict[str, Any]:
    return {
        "contrasts": {
            each.design.name: {**each.estimate._asdict(), "neutral": list(each.neutral), "corrected_p": each.p}
            for each in findings.contrasts
        },
        "strays": findings.strays.estimate._asdict(),
        "margin": findings.margin,
        "blind": findings.blind,
        "doubt": findings.doubt if findings.verdict == "cannot tell" else None,
        "queries_needed": findings.queries_needed,
    }
