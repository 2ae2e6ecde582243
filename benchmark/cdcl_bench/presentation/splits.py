"""Splits as tables."""

from collections import defaultdict

import msgspec

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import some
from cdcl_bench.files.content import PathLike
from cdcl_bench.presentation.tables import Table
from cdcl_bench.splits.assignment import PERCENTAGES
from cdcl_bench.splits.card import card
from cdcl_bench.splits.inspection import LIST_COLUMNS, moved_videos, split_rows
from cdcl_bench.splits.manifest import format_shares
from cdcl_bench.splits.split import Split


def _title(split: Split) -> str:
    parameters = split.manifest.parameters
    facts = [f"criterion {parameters.criterion}"]
    if parameters.test_criterion:
        facts.append(f"test divided by {parameters.test_criterion}")
    if parameters.shares:
        facts.append(f"subsets {format_shares(parameters.shares)}")
    facts += [f"seed {parameters.seed}", f"digest {split.digest[:12]}"]
    faults = "".join(f"; {kind.replace('_', ' ')}: {count:,}" for kind, count in split.manifest.faults.items())
    return f"{split}: {', '.join(facts)}{faults}"


def _cell(value: object, decimals: int = 1) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.{decimals}f}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def count_table(split: Split) -> Table:
    rows = [[name, _cell(counts.videos), _cell(counts.queries)] for name, counts in split.manifest.subsets.items()]
    return Table(_title(split), ["subset", "videos", "queries"], rows)


def card_table(split: Split, labels: Queries | None = None) -> Table:
    figures = card(split, labels)
    rows = [
        [name, *(_cell(column.get(name), 2 if name.startswith("KS") else 1) for column in figures.values())]
        for name in dict.fromkeys(name for column in figures.values() for name in column)
    ]
    return Table(_title(split), ["", *figures], rows)


def list_table(splits_dir: PathLike) -> Table:
    rows = [list(map(_cell, row)) for row in split_rows(splits_dir)]
    return Table(f"Splits in {splits_dir}, and built in", LIST_COLUMNS, rows, labels=4)


def diff_table(old: Split, new: Split) -> Table:
    moves = defaultdict(list)
    for name, source, target in moved_videos(old, new):
        moves[source, target].append(name)
    same_annotations = old.manifest.annotations_digest == new.manifest.annotations_digest
    changes = [
        f"{sum(map(len, moves.values())):,} videos change subset",
        f"the annotations {'are the same' if same_annotations else 'differ'}",
    ]
    before, after = _settings(old), _settings(new)
    changes += [f"{key} {before[key]} becomes {after[key]}" for key in before if before[key] != after[key]]
    rows = [[*move, some(names, 1), _cell(len(names))] for move, names in sorted(moves.items())]
    return Table(f"{old} to {new}: {'; '.join(changes)}", ["from", "to", "ids", "videos"], rows, labels=3)


def _settings(split: Split) -> dict[str, object]:
    parameters = split.manifest.parameters
    return msgspec.structs.asdict(parameters) | {"shares": format_shares(parameters.shares or PERCENTAGES)}
