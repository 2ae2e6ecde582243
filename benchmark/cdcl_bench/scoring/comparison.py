"""Compare methods that each have one or more seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdcl_bench.datasets.reading import Annotations, optional_annotations
from cdcl_bench.errors import InputError, repeats, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.measures.registry import HEADLINE
from cdcl_bench.predictions.reading import Given
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.scoring.methods import Method, check_comparable, spread
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.statistics.significance import differences, holm

if TYPE_CHECKING:
    import pandas as pd

RECORDS = ("submission.json", "results.json")  # in an entry's folder, beside its predictions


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

    def means(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.mean_rows, columns=list(Mean._fields))

    def differences(self) -> "pd.DataFrame":
        """Each interval is a plain 95% one; `corrected_p` is Holm's, over all rows."""
        import pandas as pd

        return pd.DataFrame(self.difference_rows, columns=list(Difference._fields))


def compare(
    runs: Mapping[str, Sequence[Given]] | Sequence[PathLike],
    *,
    metrics: Sequence[str] = (),
    all_pairs: bool = False,
    split: str | Split | None = None,
    subset: str | None = None,
    annotations: Annotations = (),
    splits_dir: PathLike = DEFAULT_DIR,
    seed: int = 0,
) -> Comparison:
    """Compare each method with the first, or all pairs, on metrics such as "VMR R1@0.5"; by default one for each task.

    `runs` maps names to their seeds' predictions. Or it lists files, folders of one file a seed, or NAME=FILE,FILE.
    """
    named = list(runs.items()) if isinstance(runs, Mapping) else [_parsed(str(run)) for run in runs]
    if len(named) < 2 or repeats([name for name, _ in named]) or not all(seeds for _, seeds in named):
        raise InputError("Give two or more methods with different names. Name one as NAME=FILE,FILE.")
    labels = optional_annotations(annotations) or ()
    methods = [
        Method(
            name, [score(each, split=split, subset=subset, annotations=labels, splits_dir=splits_dir) for each in seeds]
        )
        for name, seeds in named
    ]
    chosen = _chosen(methods, metrics)
    check_comparable([method.pooled for method in methods], "The methods", any(task != "VMR" for task, _ in chosen))
    cells = [(group, *each) for each in chosen for group in methods[0].pooled.subsets or ["all"]]
    means = [
        Mean(method.name, group, f"{task} {metric}", len(figures), fmean(figures), spread(figures))
        for method in methods
        for group, task, metric in cells
        if (figures := method.figures(group, task, metric))
    ]
    return Comparison(methods[0].pooled.queries.source, means, _differences(methods, cells, all_pairs, seed))


def _parsed(run: str) -> tuple[str, Sequence[Given]]:
    name, _, listed = ("", "", run) if Path(run).exists() else run.rpartition("=")
    paths = [Path(part) for part in ([listed] if Path(listed).exists() else listed.split(","))]
    files = [file for path in paths for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])]
    if not (files := [file for file in files if file.name not in RECORDS]):
        raise InputError(f"{run}: holds no prediction files.")
    return name or (paths[0].resolve().name if paths[0].is_dir() else str(paths[0].with_suffix(""))), files


def _chosen(methods: list[Method], metrics: Sequence[str]) -> list[tuple[str, str]]:
    """Those that two or more of the methods have."""
    owned = [f"{task} {name}" for method in methods for task, own in method.results[0].values.items() for name in own]
    shared = repeats(owned)
    wanted = metrics or [name for task, metric in HEADLINE.items() if (name := f"{task} {metric}") in shared]
    if not wanted or (unknown := [name for name in wanted if name not in shared]):
        fault = f"Two methods do not both have {some(unknown)}" if wanted else "No two methods answer the same task"
        raise InputError(f"{fault}. They share: {some(shared) or 'nothing'}.")
    return [(task, metric) for task, _, metric in (name.partition(" ") for name in dict.fromkeys(wanted))]


def _differences(
    methods: list[Method], cells: list[tuple[str, str, str]], all_pairs: bool, seed: int
) -> list[Difference]:
    rows: list[Difference] = []
    for group, task, metric in cells:
        able = [method for method in methods if method.figures(group, task, metric)]
        if len(able) > 1 and metric != "MdR":
            pairs = [(b, a) for a, b in combinations(range(len(able)), 2) if all_pairs or a == 0]
            found = differences([method.evidence(group, task, metric) for method in able], pairs, seed)
            rows += [
                Difference(able[b].name, able[a].name, group, f"{task} {metric}", value, low, high, p, p)
                for (b, a), (value, low, high, p) in zip(pairs, np.transpose(found).tolist(), strict=True)
            ]
    corrected = holm(np.array([row.p for row in rows])).tolist()
    return [row._replace(corrected_p=p) for row, p in zip(rows, corrected, strict=True)]
