"""Entries as tables. Only entries that were scored on the same queries by the same rules share one."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from cdcl_bench.datasets.reading import Paths
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.leaderboard.checking import read_entries
from cdcl_bench.leaderboard.columns import ANYWHERE, Cell, Column, columns_of
from cdcl_bench.leaderboard.entry import DEFAULT_FOLDER, Entry
from cdcl_bench.leaderboard.results import TOLERANCE, Lead, TaskResults, ranked_group
from cdcl_bench.leaderboard.sources import Sources
from cdcl_bench.splits.store import DEFAULT_DIR
from cdcl_bench.statistics.significance import LEVEL, differences, holm
from cdcl_bench.tasks import TASKS

if TYPE_CHECKING:
    import pandas as pd


class Terms(NamedTuple):
    """What entries must have in common to share a table. Tables are shown in this order."""

    split: str
    subset: str
    task_order: int
    odd_gallery: bool
    rules: tuple[str, ...]
    selected_on_scored_val: bool
    gallery: str


class Row(NamedTuple):
    entry: Entry
    rank: int | None
    behind_first: bool  # significantly so, by the paired test
    objections: list[str]
    cells: list[Cell]


@dataclass(frozen=True)
class Board:
    """The first of the `columns` is the one that ranks the `rows`."""

    terms: Terms
    task: str
    columns: list[Column]
    rows: list[Row]

    @property
    def split(self) -> str:
        return self.terms.split

    @property
    def subset(self) -> str:
        return self.terms.subset

    @property
    def gallery(self) -> str:
        return self.terms.gallery

    @property
    def header(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def file(self) -> str:
        """A name that no other board has."""
        selection = "selected on val" if self.terms.selected_on_scored_val else ""
        return plain_name(self.split, self.subset, self.task, self.gallery, selection, *self.terms.rules)

    @cached_property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.rank]

    @property
    def has_probes(self) -> bool:
        return ANYWHERE in self.header

    @property
    def blind(self) -> Lead | None:
        """The blind baseline, which is the same for every entry."""
        leads = (row.entry.results.tasks[self.task].lead for row in self.rows)
        return next(filter(None, leads), None)

    @property
    def highest(self) -> float:
        """The upper end of the highest interval of the headline measure."""
        cells = [cell for row in self.rows for cell in row.cells[:2] if cell]
        return max(cell.high for cell in cells)

    def records(self) -> list[list[object]]:
        """A header, and for each entry plain values with the two ends of each interval."""
        figures = [f"{name}{end}" for name in self.header for end in ("", " low", " high")]
        header = ["rank", "method", "entry", "seeds", "not ranked", *figures, "significantly behind first", "checked"]
        if not self.has_probes:
            return [[*header], *map(_record, self.rows)]
        return [[*header, "verdict"], *([*_record(row), _verdict(row.entry)] for row in self.rows)]

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        header, *rows = self.records()
        return pd.DataFrame(rows, columns=header)


def read_boards(
    folder: PathLike = DEFAULT_FOLDER, *, splits_dir: PathLike = DEFAULT_DIR, copies: Paths = ()
) -> list[Board]:
    """The tables of all entries. Those whose labels and predictions are not at hand are not `checked`."""
    return boards_of(read_entries(folder, Sources(splits_dir, copies, download=False)))


def boards_of(entries: list[Entry]) -> list[Board]:
    digests: dict[str, str] = {}
    groups: dict[Terms, list[Entry]] = defaultdict(list)
    for entry in entries:
        about = entry.submission
        if digests.setdefault(about.split, about.split_digest) != about.split_digest:
            raise InputError(f"{entry.folder}: its {about.split} is not the {about.split} of other entries.")
        for task in entry.results.tasks:
            groups[_terms(entry, task)].append(entry)
    return [_board(terms, groups[terms]) for terms in sorted(groups)]


def plain_name(*parts: str) -> str:
    """For a file or an address."""
    return re.sub(r"[^\w.]+", "-", " ".join(parts)).strip("-")


def _terms(entry: Entry, task: str) -> Terms:
    if task not in TASKS:
        raise InputError(f"{entry.folder}: has results for {task}, which is no task.")
    about, gallery, searches = entry.submission, entry.results.gallery, TASKS[task].searches_gallery
    return Terms(
        about.split,
        about.subset,
        task_order=list(TASKS).index(task),
        odd_gallery=searches and not gallery.standard,
        rules=_rules(entry, task),
        selected_on_scored_val=about.selected_on_scored_val,
        gallery=f"{gallery.name} ({gallery.videos} videos)" if searches else "the true video",
    )


def _rules(entry: Entry, task: str) -> tuple[str, ...]:
    if entry.results.by_paragraph:
        return ("the sentences of a video are one paragraph",)
    return entry.submission.scoring.rules if TASKS[task].ranks == "moments" else ()


def _board(terms: Terms, entries: list[Entry]) -> Board:
    task = list(TASKS)[terms.task_order]
    columns = columns_of(TASKS[task], entries)
    figure = {entry.name: _ranked_figure(entry, task) for entry in entries}
    entries = sorted(entries, key=lambda entry: (bool(entry.objections), -figure[entry.name], entry.name))
    ranked = [] if terms.odd_gallery else [entry for entry in entries if not entry.objections]
    behind = _behind_first(ranked, task)
    rows = []
    for place, entry in enumerate(entries):
        cells = [column.cell(entry) for column in columns]
        if place < len(ranked):
            better = sum(figure[other.name] > figure[entry.name] + TOLERANCE for other in ranked[:place])
            rows.append(Row(entry, better + 1, behind[place], [], cells))
        else:
            objections = [*entry.objections, "non-standard gallery"] if terms.odd_gallery else entry.objections
            rows.append(Row(entry, None, False, objections, cells))
    return Board(terms, task, columns, rows)


def _ranked_figure(entry: Entry, task: str) -> float:
    results: TaskResults = entry.results.tasks[task]
    figure = results.figures.get(ranked_group(results.figures), {}).get(TASKS[task].headline)
    if figure is None:
        raise InputError(f"{entry.folder}: its results lack {task} {TASKS[task].headline}, by which it is ranked.")
    return figure.value


def _behind_first(ranked: list[Entry], task: str) -> list[bool]:
    """Which method is first depends on the same data, so Holm's correction is over all pairs, not only its own."""
    methods = [entry.results.tasks[task].evidence for entry in ranked]
    for entry, method in zip(ranked, methods, strict=True):
        if method.counts != methods[0].counts or len(method.sums) != len(method.counts):
            raise InputError(
                f"{entry.folder}: its {task} covers other queries than that of {ranked[0].name}. "
                "Run cdcl-bench leaderboard check."
            )
    if len(methods) < 2:
        return [False] * len(methods)
    found = differences(methods, list(combinations(range(len(methods)), 2)))
    significant = (holm(found.p) < LEVEL) & (found.value > 0)
    return [False, *significant[: len(methods) - 1].tolist()]  # the pairs with the first come first


def _record(row: Row) -> list[object]:
    about = row.entry.submission
    record: list[object] = [row.rank, about.method, row.entry.name, len(about.seeds), "; ".join(row.objections)]
    for cell in row.cells:
        record += [cell.value, cell.low, cell.high] if cell else [None, None, None]
    return [*record, row.behind_first, row.entry.checked]


def _verdict(entry: Entry) -> str | None:
    return entry.results.probe.verdict if entry.results.probe else None
