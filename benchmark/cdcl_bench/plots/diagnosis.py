"""The figures that describe moment predictions."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cdcl_bench.arrays import Floats
from cdcl_bench.diagnosis import Diagnosis
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.density import heatmaps
from cdcl_bench.plots.saving import saved
from cdcl_bench.splits.density import density

DARK, LIGHT = "#51127c", "#fca55d"
GROUPED_BY = {"position": "place of the moment", "length": "moment length (s)", "type": "query type"}
MOST_LABEL_CHARACTERS = 22


def _axes(height: float = 2.9) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.2, height), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def heatmap_panels(diagnosis: Diagnosis) -> dict[str, Floats]:
    panels = {"Training truth": diagnosis.prior} if diagnosis.prior_name == "training" else {}
    subset = (diagnosis.result.subset or "scored").capitalize()
    return panels | {f"{subset} truth": diagnosis.result.queries.moments[0], "Top predictions": diagnosis.predicted}


def plot_predictions(diagnosis: Diagnosis, output: PathLike | None = None) -> Figure:
    """Heatmaps of the training truth, the scored truth and the top predictions, on one colour scale."""
    return saved(heatmaps(heatmap_panels(diagnosis)), output)


def plot_recall(diagnosis: Diagnosis, output: PathLike | None = None, *, by: str = "position") -> Figure:
    """Recall with 95% intervals and counts: by the place of the true moment, by its length, or by query type."""
    slices = diagnosis.slices(by)
    if not slices:
        raise InputError(f"{diagnosis.result.queries.source}: its queries have no {by} to group them by.")
    value, low, high = np.transpose([each.recall for each in slices.values()])
    figure, axes = _axes(height=min(0.9 + 0.35 * len(slices), 30))
    rows = range(len(slices))
    axes.barh(rows, value, 0.65, color=LIGHT, xerr=np.abs([value - low, high - value]), ecolor=DARK, capsize=3)
    labels = [f"{name[:MOST_LABEL_CHARACTERS]} (n = {each.queries:,})" for name, each in slices.items()]
    axes.set_yticks(rows, labels, parse_math=False)
    axes.invert_yaxis()
    axes.set(xlabel=f"{diagnosis.task} {diagnosis.metric} (%)", xlim=(0, None))
    figure.suptitle(f"By {GROUPED_BY[by]}", fontsize="medium")
    return saved(figure, output)


def plot_prior(diagnosis: Diagnosis, output: PathLike | None = None) -> Figure:
    """How common the true and the predicted moments are among the training moments."""
    ladder = np.sort(density(diagnosis.prior))

    def histogram(spans: Floats) -> tuple[Floats, Floats]:
        rarer = 100 * np.searchsorted(ladder, density(diagnosis.prior, spans)) / len(ladder)
        counts, edges = np.histogram(rarer, 10, (0, 100))
        return 100 * counts / len(spans), edges

    figure, axes = _axes()
    truth = diagnosis.result.queries.main_moments[diagnosis.answered]
    axes.stairs(*histogram(truth), fill=True, color=LIGHT, label="truth")
    axes.stairs(*histogram(diagnosis.predicted), color=DARK, linewidth=2, label="top predictions")
    axes.set(xlabel=f"{diagnosis.prior_name} moments that are rarer (%)", ylabel="queries (%)", xlim=(0, 100))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return saved(figure, output)
