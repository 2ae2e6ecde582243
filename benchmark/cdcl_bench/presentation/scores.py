"""A result in each output format of `score`."""

import json
from typing import Protocol

from cdcl_bench.measures.measure import Shown
from cdcl_bench.presentation.exports import result_csv
from cdcl_bench.presentation.official import official_qvhighlights, official_tvr
from cdcl_bench.presentation.tables import Table, drawn
from cdcl_bench.scoring.result import Result
from cdcl_bench.statistics.gaps import FEWEST_MATCHED_VIDEOS
from cdcl_bench.tasks import V2T, V2T_RULE, VMR

NO_MATCHED_GAP = f"A gap at equal lengths needs {FEWEST_MATCHED_VIDEOS} videos a side with moments of like lengths."
OFFICIAL = {"tvr": official_tvr, "qvhighlights": official_qvhighlights}
NO_ESTIMATE = "cannot be estimated"


class Bounded(Protocol):
    @property
    def value(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def format_result(result: Result, style: str = "table", *, full: bool = False) -> str:
    """The result as `table`, `json`, `csv`, `markdown`, `latex`, `tvr` or `qvhighlights`.

    The three kinds of table give one screen of headline figures, or with `full` every table.
    """
    if style == "json":
        return json.dumps(result.to_dict(), indent=2)
    if style == "csv":
        return result_csv(result)
    if style in OFFICIAL:
        return json.dumps(OFFICIAL[style](result), indent=4)
    return drawn(result_tables(result) if full else [summary_table(result)], style)


def with_interval(estimate: Bounded | None, sign: str = "", decimals: int = 2) -> str:
    """`decimals` are those of the interval's ends."""
    if estimate is None:
        return "-"
    return f"{estimate.value:{sign}.2f} [{estimate.low:.{decimals}f}, {estimate.high:.{decimals}f}]"


def _plain(figure: float | None) -> str:
    return "-" if figure is None else f"{figure:.2f}"


def _title(result: Result) -> str:
    return (
        f"{result.queries.source}: {len(result.queries):,} queries; gallery: {result.gallery.name} "
        f"({result.gallery.videos:,} videos); protocol: {result.protocol}. In brackets: 95% intervals over videos."
    )


def _conventions(result: Result) -> list[str]:
    notes = list(result.notes)
    if result.ties:
        notes.append(f"Tied queries: {', '.join(f'{task} {count:,}' for task, count in result.ties.items())}.")
    if V2T.name in result.values:
        notes.append(f"In V2T, {V2T_RULE}.")
    return notes


def summary_table(whole: Result) -> Table:
    """The headline figures with their gaps, and the blind floor."""
    result = whole.only({task: whole.shown(task, Shown.SUMMARY) for task in whole.values})
    groups = list(result.subsets) or ["all"]
    estimates = {group: result.estimates(result.members[group]) for group in groups}
    rows = []
    for task, columns in result.values.items():
        for metric in columns:
            row = [task, metric, *(with_interval(estimates[group][task].get(metric), decimals=1) for group in groups)]
            if result.gaps:
                gap = result.gaps.get(task, {}).get(metric)
                row.append(with_interval(gap.raw if gap else None, "+", 1))
            rows.append([*row, _plain(result.metrics[task][metric])] if result.subsets else row)
    header = ["task", "metric", *groups, *(["gap"] if result.gaps else []), *(["all"] if result.subsets else [])]
    notes = [note for note in (_gap_note(result), _blind_note(whole)) if note]
    return Table(_title(result), header, rows, 2, [*notes, *_conventions(result), "Add --full for every figure."])


def _gap_note(result: Result) -> str | None:
    if not result.gaps:
        return None
    definition = "The gap is test_iid minus test_ood."
    if not result.matched_queries:
        return definition
    task = VMR.name if VMR.name in result.gaps else next(iter(result.gaps))
    matched = result.gaps[task][result.headline(task)].length_matched
    if matched is None:
        return f"{definition} {NO_MATCHED_GAP}"
    figure = with_interval(matched, "+", 1)
    return (
        f"{definition} At equal moment lengths, that of {task} {result.headline(task)} is {figure}; {_basis(result)}."
    )


def _basis(result: Result) -> str:
    counts = [
        f"{count:,} of {int(result.subsets[name].sum()):,} {name}" for name, count in result.matched_queries.items()
    ]
    return f"it rests on {' and '.join(counts)} queries"


def _blind_note(result: Result) -> str | None:
    if not result.blind:
        return None
    groups = list(result.subsets) or ["all"]
    parts: list[str] = []
    metric = next(iter(result.blind.values())).headline(VMR.name)
    for name, whole in result.blind.items():
        blind = whole.only({VMR.name: [metric]})
        figures = " / ".join(_plain(blind.figures(result.members[group])[VMR.name][metric]) for group in groups)
        is_best = result.floor.chosen_on and not parts
        parts.append(f"{name} {figures} (the best on {result.floor.chosen_on})" if is_best else f"{name} {figures}")
    where = f" on {' / '.join(groups)}" if result.subsets else ""
    return f"Blind baselines see neither video nor query. Their VMR {metric}{where}: {', '.join(parts)}."


def result_tables(result: Result) -> list[Table]:
    makers = ((_main_table, True), (_type_table, result.types), (_blind_table, result.blind), (_gap_table, result.gaps))
    return [make(result) for make, applies in makers if applies]


def _main_table(result: Result) -> Table:
    rows = [
        [task, metric, *(with_interval(group[task].get(metric)) for group in result.intervals.values())]
        for task in result.values
        for metric in result.shown(task)
    ]
    return Table(_title(result), ["task", "metric", *result.intervals], rows, 2, _conventions(result))


def _type_table(result: Result) -> Table:
    names = [f"type {name}" for name in result.types]
    rows = [
        [task, metric, *(_plain(result.groups[name][task].get(metric)) for name in names)]
        for task in result.values
        for metric in result.shown(task)
    ]
    counts = ["", "queries", *(f"{int(members.sum()):,}" for members in result.types.values())]
    return Table("By query type", ["task", "metric", *names], [counts, *rows], labels=2)


def _blind_table(result: Result) -> Table:
    rows = [
        [name, metric, *(_plain(blind.groups[group][VMR.name].get(metric)) for group in result.intervals)]
        for name, blind in result.blind.items()
        for metric in blind.shown(VMR.name, Shown.SUMMARY)
    ]
    title = "VMR of blind baselines, which see neither video nor query"
    if result.floor.chosen_on:
        title += f"; {next(iter(result.blind))} is the best on {result.floor.chosen_on}"
    return Table(title, ["baseline", "metric", *result.intervals], rows, labels=2)


def _gap_table(result: Result) -> Table:
    rows = []
    for task, gaps in result.gaps.items():
        for metric in result.shown(task, Shown.SUMMARY):
            if metric in gaps:
                raw, matched = gaps[metric]
                rows.append(
                    [task, metric, with_interval(raw, "+"), with_interval(matched, "+") if matched else NO_ESTIMATE]
                )
    notes = (
        [f"The length-matched gap compares moments of like length; {_basis(result)}."] if result.matched_queries else []
    )
    return Table("Gap: test_iid minus test_ood", ["task", "metric", "raw", "length-matched"], rows, 2, notes)
