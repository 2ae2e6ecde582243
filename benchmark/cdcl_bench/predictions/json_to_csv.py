"""Rewrite JSON lists of rows as lines of CSV, which Arrow parses several times as fast as any JSON decoder.

With a comma before each list, a space for `[` and a line break for `]`, the list `[[4, 5], [6, 7]]` becomes the lines
`,  4, 5` and `,  6, 7`, and an empty one. NumPy does the rewriting, since it lets other threads run meanwhile.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cdcl_bench.arrays import Ints, ranges
from cdcl_bench.predictions.json_outline import JsonText


class Lines(NamedTuple):
    text: NDArray[np.uint8]
    row_ends: Ints  # where in the text each row ends
    counts: Ints  # of the rows in each list

    @property
    def first_width(self) -> int:
        """The number of items in the first row. A comma stands before each."""
        return int(np.count_nonzero(self.text[: self.row_ends[0]] == ord(",")))

    def with_rest_as_one_field(self, after: int) -> Lines | None:
        """Rows of unequal widths, made equal by joining all that follows their first items. None if one is short."""
        commas = _places(self.text, ",")
        last = np.searchsorted(commas, self.row_ends)
        widths = np.diff(last, prepend=0)
        if widths.min() <= after:
            return None
        surplus = widths - (after + 1)
        text = self.text.copy()
        text[commas[ranges(last - surplus, surplus)]] = ord(" ")
        return self._replace(text=text)


def lines_of(lists: Sequence[JsonText]) -> Lines | None:
    """None unless each list holds one row or more, and the rows hold only numbers and plain text."""
    joined = b",".join([b"", *lists])
    if b"{" in joined or b"\\" in joined:
        return None
    text = np.frombuffer(joined, np.uint8)
    # Arrow skips the space after a comma itself, so white space is only deleted from an indented file.
    is_on_one_line = joined.startswith(b",[[") and b"\n" not in joined and b"\r" not in joined
    text = text.copy() if is_on_one_line else text[text > ord(" ")]
    opening, closing = _places(text, "["), _places(text, "]")
    if len(opening) != len(closing):
        return None

    ends_list = np.diff(closing, prepend=-2) == 1  # the second bracket of `]]`
    begins_list = np.roll(ends_list, 1)
    row_starts, row_ends = opening[~begins_list], closing[~ends_list]
    if ends_list.sum() != len(lists) or not _are_only_rows(row_starts, row_ends, len(lists)):
        return None
    if b'"' in joined and _is_within_quotes(text, np.concatenate([opening, closing])):
        return None
    text[opening], text[closing] = ord(" "), ord("\n")
    return Lines(text, row_ends, np.diff(np.flatnonzero(ends_list), prepend=-1) - 1)


def _are_only_rows(starts: Ints, ends: Ints, lists: int) -> bool:
    """Whether one row leads to the next by `],[` or `], [`, and to the first of the next list by `]],[[`."""
    steps = starts[1:] - ends[:-1]
    to_next_row, to_next_list = np.count_nonzero((steps == 2) | (steps == 3)), np.count_nonzero(steps == 4)
    return bool(starts[0] == len(",[") and to_next_list == lists - 1 and to_next_row == len(starts) - lists)


def _places(text: NDArray[np.uint8], character: str) -> Ints:
    return np.flatnonzero(text == ord(character))


def _is_within_quotes(text: NDArray[np.uint8], places: Ints) -> bool:
    return bool((np.searchsorted(_places(text, '"'), places) % 2).any())
