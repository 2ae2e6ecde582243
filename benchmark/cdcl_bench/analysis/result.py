"""A scored submission: its per-query values, and the figures that derive from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcl_bench.arrays import Bools, Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.metrics.recall import Columns
from cdcl_bench.splits.split import PARTS, Split

if TYPE_CHECKING:
    import pandas as pd

Figures = dict[str, dict[str, float]]  # task, then metric
TVR_TYPES = ("v", "t", "vt")


@dataclass(frozen=True)
class Gallery:
    """The videos that were searched. Only results in the standard gallery of one subset can be compared."""

    name: str
    videos: int
    standard: bool


def summary(metric: str, values: Floats) -> float:
    """A metric's figure from its per-query values."""
    return 100 * float(values.mean())


@dataclass(frozen=True, repr=False)
class Result:
    """`values` maps task, then metric, to one value for each of the `queries`; NaN where it does not apply."""

    queries: Queries
    values: dict[str, Columns]
    split: Split | None
    subset: str | None
    gallery: Gallery
    warnings: list[str]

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
        if self.split is None or len(PARTS[self.subset or ""]) == 1:
            return {}
        subset = np.array([self.split.placement[name].subset for name in self.queries.videos])
        return {name: (subset == name)[self.queries.video] for name in PARTS[self.subset or ""]}

    @cached_property
    def types(self) -> dict[str, Bools]:
        """The queries of each type."""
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
            "protocol": self.queries.protocol,
            "metrics": self.metrics,
            **groups,
            "warnings": self.warnings,
        }

    def groups(self) -> dict[str, Figures]:
        """The figures of all queries, of each subset and of each type."""
        members = self.subsets | {f"type {name}": rows for name, rows in self.types.items()}
        return {"all": self.metrics} | {name: self.figures(rows) for name, rows in members.items()}

    def table(self) -> "pd.DataFrame":
        """One row for each task and metric, and one column for each of the `groups`."""
        import pandas as pd

        index = [(task, metric) for task, figures in self.metrics.items() for metric in figures]
        columns = {name: [group[task].get(metric) for task, metric in index] for name, group in self.groups().items()}
        return pd.DataFrame(columns, pd.MultiIndex.from_tuples(index, names=["task", "metric"]), dtype=float)

    def per_query(self) -> "pd.DataFrame":
        """One row a query, with a column such as `VMR R1@0.5` for each metric; shares run from 0 to 1."""
        import pandas as pd

        labels = {
            "query_id": self.queries.ids,
            "video_id": [query.video for query in self.queries],
            "subset": [self.split.placement[query.video].subset if self.split else "" for query in self.queries],
            "type": [query.type for query in self.queries],
        }
        values = {f"{task} {name}": column for task, columns in self.values.items() for name, column in columns.items()}
        return pd.DataFrame({**labels, **values})
