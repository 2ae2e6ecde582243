"""A result in each output format of `score`."""

import json
import re
from pathlib import Path

import numpy as np

from cdcl_bench.analysis.result import TVR_TYPES, Figures, Result
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.metrics.recall import KS
from cdcl_bench.predictions.tvr_json import KEYS
from cdcl_bench.presentation.tables import STYLES, Table


def format_result(result: Result, style: str = "table") -> str:
    """The result as `table`, `json`, `csv`, `markdown`, `latex` or `tvr`."""
    if style == "json":
        return json.dumps(result.to_dict(), indent=2)
    if style == "tvr":
        return json.dumps(official_tvr(result), indent=4)
    if style == "csv":
        return _csv(result)
    if style not in STYLES:
        raise InputError(f"There is no format {style!r}. Choose from json, csv, tvr, {', '.join(STYLES)}.")
    return "\n\n".join(map(STYLES[style], _tables(result)))


def _tables(result: Result) -> list[Table]:
    title = (
        f"{result.queries.source}: {len(result.queries):,} queries; gallery: {result.gallery.name} "
        f"({result.gallery.videos:,} videos); protocol: {result.queries.protocol}"
    )
    groups = result.groups()
    if not (result.subsets and result.types):
        return [_table(title, result, groups)]
    types = {name: groups.pop(name) for name in list(groups) if name.startswith("type ")}
    return [_table(title, result, groups), _table("By query type", result, types)]


def _table(title: str, result: Result, groups: dict[str, Figures]) -> Table:
    rows = [
        [task, metric, *(f"{group[task][metric]:.2f}" if metric in group[task] else "-" for group in groups.values())]
        for task, figures in result.metrics.items()
        for metric in figures
        if not re.match(r"dR(?!1@)", metric)  # deeper dR is rarely quoted; JSON and CSV have it
    ]
    return Table(title, ["task", "metric", *groups], rows, labels=2)


def _csv(result: Result) -> str:
    record = result.to_dict()
    context = ["split", "version", "subset", "gallery", "protocol"]
    rows = [
        [*(record[key] for key in context), group, task, metric, value]
        for group, tasks in result.groups().items()
        for task, figures in tasks.items()
        for metric, value in figures.items()
    ]
    return csv_text([[*context, "group", "task", "metric", "value"], *rows]).rstrip("\n")


def official_tvr(result: Result) -> dict[str, dict[str, float | str]]:
    """The keys and rounded values of TVR's evaluator, down to its NaN for a type that has no queries."""

    def percent(values: np.ndarray) -> float:
        return float(np.round(values.mean() * 100, 2)) if len(values) else float("nan")

    types = {kind: result.types.get(kind, np.zeros(len(result.queries), bool)) for kind in TVR_TYPES}
    overall: dict[str, dict[str, float | str]] = {}
    by_type: dict[str, dict[str, float | str]] = {}
    for task, columns in result.values.items():
        if task == "VR":
            names = {f"r{k}": f"R@{k}" for k in KS}
        else:
            names = {f"{threshold}-r{k}": f"R{k}@{threshold}" for threshold in (0.5, 0.7) for k in KS}
        if task not in KEYS or not set(names.values()) <= columns.keys():
            raise InputError("The format tvr holds VCMR, VMR and VR at IoU 0.5 and 0.7 only. Choose another format.")
        overall[KEYS[task]] = {key: percent(columns[name]) for key, name in names.items()}
        if any(rows.any() for rows in types.values()):
            by_type[f"{KEYS[task]}_by_type"] = {
                **{
                    f"{t}-{key}": percent(columns[name][rows])
                    for t, rows in types.items()
                    for key, name in names.items()
                },
                "desc_type_ratio": " ".join(f"{kind} {percent(rows)}" for kind, rows in types.items()),
            }
    return overall | by_type


def write_per_query(result: Result, path: PathLike) -> None:
    """Write `Result.per_query` as CSV or Parquet, as the name says."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".parquet"):
        raise InputError(f"{path}: the name must end in .csv or .parquet.")
    table = result.per_query()
    if suffix == ".csv":
        rows = table.astype(object).where(table.notna(), "").to_numpy().tolist()
        write_bytes(path, csv_text([list(table.columns), *rows]).encode())
    else:
        with staged(path) as draft:
            table.to_parquet(draft, index=False)
