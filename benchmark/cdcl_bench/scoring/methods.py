"""A method: its results on the same queries, one for each seed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.scoring.result import Result
from cdcl_bench.statistics.intervals import scale_of
from cdcl_bench.statistics.resampling import video_sums
from cdcl_bench.statistics.significance import Evidence


def check_comparable(results: list[Result], what: str, corpus: bool = True) -> None:
    if len({result.queries.digest for result in results}) > 1:
        sources = " and ".join(dict.fromkeys(result.queries.source for result in results))
        raise InputError(f"{what} answer different queries: {sources}.")
    if corpus and len({result.gallery for result in results if list(result.values) != ["VMR"]}) > 1:
        galleries = " and ".join(dict.fromkeys(f"{r.gallery.name} ({r.gallery.videos:,})" for r in results))
        raise InputError(f"{what} searched different galleries, so only their VMR can be compared: {galleries}.")


@dataclass(frozen=True)
class Method:
    name: str
    results: list[Result]

    def __post_init__(self) -> None:
        check_comparable(self.results, f"The seeds of {self.name}")
        if len({tuple(result.values) for result in self.results}) > 1:
            raise InputError(f"The seeds of {self.name} answer different tasks.")

    @cached_property
    def pooled(self) -> Result:
        """Each query's values, averaged over the seeds. A median of those is no mean of medians, so MdR is not here."""
        first = self.results[0]
        values = {
            task: {
                metric: np.mean([result.values[task][metric] for result in self.results], axis=0)
                for metric in columns
                if metric != "MdR" and all(metric in result.values[task] for result in self.results)
            }
            for task, columns in first.values.items()
        }
        return replace(first, values=values)

    def figures(self, group: str, task: str, metric: str) -> list[float]:
        """Each seed's figure; empty unless all have one."""
        found = [result.groups[group].get(task, {}).get(metric) for result in self.results]
        return [figure for figure in found if figure is not None] if None not in found else []

    def evidence(self, group: str, task: str, metric: str) -> Evidence:
        column = self.pooled.values[task][metric]
        rows = self.pooled.members[group] & ~np.isnan(column)
        video = np.unique(self.pooled.queries.video_rank[rows], return_inverse=True)[1]
        sums = video_sums(video, scale_of(metric) * column[rows, None])[:, 0]
        return Evidence(sums.round(6).tolist(), np.bincount(video).tolist(), self.figures(group, task, metric))


def spread(figures: list[float]) -> float | None:
    """The sample standard deviation over seeds."""
    return float(np.std(figures, ddof=1)) if len(figures) > 1 else None
