"""The leaderboard as static pages that need no server and no network."""

import logging
import math
from collections import Counter
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from cdcl_bench.datasets.reading import Paths
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import protecting_inputs
from cdcl_bench.leaderboard.boards import Board, Row, boards_of, plain_name
from cdcl_bench.leaderboard.checking import read_entries
from cdcl_bench.leaderboard.downloads import downloads
from cdcl_bench.leaderboard.entry import DEFAULT_FOLDER, Entry
from cdcl_bench.leaderboard.published import PUBLISHED
from cdcl_bench.leaderboard.reports import report_name, why_no_report, write_reports
from cdcl_bench.leaderboard.results import Figure
from cdcl_bench.leaderboard.site_folder import SiteFolder
from cdcl_bench.leaderboard.sources import Sources
from cdcl_bench.leaderboard.wording import conclusion, conditions
from cdcl_bench.presentation.pages import page
from cdcl_bench.presentation.scores import with_interval
from cdcl_bench.presentation.tables import Table
from cdcl_bench.splits.store import DEFAULT_DIR, recipes
from cdcl_bench.tasks import TASKS

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TaskPage:
    """The boards of one task on one subset of a split, the one on the usual terms first."""

    split: str
    subset: str
    task: str
    boards: list[Board]

    @property
    def heading(self) -> str:
        return self.split if self.subset == "test" else f"{self.split}, {self.subset}"

    @property
    def address(self) -> str:
        return f"boards/{plain_name(self.split, self.subset, self.task)}.html"

    @property
    def lead(self) -> float:
        """How far the first board's leader is over blind."""
        leads = [row.entry.results.tasks[self.task].lead for row in self.boards[0].ranked[:1]]
        return leads[0].difference.value if leads and leads[0] else -math.inf


@protecting_inputs()
def build_site(
    output: PathLike = "site",
    folder: PathLike = DEFAULT_FOLDER,
    *,
    splits_dir: PathLike = DEFAULT_DIR,
    copies: Paths = (),
    reports: bool = True,
    repository: str = "",
) -> list[Board]:
    """Write the site, and return its tables. Nothing is downloaded.

    An entry whose labels and predictions are at hand is recomputed, once, and gets a report. Any other is marked as
    unchecked. Without `reports`, those of the last build are kept and no new ones are made. `repository` is the
    GitHub address that entries are submitted to.
    """
    if repository and not repository.startswith("https://"):
        raise InputError("--repository must be an address that begins with https://.")
    site, sources = SiteFolder(Path(output)), Sources(splits_dir, copies, download=False)
    entries = read_entries(folder, sources)
    boards = boards_of(entries)
    pages = _Pages(boards, entries, repository.rstrip("/"))
    files = pages.shared_files()
    reasons = {entry.name: why_no_report(entry, sources) for entry in entries}
    reportable = [entry for entry in entries if not reasons[entry.name]]
    site.check_writable([*files, *map(_entry_address, entries), *map(report_name, reportable)])
    try:
        reported = write_reports(reportable, site, sources, remake=reports)
        for entry in entries:
            files[_entry_address(entry)] = pages.entry_page(entry, entry.name in reported, reasons[entry.name])
        for name, data in files.items():
            site.write(name, data)
        site.remove_stale_files()
    finally:
        site.save_listing()
    if unchecked := [entry.name for entry in entries if not entry.checked]:
        log.warning(
            "These entries are marked as unchecked, as their labels or predictions are not here: %s. "
            "cdcl-bench leaderboard check says what they need.",
            some(unchecked, 3),
        )
    return boards


class _Pages:
    def __init__(self, boards: list[Board], entries: list[Entry], repository: str) -> None:
        self.repository = repository
        by_task = groupby(boards, lambda board: (board.split, board.subset, board.task))
        self.task_pages = [TaskPage(*key, sorted(own, key=_prominence)) for key, own in by_task]
        built_in = {f"{name}@v1": recipe.description for name, recipe in recipes().items()}
        self.descriptions = {board.split: built_in[board.split] for board in boards if board.split in built_in}
        methods = Counter((entry.submission.split, entry.submission.method) for entry in entries)
        self.namesakes = {key for key, count in methods.items() if count > 1}
        self.contests = sorted({entry.submission.split for entry in entries if entry.submission.hidden_labels})
        self.places: dict[str, list[tuple[TaskPage, Board, Row]]] = {entry.name: [] for entry in entries}
        for task_page in self.task_pages:
            for board in task_page.boards:
                for row in board.rows:
                    self.places[row.entry.name].append((task_page, board, row))

    def shared_files(self) -> dict[str, bytes]:
        """All but the entries' own pages."""
        front = max(self.task_pages, key=lambda task_page: task_page.lead)
        files = {"index.html": self._task_page(front, root="")}
        files["submit.html"] = self._page("submit.html", "How to submit", "", split=front.split, contests=self.contests)
        if self.descriptions:  # the papers' figures have nothing to do with a user's own split
            files["published.html"] = self._page("published.html", "Published figures", "", tables=PUBLISHED)
        for task_page in self.task_pages:
            files[task_page.address] = self._task_page(task_page, root="../")
            for board in task_page.boards:
                files |= downloads(board)
        return files

    def entry_page(self, entry: Entry, has_report: bool, why_no_report: str | None) -> bytes:
        return self._page(
            "entry.html",
            entry.submission.method,
            "../",
            entry=entry,
            places=self.places[entry.name],
            report=report_name(entry) if has_report else None,
            why_no_report=why_no_report,
            tables=_figure_tables(entry),
        )

    def _task_page(self, shown: TaskPage, root: str) -> bytes:
        splits: dict[str, TaskPage] = {}
        for other in self.task_pages:  # a link to another split stays on this task if it can
            if other.heading not in splits or other.task == shown.task:
                splits[other.heading] = other
        return self._page(
            "leaderboard.html",
            f"{shown.task} on {shown.heading}: cdcl-bench leaderboard",
            root,
            shown=shown,
            splits=splits.values(),
            tasks=[other for other in self.task_pages if other.heading == shown.heading],
            namesakes=self.namesakes,
            conclusion=conclusion(shown.boards[0]),
        )

    def _page(self, template: str, title: str, root: str, **values: object) -> bytes:
        shared = {"TASKS": TASKS, "conditions": conditions, "descriptions": self.descriptions}
        return page(template, title=title, root=root, repository=self.repository, **shared, **values)


def _prominence(board: Board) -> tuple[bool, bool, float]:
    """The official rules come first, and then the board with the best ranked figure."""
    best = board.ranked[0].cells[0] if board.ranked else None
    return best is None, bool(board.terms.rules), -best.value if best else 0.0


def _entry_address(entry: Entry) -> str:
    return f"entries/{entry.name}.html"


def _figure_tables(entry: Entry) -> list[Table]:
    def cell(figure: Figure | None) -> str:
        spread = f" ± {figure.spread:.2f}" if figure and figure.spread is not None else ""
        return with_interval(figure) + spread

    tables = []
    for task, results in entry.results.tasks.items():
        groups = sorted(results.figures, reverse=True)  # test_ood, test_iid, all
        measures = results.figures[groups[-1]]
        rows = [[measure, *(cell(results.figures[group].get(measure)) for group in groups)] for measure in measures]
        tables.append(Table(f"{TASKS[task].title} ({task})", ["measure", *groups], rows))
    return tables
