"""A result as rows for other programs."""

from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged, write_bytes
from cdcl_bench.files.authorship import BLANK_SEAL
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.scoring.result import Result

HEADER = ["split", "version", "subset", "gallery", "protocol", "group", "task", "metric", "value", "low", "high"]


def result_csv(result: Result) -> str:
    """One row a figure. Query types have no intervals."""
    rows: list[list[object]] = []
    for group, tasks in result.groups.items():
        for task, figures in tasks.items():
            estimates = result.intervals[group][task] if group in result.intervals else {}
            rows += [[group, task, name, *estimates.get(name, (value, None, None))] for name, value in figures.items()]
    for task, gaps in result.gaps.items():
        for name, gap in gaps.items():
            rows += [[f"gap {kind}", task, name, *estimate] for kind, estimate in gap._asdict().items() if estimate]
    split = (result.split.manifest.name, result.split.manifest.version) if result.split else (None, None)
    context = [*split, result.subset, result.gallery.name, result.protocol]
    return csv_text([HEADER, *([*context, *row] for row in rows)]).rstrip("\n")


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
        table.attrs["written_by"] = BLANK_SEAL
        with staged(path) as draft:
            table.to_parquet(draft, index=False)
