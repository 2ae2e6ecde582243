"""Entries as ranked tables: one for each split version, subset, gallery and task."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.leaderboard.entry import DEFAULT_FOLDER, Entry, Figure, TaskResults, entry_folders
from cdcl_bench.measures.registry import HEADLINE
from cdcl_bench.predictions.ranking import TASKS
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.statistics.significance import LEVEL, Evidence, differences, holm

if TYPE_CHECKING:
    import pandas as pd

FURTHER = {"VCMR": ("R1@0.7", "R10@0.5"), "VMR": ("R1@0.7", "mIoU")}  # beside the headline; for others R@5 and R@10


class Row(NamedTuple):
    entry: Entry
    rank: int | None
    objections: list[str]
    cells: list[Figure | Estimate | None]


@dataclass(frozen=True)
class Board:
    split: str
    subset: str
    gallery: str
    task: str
    header: list[str]
    rows: list[Row]
    has_gap: bool

    @property
    def heading(self) -> str:
        return f"{self.split}, {self.subset}"

    @property
    def metric(self) -> str:
        return HEADLINE[self.task]

    @property
    def file(self) -> str:
        return re.sub(r"[^\w.]+", "-", f"{self.split} {self.subset} {self.task} {self.gallery}").strip("-")

    @property
    def plot_limit(self) -> int:
        return 4 * math.ceil(max(1, *(cell.high for row in self.rows for cell in row.cells[:2] if cell)) / 4)

    def records(self) -> list[list[object]]:
        """A header, and for each entry plain values with the two ends of each interval."""
        columns = [f"{name}{end}" for name in self.header for end in ("", " low", " high")]
        rows: list[list[object]] = [
            [
                row.rank,
                row.entry.submission.method,
                row.entry.name,
                len(row.entry.submission.seeds),
                "; ".join(row.objections),
            ]
            + [x for cell in row.cells for x in ((cell.value, cell.low, cell.high) if cell else (None,) * 3)]
            for row in self.rows
        ]
        return [["rank", "method", "entry", "seeds", "not ranked", *columns], *rows]

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        header, *rows = self.records()
        return pd.DataFrame(rows, columns=header)


def shared_ranks(methods: list[Evidence]) -> list[int]:
    """One more than the number of methods that are significantly better, after Holm's correction over all pairs."""
    pairs = np.array(list(combinations(range(len(methods)), 2)), int).reshape(-1, 2)
    found = differences(methods, pairs.tolist()) if len(pairs) else None
    beaten = np.where(found.value > 0, pairs[:, 1], pairs[:, 0])[holm(found.p) < LEVEL] if found else pairs[:, 0]
    ranks: list[int] = (np.bincount(beaten, minlength=len(methods)) + 1).tolist()
    return ranks


def read_boards(folder: PathLike = DEFAULT_FOLDER) -> list[Board]:
    """From the stored results, so no labels are needed."""
    groups, digests = defaultdict(list), dict[str, str]()
    for entry in map(Entry.open, entry_folders(folder)):
        about, gallery = entry.submission, entry.results.gallery
        if digests.setdefault(about.split, about.split_digest) != about.split_digest:
            raise InputError(f"{entry.folder}: its {about.split} is not the {about.split} of other entries.")
        for task in entry.results.tasks:
            searched = "the true video" if task == "VMR" else f"{gallery.name} ({gallery.videos} videos)"
            groups[about.split, about.subset, TASKS.index(task), searched].append(entry)
    return [
        _board(split, subset, gallery, TASKS[task], own)
        for (split, subset, task, gallery), own in sorted(groups.items())
    ]


def _cells(results: TaskResults, task: str) -> dict[str, Figure | Estimate | None]:
    metric, further = HEADLINE[task], FURTHER.get(task, ("R@5", "R@10"))
    if "test_ood" not in results.figures:
        return {name: results.figures["all"].get(name) for name in (metric, *further)}
    ood, (raw, matched) = results.figures["test_ood"], results.gap or (None, None)
    cells = {f"OOD {metric}": ood[metric], f"IID {metric}": results.figures["test_iid"][metric]}
    return {**cells, "gap": raw, "matched gap": matched, **{f"OOD {name}": ood.get(name) for name in further}}


def _board(split: str, subset: str, gallery: str, task: str, entries: list[Entry]) -> Board:
    odd = ["non-standard gallery"] * (task != "VMR" and not entries[0].results.gallery.standard)
    ranked = [entry for entry in entries if not (entry.objections or odd)]
    ranks = shared_ranks([entry.results.tasks[task].evidence for entry in ranked])
    rank_of = {entry.name: rank for entry, rank in zip(ranked, ranks, strict=True)}
    cells = [_cells(entry.results.tasks[task], task) for entry in entries]
    rows = [
        Row(e, rank_of.get(e.name), e.objections + odd, list(own.values()))
        for e, own in zip(entries, cells, strict=True)
    ]
    rows.sort(key=lambda row: (row.rank or math.inf, -row.cells[0].value if row.cells[0] else 0))
    return Board(split, subset, gallery, task, list(cells[0]), rows, "gap" in cells[0])
