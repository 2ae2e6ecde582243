"""Scored predictions: their per-query values, and the figures that derive from them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from cdcl_bench.arrays import Bools, Floats
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.findings import Finding
from cdcl_bench.measures.measure import Measure, Shown
from cdcl_bench.predictions.ranking import Predictions
from cdcl_bench.predictions.reading import AnyPredictions
from cdcl_bench.scoring.blind_floor import Floor, blind_floor
from cdcl_bench.scoring.gallery import Gallery
from cdcl_bench.scoring.measuring import per_query_values
from cdcl_bench.scoring.per_query import describe_queries
from cdcl_bench.scoring.rules import Rules
from cdcl_bench.scoring.views import moments_in_true_video, views_of
from cdcl_bench.splits.split import PARTS, Split
from cdcl_bench.statistics.gaps import Gap, gaps, in_shared_cells, length_cells
from cdcl_bench.statistics.intervals import ByMetric, estimates
from cdcl_bench.statistics.resampling import Estimate
from cdcl_bench.tasks import TASKS, V2T_RULE, VMR

if TYPE_CHECKING:
    import pandas as pd

Figures = ByMetric[float]
TVR_TYPES = ("v", "t", "vt")


@dataclass(frozen=True, repr=False, kw_only=True)
class Result:
    queries: Queries
    split: Split | None
    subset: str | None
    labels: Queries | None  # of the whole split, where the user gave them
    values: ByMetric[Floats]  # task, then metric, to one value for each of the `queries`; NaN where it does not count
    measures: ByMetric[Measure]
    gallery: Gallery
    predictions: AnyPredictions  # as they were scored: with the labels' ids, and in seconds
    rules: Rules
    seed: int
    longest_lists: dict[str, int]
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on conventions that the figures depend on
    ties: dict[str, int] = field(default_factory=dict)  # queries whose true answer is tied, by task
    by_paragraph: bool = False
    brief: bool = False  # only the figures of the summary were computed

    def __repr__(self) -> str:
        return f"<{', '.join(self.values)} on {self.queries.source}>"

    def _repr_html_(self) -> str:
        return self.table(Shown.SUMMARY).to_html(float_format="{:.2f}".format, na_rep="-")

    @property
    def warnings(self) -> list[str]:
        return [finding.text for finding in self.findings]

    @property
    def text_video(self) -> bool:
        return any(TASKS[task].text_video for task in self.values)

    @property
    def protocol(self) -> str:
        if self.text_video:
            return "paragraph retrieval, expected rank under ties" if self.by_paragraph else "expected rank under ties"
        variants = {"labels clipped": self.queries.relative, "strict IoU": self.rules.strict_iou}
        return ", ".join([self.queries.protocol, *(name for name, applies in variants.items() if applies)])

    def shown(self, task: str, level: Shown = Shown.FULL_TABLES) -> list[str]:
        """The metrics that an output of this length shows. A recall that the lists are too short for is left out."""
        longest = self.longest_lists[task]
        is_cut_off = TASKS[task].text_video and longest < len(self.queries.videos)

        def is_shown(measure: Measure) -> bool:
            if level < Shown.EXPORTS and measure.k > max(longest, 1) and (longest <= 1 or is_cut_off):
                return False
            return measure.shown <= level or TASKS[task].in_summary(measure)

        measures, values = self.measures[task], self.values[task]
        return [name for name in values if is_shown(measures[name]) and not np.isnan(values[name]).all()]

    def headline(self, task: str) -> str:
        """The task's own, or its first metric where --iou leaves that out."""
        own = TASKS[task].headline
        return own if own in self.shown(task) else next(iter(self.values[task]))

    # Groups of queries, each as a mask.

    @cached_property
    def subsets(self) -> dict[str, Bools]:
        """Each subset, where several were scored together."""
        if self.split is None or self.subset is None:
            return {}
        column = np.array(self.queries.subsets)
        found = {name: column == name for name in PARTS[self.subset] if name in self.queries.subsets}
        return found if len(found) > 1 else {}

    @cached_property
    def types(self) -> dict[str, Bools]:
        present = set() if self.text_video else set(self.queries.types) - {""}
        column = np.array(self.queries.types)
        return {name: column == name for name in [*TVR_TYPES, *sorted(present)] if name in present}

    @cached_property
    def members(self) -> dict[str, Bools]:
        """All queries, each subset and each type."""
        types = {f"type {name}": rows for name, rows in self.types.items()}
        return {"all": np.ones(len(self.queries), bool)} | self.subsets | types

    # Figures.

    @cached_property
    def metrics(self) -> Figures:
        """Task, then metric, to an unrounded figure. Percentages run to 100."""
        return self.figures(np.ones(len(self.queries), bool))

    @cached_property
    def groups(self) -> dict[str, Figures]:
        """The figures of each of the `members`."""
        return {name: self.metrics if name == "all" else self.figures(rows) for name, rows in self.members.items()}

    def figures(self, rows: Bools) -> Figures:
        """Of some of the queries."""
        found: Figures = {task: {} for task in self.values}
        for task, columns in self.values.items():
            for name, values in columns.items():
                counting = values[rows & ~np.isnan(values)]
                if len(counting):
                    found[task][name] = self.measures[task][name].figure(counting)
        return found

    def estimates(self, rows: Bools) -> ByMetric[Estimate]:
        """The figures of some of the queries, with 95% intervals."""
        return estimates(self.values, self.measures, self.queries.video_rank, rows, self.seed)

    @cached_property
    def intervals(self) -> dict[str, ByMetric[Estimate]]:
        """For "all" queries and for each subset."""
        return {name: self.estimates(self.members[name]) for name in ["all", *self.subsets]}

    def only(self, metrics: dict[str, list[str]]) -> "Result":
        """With these metrics of each task. An output that shows few need not resample all."""
        return replace(
            self, values={task: {name: self.values[task][name] for name in metrics[task]} for task in metrics}
        )

    def has_gap(self, task: str) -> bool:
        """A task that searches a gallery has one only if test-IID and test-OOD were searched as one."""
        is_fair = self.gallery.standard or not TASKS[task].searches_gallery
        return is_fair and self.subsets.keys() == set(PARTS["test"])

    @cached_property
    def gaps(self) -> ByMetric[Gap]:
        """Test-IID minus test-OOD, for predictions on `test`."""
        values = {task: columns for task, columns in self.values.items() if self.has_gap(task)}
        return gaps(values, self.measures, self.queries, self.subsets["test_iid"], self.seed) if values else {}

    @cached_property
    def matched_queries(self) -> dict[str, int]:
        """How many queries of test-IID and of test-OOD the length-matched gaps rest on."""
        cells = length_cells(self.queries) if self.gaps else None
        if cells is None:
            return {}
        is_shared = in_shared_cells(cells, self.subsets["test_iid"])
        return {name: int((is_shared & rows).sum()) for name, rows in self.subsets.items()}

    @cached_property
    def floor(self) -> Floor:
        if not any(TASKS[task].ranks == "moments" for task in self.values):
            return Floor({})
        return blind_floor(self.queries, self.split, self.labels)

    @cached_property
    def blind(self) -> "dict[str, Result]":
        """The VMR of blind baselines on the same queries. With training labels, the first is the best on val."""
        results, measures = {}, VMR.measures(self.rules.ious, self.brief)
        for name, predictions in self.floor.predictions.items():
            view = views_of(predictions, self.queries, self.rules.strict_iou)[VMR.name]
            results[name] = replace(
                self,
                values={VMR.name: per_query_values(view, measures, len(self.queries))},
                measures={VMR.name: measures},
                predictions=predictions,
                longest_lists={VMR.name: view.longest_list},
                findings=[],
                notes=[],
                ties={},
            )
        return results

    def top_spans(self, task: str = VMR.name) -> Floats:
        """(queries, 2) seconds of each query's best prediction in its true video; NaN where it has none."""
        assert isinstance(self.predictions, Predictions)
        moments = moments_in_true_video(self.predictions, task, self.queries)
        answered, best = np.unique(moments.query, return_index=True)
        spans = np.full((len(self.queries), 2), np.nan)
        spans[answered] = np.stack([moments.start[best], moments.end[best]], axis=1)
        return spans

    # Exports.

    def to_dict(self) -> dict[str, Any]:
        """What `score --format json` prints."""

        def described(groups: dict[str, Bools]) -> dict[str, Any]:
            return {name: {"queries": int(rows.sum()), "metrics": self.figures(rows)} for name, rows in groups.items()}

        record = {
            "split": self.split and self.split.manifest.name,
            "version": self.split and self.split.manifest.version,
            "subset": self.subset,
            "gallery": self.gallery.name,
            "gallery_videos": self.gallery.videos,
            "standard_gallery": self.gallery.standard,
            "queries": len(self.queries),
            "protocol": self.protocol,
            "metrics": self.metrics,
            "intervals": _plain(self.intervals),
            "gaps": _plain(self.gaps),
            "length_matched_queries": self.matched_queries,
            "best_blind": next(iter(self.blind)) if self.floor.chosen_on else None,
            "blind": {name: {key: each.groups[key] for key in self.intervals} for name, each in self.blind.items()},
            "by_subset": described(self.subsets),
            "by_type": described(self.types),
        }
        if self.ties:
            record["tied_queries"] = self.ties
        if self.text_video:
            record["v2t_rule"] = V2T_RULE
        return record | {"warnings": self.warnings, "notes": self.notes}

    def table(self, level: Shown = Shown.EXPORTS) -> "pd.DataFrame":
        """One row for each task and metric, and one column for each of the `groups`."""
        import pandas as pd

        index = [(task, metric) for task in self.values for metric in self.shown(task, level)]
        columns = {name: [group[task].get(metric) for task, metric in index] for name, group in self.groups.items()}
        return pd.DataFrame(columns, pd.MultiIndex.from_tuples(index, names=["task", "metric"]), dtype=float)

    def per_query(self) -> "pd.DataFrame":
        """One row a query: its labels, its top prediction, and a column such as `VMR R1@0.5` for each metric."""
        import pandas as pd

        values = {f"{task} {name}": column for task, columns in self.values.items() for name, column in columns.items()}
        return pd.DataFrame(describe_queries(self.queries, self.predictions, self.split is not None) | values)


def _plain(value: Any) -> Any:
    """With dicts in place of named tuples, at any depth."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value
