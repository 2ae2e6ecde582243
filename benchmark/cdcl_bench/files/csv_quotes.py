"""Find a quote that is never closed. A CSV parser would take the rows after it for the rest of that cell."""

import csv
import io
import re

from cdcl_bench.errors import InputError


def refuse_open_quote(body: str, separator: str, columns: int, source: str, first_line: int) -> None:
    """A cell may run over several lines, if its quote is closed and what it encloses is not rows of the table."""
    lines = io.StringIO(body, newline="").readlines()
    reader = csv.reader(lines, delimiter=separator)
    done = 0
    try:
        for _ in reader:
            if reader.line_num > done + 1 and _swallows_rows(lines[done : reader.line_num], separator, columns):
                break
            done = reader.line_num
        else:
            return
    except csv.Error:  # a cell of over 128 KiB, which is no fault if it lies on one line
        if reader.line_num == done + 1:
            return
    raise InputError(
        f"{source}, line {first_line + done}: opens a quote that it does not close, so the rows after it would be "
        "lost. Close or remove the quote. A quote that belongs to the text is written twice, inside a quoted cell."
    )


def _swallows_rows(record: list[str], separator: str, columns: int) -> bool:
    try:
        list(csv.reader(record, delimiter=separator, strict=True))
    except csv.Error:
        return True
    # Two stray quotes can close one another. In prose a comma is followed by a space, and between cells it is not.
    between_cells = re.compile(re.escape(separator) + "(?! )")
    return all(len(between_cells.findall(line)) >= columns - 1 for line in record if line.strip())
