"""The leaderboard as static pages that need no server and no network."""

from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import discard, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.csv_text import csv_text
from cdcl_bench.leaderboard.boards import Board, read_boards
from cdcl_bench.leaderboard.entry import DEFAULT_FOLDER, Entry, Figure
from cdcl_bench.leaderboard.published import PUBLISHED
from cdcl_bench.presentation.pages import page
from cdcl_bench.presentation.scores import with_interval
from cdcl_bench.presentation.tables import Table

LISTING = ".cdcl-bench-site"  # the files of the last build, which the next may remove


def build_site(output: PathLike = "site", folder: PathLike = DEFAULT_FOLDER) -> list[Board]:
    boards, output = read_boards(folder), Path(output)
    listing = output / LISTING
    if not listing.exists() and any(output.glob("[!.]*")):
        raise InputError(f"{output}: holds other files. Give the site a new folder.")
    files = {}
    for board in boards:
        files[f"downloads/{board.file}.csv"] = csv_text(board.records()).encode()
        files[f"downloads/{board.file}.tex"] = f"{_latex_table(board).latex()}\n".encode()
    for entry in {row.entry.name: row.entry for board in boards for row in board.rows}.values():
        html = page("entry.html", title=entry.submission.method, entry=entry, table=_entry_table(entry))
        files[f"entries/{entry.name}.html"] = html
    files["index.html"] = page("leaderboard.html", title="cdcl-bench leaderboard", boards=boards, published=PUBLISHED)
    earlier = set(listing.read_text().splitlines()) if listing.exists() else set()
    for path in output.glob("*/*"):
        if path.relative_to(output).as_posix() in earlier - files.keys():
            discard(path)
    for name, data in ({LISTING: "\n".join(files).encode()} | files).items():
        write_bytes(output / name, data)
    return boards


def _latex_table(board: Board) -> Table:
    rows = [[str(row.rank or "-"), row.entry.submission.method, *map(with_interval, row.cells)] for row in board.rows]
    return Table(
        f"{board.task} on {board.heading}; gallery: {board.gallery}", ["rank", "method", *board.header], rows, 2
    )


def _entry_table(entry: Entry) -> Table:
    def cell(figure: Figure | None) -> str:
        return with_interval(figure) + (f" ± {figure.spread:.2f}" if figure and figure.spread is not None else "")

    groups = list(next(iter(entry.results.tasks.values())).figures)
    rows = [
        [task, metric, *(cell(own.figures[group].get(metric)) for group in groups)]
        for task, own in entry.results.tasks.items()
        for metric in own.figures["all"]
    ]
    title = "The mean over seeds, its 95% interval over videos, and ± the standard deviation over seeds."
    return Table(title, ["task", "metric", *groups], rows, 2)
