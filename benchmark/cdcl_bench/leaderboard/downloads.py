"""A board as CSV and as LaTeX."""

from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.leaderboard.boards import Board, Row
from cdcl_bench.leaderboard.wording import conditions
from cdcl_bench.presentation.scores import with_interval
from cdcl_bench.presentation.tables import Table


def downloads(board: Board) -> dict[str, bytes]:
    """By their names in the site."""
    return {
        f"downloads/{board.file}.csv": csv_text(board.records()).encode(),
        f"downloads/{board.file}.tex": f"{_table(board).latex()}\n".encode(),
    }


def _table(board: Board) -> Table:
    title = (
        f"{board.task} on {board.split}, {board.subset}; gallery: {board.gallery}. * significantly behind the first."
    )
    rows = [[_rank(row), _method(row), *map(with_interval, row.cells)] for row in board.rows]
    return Table(" ".join([title, *conditions(board)]), ["rank", "method", *board.header], rows, labels=2)


def _rank(row: Row) -> str:
    return f"{row.rank}*" if row.behind_first else str(row.rank or "-")


def _method(row: Row) -> str:
    method = row.entry.submission.method
    return method if row.entry.checked else f"{method} (unchecked)"
