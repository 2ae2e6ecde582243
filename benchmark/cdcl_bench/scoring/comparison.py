"""Compare methods that each have one or more seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple, Unpack

import numpy as np

from cdcl_bench.datasets.reading import Annotations, labels_or_durations
from cdcl_bench.errors import InputError, repeats
from cdcl_bench.files.content import PathLike
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.scoring.methods import Method, check_comparable, named_metrics, spread
from cdcl_bench.scoring.rules import ScoringOptions
from cdcl_bench.scoring.runs import Runs, parse_runs
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.statistics.significance import differences, gap_differences, holm
from cdcl_bench.tasks import TASKS

if TYPE_CHECKING:
    import pandas as pd

GAP = "gap"  # stands for a subset: test-IID minus test-OOD


class Cell(NamedTuple):
    """One figure that every method may have."""

    subset: str
    task: str
    metric: str


class Mean(NamedTuple):
    method: str
    subset: str
    metric: str
    seeds: int
    mean: float
    spread: float | None


class Difference(NamedTuple):
    method: str
    against: str
    subset: str
    metric: str
    difference: float
    low: float
    high: float
    p: float
    corrected_p: float


@dataclass(frozen=True)
class Comparison:
    source: str
    mean_rows: list[Mean]
    difference_rows: list[Difference]
    gap_rows: list[Difference]

    def means(self) -> "pd.DataFrame":
        return _frame(self.mean_rows, Mean._fields)

    def differences(self) -> "pd.DataFrame":
        """Each interval is a plain 95% one; `corrected_p` is Holm's, over all rows."""
        return _frame(self.difference_rows, Difference._fields)

    def gap_differences(self) -> "pd.DataFrame":
        """One method's gap from test-IID to test-OOD, minus another's. Holm's correction is over these rows."""
        return _frame(self.gap_rows, Difference._fields)

    def _repr_html_(self) -> str:
        frames = (self.means(), self.differences(), self.gap_differences())
        return "".join(frame.to_html(index=False, float_format="{:.3f}".format) for frame in frames if len(frame))


def _frame(rows: Sequence[tuple[object, ...]], columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=list(columns))


def compare(
    runs: Runs,
    *,
    metrics: Sequence[str] = (),
    all_pairs: bool = False,
    split: str | Split | None = None,
    subset: str | None = None,
    annotations: Annotations = (),
    splits_dir: PathLike = DEFAULT_DIR,
    seed: int = 0,
    **options: Unpack[ScoringOptions],
) -> Comparison:
    """Compare each method with the first, or all pairs, on metrics such as "VMR R1@0.5".

    `runs` maps names to their seeds' predictions. Or it lists files, folders of one file a seed, or NAME=FILE,FILE.
    The default metrics are each task's headline and any measure that was registered.
    """
    named = parse_runs(runs)
    if len(named) < 2 or repeats([name for name, _ in named]):
        raise InputError("Give two or more methods with different names. Name one as NAME=FILE,FILE.")
    labels = labels_or_durations(annotations) or ()
    methods = []
    for name, seeds in named:
        results = [
            score(each, split=split, subset=subset, annotations=labels, splits_dir=splits_dir, **options)
            for each in seeds
        ]
        methods.append(Method(name, results))
    chosen = _chosen_metrics(methods, metrics)
    searches = any(TASKS[task].searches_gallery for task, _ in chosen)
    check_comparable([method.pooled for method in methods], "The methods", searches)

    cells = [Cell(group, *each) for each in chosen for group in methods[0].pooled.subsets or ["all"]]
    means = []
    for method in methods:
        for cell in cells:
            if figures := method.figures(*cell):
                metric = f"{cell.task} {cell.metric}"
                means.append(Mean(method.name, cell.subset, metric, len(figures), fmean(figures), spread(figures)))
    gap_cells = [Cell(GAP, *each) for each in chosen]
    return Comparison(
        methods[0].pooled.queries.source,
        means,
        paired_tests(methods, cells, all_pairs, seed),
        paired_tests(methods, gap_cells, all_pairs, seed),
    )


def _chosen_metrics(methods: list[Method], metrics: Sequence[str]) -> list[tuple[str, str]]:
    """Those that two or more of the methods have."""
    results = [method.results[0] for method in methods]
    common = repeats([f"{task} {name}" for result in results for task in result.values for name in result.values[task]])
    usual = [
        f"{task} {name}"
        for result in results
        for task in result.values
        for name in (result.headline(task), *TASKS[task].added_measures)
    ]
    wanted = metrics or [name for name in usual if name in common]
    if not wanted:
        raise InputError("No two methods answer the same task.")
    return named_metrics(wanted, common, "Two methods do not both have")


def paired_tests(methods: list[Method], cells: list[Cell], all_pairs: bool, seed: int) -> list[Difference]:
    """Each method against the first that has the figure, or against every earlier one, with Holm's correction."""
    rows: list[Difference] = []
    for cell in cells:
        able = [method for method in methods if _can_be_tested(method, cell)]
        pairs = [(later, earlier) for earlier, later in combinations(range(len(able)), 2) if all_pairs or earlier == 0]
        if not pairs:
            continue
        if cell.subset == GAP:
            iid, ood = ([method.evidence(side, *cell[1:]) for method in able] for side in ("test_iid", "test_ood"))
            tests = gap_differences(iid, ood, pairs, seed)
        else:
            tests = differences([method.evidence(*cell) for method in able], pairs, seed)
        if able[0].pooled.measures[cell.task][cell.metric].aggregate == "percentage":
            limit = 200 if cell.subset == GAP else 100  # no difference is larger, however few the videos are
            tests = tests._replace(low=np.maximum(tests.low, -limit), high=np.minimum(tests.high, limit))
        for (later, earlier), (value, low, high, p) in zip(pairs, np.transpose(tests).tolist(), strict=True):
            names = able[later].name, able[earlier].name, cell.subset, f"{cell.task} {cell.metric}"
            rows.append(Difference(*names, value, low, high, p, p))
    corrected = holm(np.array([row.p for row in rows])).tolist()
    return [row._replace(corrected_p=p) for row, p in zip(rows, corrected, strict=True)]


def _can_be_tested(method: Method, cell: Cell) -> bool:
    if cell.metric not in method.pooled.values.get(cell.task, {}):
        return False
    if cell.subset != GAP:
        return bool(method.figures(*cell))
    return method.pooled.has_gap(cell.task) and all(method.figures(side, *cell[1:]) for side in method.pooled.subsets)
