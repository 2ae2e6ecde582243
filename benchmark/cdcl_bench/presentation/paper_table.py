"""A table of results, ready for a paper."""

from collections.abc import Callable
from itertools import groupby

from cdcl_bench.errors import InputError
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.presentation.comparisons import with_spread
from cdcl_bench.presentation.tables import latex_comment, latex_text, markdown_grid, markdown_text
from cdcl_bench.scoring.tabulation import Column, Figure, ResultsTable, Row
from cdcl_bench.statistics.significance import LEVEL

SUBSET_NAMES = {"test_iid": "IID", "test_ood": "OOD"}


def format_table(table: ResultsTable, style: str = "markdown") -> str:
    """As `markdown`, `latex` (which needs the booktabs package) or `csv`."""
    styles = {"markdown": _markdown, "latex": _latex, "csv": _csv}
    if style not in styles:
        raise InputError(f"There is no format {style!r} for this table. Choose from {', '.join(styles)}.")
    return styles[style](table)


def _is_marked(figure: Figure) -> bool:
    return figure.p is not None and figure.p < LEVEL


def _name(row: Row) -> str:
    return f"{row.method} (blind)" if row.is_blind else row.method


def _caption(table: ResultsTable) -> str:
    figures = [figure for row in table.rows for figure in row.figures.values()]
    splits = " and ".join(dict.fromkeys(column.split for column in table.columns))
    tasks = ", ".join(dict.fromkeys(column.task for column in table.columns))
    sentences = [f"{tasks} on {splits}. The best figure of each column is bold."]
    if any(figure.seeds > 1 for figure in figures):
        sentences.append("With several seeds, a figure is their mean ± standard deviation.")
    if any(figure.p is not None for figure in figures):
        first = next(row.method for row in table.rows if not row.is_blind)
        sentences.append(
            f"A star marks a significant difference from {first}, or where that has no figure from the first method "
            f"that has one (paired by video, Holm-corrected p < {LEVEL})."
        )
    if any(row.is_blind for row in table.rows):
        sentences.append("Blind baselines see neither video nor query.")
    return " ".join(sentences)


def _headings(table: ResultsTable) -> list[list[str]]:
    """For each column its split, subset and metric. The caption names a split or task that all have in common."""
    has_splits = len({column.split for column in table.columns}) > 1
    has_subsets = any(column.subset != "all" for column in table.columns)
    has_tasks = len({column.task for column in table.columns}) > 1

    def heading(column: Column) -> list[str]:
        split = [column.split] if has_splits else []
        subset = [SUBSET_NAMES.get(column.subset, column.subset)] if has_subsets else []
        return [*split, *subset, f"{column.task} {column.metric}" if has_tasks else column.metric]

    return list(map(heading, table.columns))


def _cells(table: ResultsTable, row: Row, text: Callable[[str], str], cell: Callable[[Figure], str]) -> list[str]:
    return [text(_name(row)), *(cell(row.figures[key]) if key in row.figures else "-" for key in table.columns)]


def _markdown(table: ResultsTable) -> str:
    def cell(figure: Figure) -> str:
        text = with_spread(figure.mean, figure.spread)
        text = f"**{text}**" if figure.is_best else text
        return rf"{text} \*" if _is_marked(figure) else text

    header = ["Method", *(markdown_text(" ".join(heading)) for heading in _headings(table))]
    rows = [_cells(table, row, markdown_text, cell) for row in table.rows]
    return "\n".join([*markdown_grid(header, rows, labels=1), "", markdown_text(_caption(table))])


def _latex(table: ResultsTable) -> str:
    def cell(figure: Figure) -> str:
        text = rf"\textbf{{{figure.mean:.2f}}}" if figure.is_best else f"{figure.mean:.2f}"
        if figure.spread is not None:
            text += rf"{{\scriptsize\,$\pm${figure.spread:.2f}}}"
        return text + r"\rlap{$^{*}$}" if _is_marked(figure) else text  # with no width, so that the digits line up

    headings = _headings(table)
    lines = [latex_comment(_caption(table)), rf"\begin{{tabular}}{{l{'c' * len(headings)}}}", r"\toprule"]
    for level in range(len(headings[0]) - 1):
        lines += _spanning_heading(headings, level)
    lines.append(" & ".join(["Method", *(latex_text(heading[-1]) for heading in headings)]) + r" \\")
    for _, rows in groupby(table.rows, key=lambda row: row.is_blind):
        lines += [r"\midrule", *(" & ".join(_cells(table, row, latex_text, cell)) + r" \\" for row in rows)]
    return "\n".join([*lines, r"\bottomrule", r"\end{tabular}"])


def _spanning_heading(headings: list[list[str]], level: int) -> list[str]:
    cells, rules, first = [""], [], 2  # LaTeX counts columns from 1, and the first holds the methods
    for above, group in groupby(headings, key=lambda heading: heading[: level + 1]):
        width = len(list(group))
        cells.append(rf"\multicolumn{{{width}}}{{c}}{{{latex_text(above[-1])}}}")
        rules.append(rf"\cmidrule(lr){{{first}-{first + width - 1}}}")
        first += width
    return [" & ".join(cells) + r" \\", " ".join(rules)]


def _csv(table: ResultsTable) -> str:
    """Each column gives its unrounded mean, its standard deviation over seeds and its corrected p."""
    header = ["method", "blind", *(" ".join(column) + end for column in table.columns for end in ("", " sd", " p"))]
    rows = []
    for row in table.rows:
        cells: list[object] = [row.method, row.is_blind]
        for column in table.columns:
            figure = row.figures.get(column)
            cells += [figure.mean, figure.spread, figure.p] if figure else [None] * 3
        rows.append(cells)
    return csv_text([header, *rows]).rstrip("\n")
