"""A scored submission: its per-query values, and the figures that derive from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcl_bench.arrays import Bools
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.measures.ranks import V2T_RULE
from cdcl_bench.measures.recall import Columns
from cdcl_bench.scoring.blind_floor import blind_values
from cdcl_bench.splits.split import PARTS, Split
from cdcl_bench.statistics.gaps import Gap, gaps
from cdcl_bench.statistics.intervals import ByMetric, estimates, summary
from cdcl_bench.statistics.resampling import Estimate

if TYPE_CHECKING:
    import pandas as pd

Figures = ByMetric[float]
TVR_TYPES = ("v", "t", "vt")


@dataclass(frozen=True)
class Gallery:
    """The videos that were searched. Only results in the standard gallery of one subset can be compared."""

    name: str
    videos: int
    standard: bool


def _plain(value: Any) -> Any:
    value = value._asdict() if hasattr(value, "_asdict") else value
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value


@dataclass(frozen=True, repr=False)
class Result:
    """`values` maps task, then metric, to one value for each of the `queries`; NaN where it does not apply."""

    queries: Queries
    split: Split | None
    subset: str | None
    labels: Queries | None
    values: dict[str, Columns]
    gallery: Gallery
    warnings: list[str]
    ties: dict[str, int] = field(default_factory=dict)
    seed: int = 0

    def __repr__(self) -> str:
        return f"<{', '.join(self.values)} on {self.queries.source}>"

    @cached_property
    def metrics(self) -> Figures:
        """Task, then metric, to an unrounded figure; shares are in per cent."""
        return self.figures(np.ones(len(self.queries), bool))

    def figures(self, rows: Bools) -> Figures:
        """The figures of some of the queries."""
        return {
            task: {
                metric: summary(metric, chosen)
                for metric, values in columns.items()
                if len(chosen := values[rows & ~np.isnan(values)])
            }
            for task, columns in self.values.items()
        }

    @cached_property
    def subsets(self) -> dict[str, Bools]:
        """The queries of each subset, where several were scored together."""
        if self.split is None:
            return {}
        column = np.array([query.subset for query in self.queries])
        found = {name: column == name for name in PARTS[self.subset or ""] if self.split.size(name)}
        return found if len(found) > 1 else {}

    @cached_property
    def intervals(self) -> dict[str, ByMetric[Estimate]]:
        """Figures with 95% intervals, for "all" queries and for each subset."""
        video = self.queries.video_rank
        return {name: estimates(self.values, video, self.members[name], self.seed) for name in ["all", *self.subsets]}

    @cached_property
    def gaps(self) -> ByMetric[Gap]:
        """Test-IID minus test-OOD, for a `test` submission. Corpus tasks have none unless they shared its gallery."""
        values = {task: columns for task, columns in self.values.items() if task == "VMR" or self.gallery.standard}
        if not (values and self.split and self.split.has_gap(self.subset)):
            return {}
        return gaps(values, self.queries, self.subsets["test_iid"], self.seed)

    @cached_property
    def blind(self) -> "dict[str, Result]":
        """The blind baseline that is best on val and then the whole video, where the split has training labels."""
        if self.split is None or not {"VMR", "VCMR"} & self.values.keys():
            return {}
        deepest = [metric for columns in self.values.values() for metric in columns if metric.startswith("R100@")]
        found = blind_values(self.split, self.queries, sorted({float(name[5:]) for name in deepest}), self.labels)
        return {name: replace(self, values={"VMR": values}, warnings=[]) for name, values in found.items()}

    @property
    def protocol(self) -> str:
        return (
            "expected rank under ties"
            if self.ties
            else self.queries.protocol + ", labels clipped" * self.queries.relative
        )

    @cached_property
    def types(self) -> dict[str, Bools]:
        """The queries of each type."""
        if self.ties:
            return {}
        kinds = [query.type for query in self.queries]
        present, column = set(kinds) - {""}, np.array(kinds)
        return {name: column == name for name in [*TVR_TYPES, *sorted(present)] if name in present}

    def to_dict(self) -> dict[str, Any]:
        """What `score --format json` prints."""
        groups = {
            key: {name: {"queries": int(rows.sum()), "metrics": self.figures(rows)} for name, rows in members.items()}
            for key, members in (("by_subset", self.subsets), ("by_type", self.types))
        }
        return {
            "split": self.split and self.split.manifest.name,
            "version": self.split and self.split.manifest.version,
            "subset": self.subset,
            "gallery": self.gallery.name,
            "gallery_videos": self.gallery.videos,
            "standard_gallery": self.gallery.standard,
            "queries": len(self.queries),
            "protocol": self.protocol,
            "metrics": self.metrics,
            "intervals": {name: _plain(found) for name, found in self.intervals.items()},
            "gaps": _plain(self.gaps),
            "best_blind": next(iter(self.blind), None),
            "blind": {
                name: {group: each.groups[group] for group in self.intervals} for name, each in self.blind.items()
            },
            **groups,
            **({"tied_queries": self.ties, "v2t_rule": V2T_RULE} if self.ties else {}),
            "warnings": self.warnings,
        }

    @cached_property
    def members(self) -> dict[str, Bools]:
        """The queries of each group: all, each subset and each type."""
        types = {f"type {name}": rows for name, rows in self.types.items()}
        return {"all": np.ones(len(self.queries), bool)} | self.subsets | types

    @cached_property
    def groups(self) -> dict[str, Figures]:
        """The figures of each group."""
        return {name: self.metrics if name == "all" else self.figures(rows) for name, rows in self.members.items()}

    def table(self) -> "pd.DataFrame":
        """One row for each task and metric, and one column for each of the `groups`."""
        import pandas as pd

        index = [(task, metric) for task, figures in self.metrics.items() for metric in figures]
        columns = {name: [group[task].get(metric) for task, metric in index] for name, group in self.groups.items()}
        return pd.DataFrame(columns, pd.MultiIndex.from_tuples(index, names=["task", "metric"]), dtype=float)

    def per_query(self) -> "pd.DataFrame":
        """One row a query, with a column such as `VMR R1@0.5` for each metric; shares run from 0 to 1."""
        import pandas as pd

        labels = {
            "query_id": self.queries.ids,
            "video_id": [query.video for query in self.queries],
            "subset": [query.subset if self.split else "" for query in self.queries],
            "type": [query.type for query in self.queries],
        }
        values = {f"{task} {name}": column for task, columns in self.values.items() for name, column in columns.items()}
        return pd.DataFrame({**labels, **values})
