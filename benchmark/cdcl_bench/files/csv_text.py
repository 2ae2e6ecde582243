"""CSV in which text that a spreadsheet would run as a formula stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Ids such as `-4wsuPCjDBc_5_15` can call no function, and other programs join on them, so they stay as they are.
_FORMULA = re.compile(r"'*(?:[=+@\t\r]|-.*[^\w.-])", re.DOTALL)


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()


def unguarded(cell: str) -> str:
    """The text that `csv_text` was given for this cell."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
