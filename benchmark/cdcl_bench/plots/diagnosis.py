"""The figures of a report."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cdcl_bench.diagnosis import BREAKDOWNS, Diagnosis
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.density import heatmaps
from cdcl_bench.plots.saving import saved

DARK, LIGHT = "#51127c", "#fca55d"
LABELS = {"position": "how common the moment's position is", "length": "moment length", "type": "query type"}


def _axes() -> tuple[Figure, Axes]:
    figure = Figure(figsize=(4.2, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plot_predictions(diagnosis: Diagnosis, output: PathLike | None = None) -> Figure:
    """Heatmaps of the training truth, the scored truth and the top predictions, on one colour scale."""
    panels = {"Training truth": diagnosis.prior} if diagnosis.prior_name == "training" else {}
    subset = (diagnosis.result.subset or "scored").capitalize()
    panels |= {f"{subset} truth": diagnosis.result.queries.moments[0], "Top predictions": diagnosis.predicted}
    return saved(heatmaps(panels), output)


def plot_recall(diagnosis: Diagnosis, output: PathLike | None = None, *, by: str = "position") -> Figure:
    """Recall with 95% intervals, from common to rare positions, by moment length or by query type."""
    if by not in BREAKDOWNS or not (groups := diagnosis.recall(by)):
        raise InputError(f"{diagnosis.result.queries.source}: its queries have no {by} to group them by.")
    value, low, high = np.transpose(list(groups.values()))
    figure, axes = _axes()
    axes.bar(
        range(len(groups)), value, 0.65, color=LIGHT, yerr=np.abs([value - low, high - value]), ecolor=DARK, capsize=3
    )
    axes.set_xticks(range(len(groups)), list(groups), parse_math=False, fontsize=9)
    axes.set(xlabel=LABELS[by], ylabel=f"{diagnosis.task} {diagnosis.metric} (%)", ylim=(0, None))
    return saved(figure, output)


def plot_prior(diagnosis: Diagnosis, output: PathLike | None = None) -> Figure:
    """How common the true and the predicted moments are among the training moments."""
    figure, axes = _axes()
    true, predicted, _ = diagnosis.commonness
    (shares, edges), (predicted_shares, _) = (np.histogram(values, 10, (0, 100)) for values in (true, predicted))
    axes.stairs(100 * shares / len(true), edges, fill=True, color=LIGHT, label="truth")
    axes.stairs(100 * predicted_shares / len(true), edges, color=DARK, linewidth=2, label="top predictions")
    axes.set(xlabel=f"{diagnosis.prior_name} moments that are rarer (%)", ylabel="queries (%)", xlim=(0, 100))
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return saved(figure, output)
