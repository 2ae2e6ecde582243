"""The figures of a paper's table: methods as rows, and metrics under each subset of each split as columns."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.datasets.reading import Annotations, labels_or_durations
from cdcl_bench.files.content import PathLike
from cdcl_bench.scoring.comparison import Cell, paired_tests
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.scoring.methods import Method, check_comparable, named_metrics, spread
from cdcl_bench.scoring.result import Result
from cdcl_bench.scoring.rules import ScoringOptions
from cdcl_bench.scoring.runs import Runs, parse_runs
from cdcl_bench.scoring.targets import Splits
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.statistics.significance import holm
from cdcl_bench.tasks import IOUS, TASKS

if TYPE_CHECKING:
    import pandas as pd


class Column(NamedTuple):
    split: str
    subset: str
    task: str
    metric: str


class Figure(NamedTuple):
    mean: float
    spread: float | None  # the standard deviation over seeds
    seeds: int
    is_best: bool = False  # in its column, as far as two decimals show
    p: float | None = None  # against the first method in its column, after Holm's correction over the whole table


class Row(NamedTuple):
    method: str
    is_blind: bool
    figures: dict[Column, Figure]


@dataclass(frozen=True)
class ResultsTable:
    columns: list[Column]
    rows: list[Row]

    def table(self) -> "pd.DataFrame":
        """The means over seeds."""
        import pandas as pd

        means = [[row.figures[key].mean if key in row.figures else np.nan for key in self.columns] for row in self.rows]
        header = pd.MultiIndex.from_tuples(self.columns, names=Column._fields)
        return pd.DataFrame(means, [row.method for row in self.rows], header)

    def _repr_html_(self) -> str:
        return self.table().to_html(float_format="{:.2f}".format, na_rep="-")


def tabulate(
    runs: Runs,
    *,
    metrics: Sequence[str] = (),
    blind: bool = True,
    split: Splits = None,
    subset: str | None = None,
    annotations: Annotations = (),
    splits_dir: PathLike = DEFAULT_DIR,
    seed: int = 0,
    **options: Unpack[ScoringOptions],
) -> ResultsTable:
    """Score each method's files, which may answer several splits. Files of one method on one split are its seeds."""
    labels, named = labels_or_durations(annotations) or (), parse_runs(runs)
    results: dict[str, dict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))  # by labels, then method
    for name, files in named:
        for each in files:
            result = score(each, split=split, subset=subset, annotations=labels, splits_dir=splits_dir, **options)
            has_own_labels = not (result.split or isinstance(labels, Queries))  # as a video LLM's log has
            results[result.queries.digest if has_own_labels else result.queries.source][name].append(result)
    blocks = [[Method(name, seeds) for name, seeds in by_method.items()] for by_method in results.values()]
    chosen = _chosen_metrics([method for block in blocks for method in block], metrics)

    columns: list[Column] = []
    figures: dict[tuple[bool, str], dict[Column, Figure]] = {(True, name): {} for name, _ in named}  # by sight and name
    tests: dict[tuple[str, Column], float] = {}
    for methods in blocks:
        searches = any(TASKS[task].searches_gallery for task, _ in chosen)
        check_comparable([method.pooled for method in methods], "The methods", searches)
        cells = _cells(methods, chosen)
        columns += cells
        for method in methods:
            figures[True, method.name] |= _figures(method, cells)
        for name, result in methods[0].pooled.blind.items() if blind else ():
            figures.setdefault((False, name), {}).update(_figures(Method(name, [result]), cells))
        for column, cell in cells.items():
            tests |= {(test.method, column): test.p for test in paired_tests(methods, [cell], False, seed)}

    for (name, column), p in zip(tests, holm(np.array(list(tests.values()))).tolist(), strict=True):
        figures[True, name][column] = figures[True, name][column]._replace(p=p)
    rows = [Row(name, not sees, own) for (sees, name), own in figures.items() if own]
    rows.sort(key=lambda row: not row.is_blind)
    for column in columns:
        _mark_best(rows, column, TASKS[column.task].measures(options.get("ious", IOUS))[column.metric].higher_is_better)
    return ResultsTable(columns, rows)


def _chosen_metrics(methods: list[Method], metrics: Sequence[str]) -> list[tuple[str, str]]:
    """By default, the usual columns of a single task, or the headline of each of several."""
    results = [result for method in methods for result in method.results]
    if metrics:
        available = [f"{task} {name}" for each in results for task in each.values for name in each.values[task]]
        return named_metrics(metrics, dict.fromkeys(available), "No method has")
    is_single_task = len({task for result in results for task in result.values}) == 1
    chosen = []
    for result in results:
        for task in result.values:
            further = TASKS[task].columns if is_single_task else TASKS[task].added_measures
            chosen += [(task, name) for name in (result.headline(task), *further) if name in result.shown(task)]
    return list(dict.fromkeys(chosen))


def _cells(methods: list[Method], chosen: list[tuple[str, str]]) -> dict[Column, Cell]:
    """The columns of one split, each with the figure that it shows."""
    first = methods[0].pooled
    split = str(first.split or first.queries.source)
    subsets = {name: name for name in first.subsets} or {"all": first.subset or "all"}
    return {
        Column(split, shown_name, task, metric): Cell(group, task, metric)
        for group, shown_name in subsets.items()
        for task, metric in chosen
        if any(method.figures(group, task, metric) for method in methods)
    }


def _figures(method: Method, cells: dict[Column, Cell]) -> dict[Column, Figure]:
    by_seed = {column: method.figures(*cell) for column, cell in cells.items()}
    return {column: Figure(fmean(seeds), spread(seeds), len(seeds)) for column, seeds in by_seed.items() if seeds}


def _mark_best(rows: list[Row], column: Column, higher_is_better: bool) -> None:
    filled = [row for row in rows if column in row.figures]
    shown = [round(row.figures[column].mean, 2) for row in filled]
    best = max(shown) if higher_is_better else min(shown)
    for row, figure in zip(filled, shown, strict=True):
        row.figures[column] = row.figures[column]._replace(is_best=figure == best)
