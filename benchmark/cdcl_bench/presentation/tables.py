"""One table of text, drawn for a terminal, Markdown or LaTeX. Users' text stays text in each."""

import io
import re
import shutil
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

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


def latex_text(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def latex_comment(text: str) -> str:
    return f"% {_one_line(text)}"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~$]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", _one_line(text))


def markdown_grid(header: list[str], rows: list[list[str]], labels: int) -> list[str]:
    """The lines of a table whose cells are Markdown already."""
    rule = ["---" if i < labels else "---:" for i in range(len(header))]
    return [f"| {' | '.join(row)} |" for row in [header, rule, *rows]]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(_one_line(text), shutil.get_terminal_size().columns, break_on_hyphens=False)


@dataclass(frozen=True)
class Table:
    """The first `labels` columns are names, and the rest are figures. `notes` are sentences to stand below."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int = 1
    notes: list[str] = field(default_factory=list)

    def terminal(self) -> str:
        from rich import box, console, table, text

        grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
        for i, name in enumerate(self.header):
            grid.add_column(text.Text(name), justify="left" if i < self.labels else "right")
        for row in self.rows:
            grid.add_row(*(text.Text(_one_line(cell)) for cell in row))
        # A figure must never be cut or folded, so the console is as wide as any table.
        output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        screen = console.Console(file=output, width=100_000, color_system=None, force_jupyter=False)
        lines = ["".join(part.text for part in line).rstrip() for line in screen.render_lines(grid, pad=False)]
        below = [line for note in self.notes for line in _wrapped(note)]
        return "\n".join([*_wrapped(self.title), "", *lines, *(["", *below] if below else [])]).replace("\u2500", "-")

    def markdown(self) -> str:
        header, *rows = (list(map(markdown_text, row)) for row in [self.header, *self.rows])
        grid = "\n".join(markdown_grid(header, rows, self.labels))
        return "\n\n".join([markdown_text(self.title), grid, *map(markdown_text, self.notes)])

    def latex(self) -> str:
        """Needs the booktabs package."""
        header, *rows = (" & ".join(map(latex_text, row)) + r" \\" for row in [self.header, *self.rows])
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        comments = map(latex_comment, [self.title, *self.notes])
        return "\n".join([*comments, rf"\begin{{tabular}}{{{columns}}}", *body, r"\end{tabular}"])


def drawn(tables: list[Table], style: str) -> str:
    styles: dict[str, Callable[[Table], str]] = {
        "table": Table.terminal,
        "markdown": Table.markdown,
        "latex": Table.latex,
    }
    if style not in styles:
        raise InputError(f"There is no format {style!r} for tables. Choose from {', '.join(styles)}.")
    return "\n\n".join(map(styles[style], tables))
