"""A method: its results on the same queries, one for each seed."""

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cdcl_bench.errors import InputError, some
from cdcl_bench.predictions.matrix import Similarities
from cdcl_bench.predictions.ranking import concatenated
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.result import Result
from cdcl_bench.statistics.resampling import Estimate, video_sums
from cdcl_bench.statistics.significance import Evidence
from cdcl_bench.tasks import TASKS

COMPARED_DEPTH = 10  # files that agree so far down every list are one run


def check_comparable(results: list[Result], what: str, corpus: bool = True) -> None:
    """With `corpus`, tasks that search a gallery are compared too."""
    if len({result.queries.digest for result in results}) > 1:
        sources = " and ".join(dict.fromkeys(result.queries.source for result in results))
        raise InputError(f"{what} answer different queries: {sources}.")
    galleries = {result.gallery for result in results if any(TASKS[task].searches_gallery for task in result.values)}
    if corpus and len(galleries) > 1:
        names = " and ".join(sorted(f"{gallery.name} ({gallery.videos:,})" for gallery in galleries))
        raise InputError(f"{what} searched different galleries, so only their VMR can be compared: {names}.")


def check_distinct(results: list[Result], name: str) -> None:
    """Copies of one run would claim that training has no noise."""
    if len(results) < 2:
        return
    source_of: dict[bytes, str] = {}
    for result in results:
        content, source = _content_digest(result.predictions), result.predictions.source
        if content in source_of:
            raise InputError(
                f"{name}: {source_of[content]} and {source} have equal content, so they are the same run and not two "
                "seeds. Give a method that has no randomness as one file."
            )
        source_of[content] = source


def _content_digest(given: AnyPredictions) -> bytes:
    """Of what is ranked first, whatever the layout, the order of the queries and the precision of the file."""
    if isinstance(given, Similarities):
        videos = given.ids()[1]
        tasks = {task: concatenated(blocks) for task, blocks in given.lists_in_blocks(COMPARED_DEPTH).items()}
        candidates = dict.fromkeys(tasks, videos)
    else:
        tasks, candidates = given.tasks, {task: given.candidates(task) for task in given.tasks}
    digest = hashlib.sha256()
    ranking_tasks = [task for task in tasks if TASKS[task].ranks in ("moments", "videos")]
    for task in sorted(ranking_tasks or tasks):
        ranking = tasks[task].first(COMPARED_DEPTH if ranking_tasks else None)
        order = np.argsort(ranking.query_ids)
        ranking = ranking.of_queries(order, ranking.query_ids)
        name_hashes = np.array([hash(name) for name in candidates[task]], np.int64)
        columns = [ranking.lengths, name_hashes[ranking.video], *(times.astype(np.float32) for times in ranking.times)]
        if TASKS[task].ranks == "clips" and ranking.score is not None:
            columns.append(ranking.score.astype(np.float32))
        for column in columns:
            digest.update(column.tobytes())
    return digest.digest()


@dataclass(frozen=True)
class Method:
    name: str
    results: list[Result]

    def __post_init__(self) -> None:
        check_comparable(self.results, f"The seeds of {self.name}")
        if len({frozenset(result.values) for result in self.results}) > 1:
            raise InputError(f"The seeds of {self.name} answer different tasks.")
        check_distinct(self.results, self.name)

    @cached_property
    def pooled(self) -> Result:
        """Each query's values, averaged over the seeds. A median of those is no mean of medians, and is left out."""
        first = self.results[0]
        values = {
            task: {
                metric: np.mean([result.values[task][metric] for result in self.results], axis=0)
                for metric in columns
                if first.measures[task][metric].is_mean and all(metric in each.values[task] for each in self.results)
            }
            for task, columns in first.values.items()
        }
        longest = {task: max(result.longest_lists[task] for result in self.results) for task in values}
        return replace(first, values=values, longest_lists=longest)

    def figures(self, group: str, task: str, metric: str) -> list[float]:
        """Each seed's figure; empty unless all have one."""
        by_seed = [result.groups[group].get(task, {}) for result in self.results]
        return [figures[metric] for figures in by_seed] if all(metric in figures for figures in by_seed) else []

    def interval(self, group: str, task: str, metric: str) -> Estimate:
        """The mean over seeds with its 95% interval over videos. For a median, the seeds' intervals are averaged."""
        results = [self.pooled] if self.results[0].measures[task][metric].is_mean else self.results
        return Estimate(*np.mean([each.intervals[group][task][metric] for each in results], axis=0).tolist())

    def evidence(self, group: str, task: str, metric: str) -> Evidence:
        column = self.pooled.measures[task][metric].scale * self.pooled.values[task][metric]
        rows = self.pooled.members[group] & ~np.isnan(column)
        video = np.unique(self.pooled.queries.video_rank[rows], return_inverse=True)[1]
        sums = video_sums(video, column[rows, None])[:, 0]
        return Evidence(sums.round(6).tolist(), np.bincount(video).tolist(), self.figures(group, task, metric))


def named_metrics(names: Sequence[str], available: Collection[str], lacking: str) -> list[tuple[str, str]]:
    """The task and the metric of each name such as "VMR R1@0.5". The task may be left out where only one has it."""
    chosen = []
    for name in names:
        fitting = [each for each in available if name in (each, each.partition(" ")[2])]
        if len(fitting) > 1:
            raise InputError(f"{name} could be {' or '.join(fitting)}. Name its task.")
        if not fitting:
            raise InputError(f"{lacking} {name}. They have: {some(available, 20) or 'nothing'}.")
        task, _, metric = fitting[0].partition(" ")
        chosen.append((task, metric))
    return list(dict.fromkeys(chosen))


def spread(figures: list[float]) -> float | None:
    """The sample standard deviation over seeds."""
    return float(np.std(figures, ddof=1)) if len(figures) > 1 else None
