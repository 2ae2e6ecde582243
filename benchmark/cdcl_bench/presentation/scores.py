"""A result in each output format of `score`."""

import json
from pathlib import Path
from typing import Protocol

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.measures.ranks import V2T_RULE
from cdcl_bench.measures.registry import of_top_guess, quoted
from cdcl_bench.presentation.official import official_qvhighlights, official_tvr
from cdcl_bench.presentation.tables import Table, drawn
from cdcl_bench.scoring.result import Result

OFFICIAL = {"tvr": official_tvr, "qvhighlights": official_qvhighlights}


class Bounded(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def format_result(result: Result, style: str = "table") -> str:
    """The result as `table`, `json`, `csv`, `markdown`, `latex`, `tvr` or `qvhighlights`."""
    if style == "json":
        return json.dumps(result.to_dict(), indent=2)
    if style in OFFICIAL:
        return json.dumps(OFFICIAL[style](result), indent=4)
    return _csv(result) if style == "csv" else drawn(result_tables(result), style)


def with_interval(estimate: Bounded | None, sign: str = "") -> str:
    return "-" if estimate is None else f"{estimate.value:{sign}.2f} [{estimate.low:.2f}, {estimate.high:.2f}]"


def result_tables(result: Result) -> list[Table]:
    tables = [_main_table(result)]
    types = {name: group for name, group in result.groups.items() if name.startswith("type ")}
    if types:
        rows = [
            [
                task,
                metric,
                *(f"{group[task][metric]:.2f}" if metric in group[task] else "-" for group in types.values()),
            ]
            for task, figures in result.metrics.items()
            for metric in quoted(figures)
        ]
        tables.append(Table("By query type", ["task", "metric", *types], rows, labels=2))
    return tables + ([_blind_table(result)] if result.blind else []) + ([_gap_table(result)] if result.gaps else [])


def _main_table(result: Result) -> Table:
    title = (
        f"{result.queries.source}: {len(result.queries):,} queries; gallery: {result.gallery.name} "
        f"({result.gallery.videos:,} videos); protocol: {result.protocol}. In brackets: 95% intervals over videos."
    )
    if result.ties:
        title += f" Tied queries: {', '.join(f'{task} {count:,}' for task, count in result.ties.items())}."
        title += f" In V2T, {V2T_RULE}." * ("V2T" in result.ties)
    rows = [
        [task, metric, *(with_interval(group[task].get(metric)) for group in result.intervals.values())]
        for task, figures in result.metrics.items()
        for metric in quoted(figures)
    ]
    return Table(title, ["task", "metric", *result.intervals], rows, labels=2)


def _blind_table(result: Result) -> Table:
    rows = [
        [name, metric, *(f"{blind.groups[group]['VMR'][metric]:.2f}" for group in result.intervals)]
        for name, blind in result.blind.items()
        for metric in of_top_guess(blind.metrics["VMR"])
    ]
    title = f"VMR of blind baselines, which see neither video nor query; {next(iter(result.blind))} is the best on val"
    return Table(title, ["baseline", "metric", *result.intervals], rows, labels=2)


def _gap_table(result: Result) -> Table:
    rows = [
        [task, metric, with_interval(gaps[metric].raw, "+"), with_interval(gaps[metric].length_matched, "+")]
        for task, gaps in result.gaps.items()
        for metric in of_top_guess(gaps)
    ]
    return Table("Gap: test_iid minus test_ood", ["task", "metric", "raw", "length-matched"], rows, labels=2)


def _csv(result: Result) -> str:
    manifest = result.split and result.split.manifest
    context = [
        manifest and manifest.name,
        manifest and manifest.version,
        result.subset,
        result.gallery.name,
        result.protocol,
    ]
    rows: list[list[object]] = [
        [group, task, metric, *result.intervals.get(group, {}).get(task, {}).get(metric, (value, None, None))]
        for group, tasks in result.groups.items()
        for task, figures in tasks.items()
        for metric, value in figures.items()
    ]
    rows += [
        [f"gap {kind}", task, metric, *estimate]
        for task, gaps in result.gaps.items()
        for metric, gap in gaps.items()
        for kind, estimate in gap._asdict().items()
        if estimate
    ]
    header = ["split", "version", "subset", "gallery", "protocol", "group", "task", "metric", "value", "low", "high"]
    return csv_text([header, *([*context, *row] for row in rows)]).rstrip("\n")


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
