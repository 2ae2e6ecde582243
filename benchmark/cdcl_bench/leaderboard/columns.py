"""The columns of a board, each with the sentence that explains it."""

from collections.abc import Callable
from typing import NamedTuple

from cdcl_bench.leaderboard.entry import Entry
from cdcl_bench.leaderboard.results import Figure, ranked_group
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.tasks import Task

Cell = Figure | Estimate | None
ANYWHERE = "recall anywhere"
_PREFIXES = {"test_ood": "OOD", "test_iid": "IID", "all": "all"}


class Column(NamedTuple):
    name: str
    cell: Callable[[Entry], Cell]
    term: str  # what a reader must know to read it
    explanation: str


def columns_of(task: Task, entries: list[Entry]) -> list[Column]:
    """Those that at least one entry has a figure for, beginning with the one that ranks."""
    group = ranked_group(entries[0].results.tasks[task.name].figures)
    has_sides = group != "all"

    def figure(group: str, measure: str) -> Column:
        def cell(entry: Entry) -> Cell:
            return entry.results.tasks[task.name].figures.get(group, {}).get(measure)

        name = f"{_PREFIXES[group]} {measure}" if has_sides else measure
        return Column(name, cell, measure, task.measures()[measure].description)

    columns = [figure(group, task.headline)]
    if has_sides:
        columns.append(figure("test_iid", task.headline))
    columns += [_lead(task), *_gaps(task)]
    columns += _anywhere(task)
    columns += [figure(group, measure) for measure in task.columns[1:]]
    if has_sides:  # papers quote their figures on all the queries
        claimed = {key for entry in entries for key in entry.submission.claimed}
        quoted = [measure for measure in task.columns[1:] if f"{task.name} {measure}" in claimed]
        columns += [figure("all", measure) for measure in [task.headline, *quoted]]
    return [column for column in columns if any(map(column.cell, entries))]


def _lead(task: Task) -> Column:
    def cell(entry: Entry) -> Cell:
        lead = entry.results.tasks[task.name].lead
        return lead.difference if lead else None

    if task.searches_gallery:
        blind = (
            "A blind search picks a video at random, so it is right at most once in as many tries as there are videos."
        )
    else:
        blind = "A blind baseline sees neither the video nor the query, and answers where moments usually lie."
    return Column("over blind", cell, "over blind", f"The ranked figure less that of a blind baseline. {blind}")


def _anywhere(task: Task) -> list[Column]:
    def cell(entry: Entry) -> Cell:
        return entry.results.probe.anywhere if entry.results.probe else None

    explanation = (
        f"{task.headline} when each test moment is moved to five places in its video, averaged over the places. Only "
        "position changes, so this probe can tell whether a method leans on it: see the verdict under the method's "
        "name. Entries need not have one."
    )
    return (
        [Column(ANYWHERE, cell, ANYWHERE, explanation)] if task.ranks == "moments" and not task.searches_gallery else []
    )


def _gaps(task: Task) -> list[Column]:
    def raw(entry: Entry) -> Cell:
        gap = entry.results.tasks[task.name].gap
        return gap.raw if gap else None

    def matched(entry: Entry) -> Cell:
        gap = entry.results.tasks[task.name].gap
        return gap.length_matched if gap else None

    return [
        Column(
            "gap", raw, "gap", f"{task.headline} on test-IID less that on test-OOD: what is lost on unusual moments."
        ),
        Column(
            "matched gap",
            matched,
            "matched gap",
            "The same gap between moments of like length. Long moments are easier to hit, and the two sides differ in "
            "length as well as in position. A dash means that too few moments have a like one on the other side.",
        ),
    ]
