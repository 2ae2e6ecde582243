"""One table of text, drawn for a terminal, Markdown or LaTeX. Users' text stays text in each."""

import re
import shutil
from dataclasses import dataclass
from textwrap import wrap

from cdcl_bench.errors import InputError

_LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
}


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _latex(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _one_line(text))


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are names, and the rest are figures."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1

    def terminal(self) -> str:
        from rich.cells import cell_len

        rows = [[_one_line(cell) for cell in row] for row in [self.header, *self.rows]]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        lines = []
        for row in [rows[0], ["-" * width for width in widths], *rows[1:]]:
            pads = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
            cells = [c + p if i < self.labels else p + c for i, (c, p) in enumerate(zip(row, pads, strict=True))]
            lines.append("  ".join(cells).rstrip())
        return "\n".join([*wrap(_one_line(self.title), shutil.get_terminal_size().columns), "", *lines])

    def markdown(self) -> str:
        rule = ["---" if i < self.labels else "---:" for i in range(len(self.header))]
        rows = [list(map(_markdown, self.header)), rule, *(list(map(_markdown, row)) for row in self.rows)]
        return "\n".join([_markdown(self.title), "", *(f"| {' | '.join(row)} |" for row in rows)])

    def latex(self) -> str:
        """Needs the booktabs package."""
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [self.header, *self.rows])
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([f"% {_one_line(self.title)}", rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])


def drawn(tables: list[Table], style: str) -> str:
    styles = {"table": Table.terminal, "markdown": Table.markdown, "latex": Table.latex}
    if style not in styles:
        raise InputError(f"There is no format {style!r} for tables. Choose from {', '.join(styles)}.")
    return "\n\n".join(map(styles[style], tables))
