"""The figure of recall by place."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.saving import saved
from cdcl_bench.probes.edits import PLACE_NAMES, PLACES
from cdcl_bench.probes.result import ProbeResult

COLOURS = ("#51127c", "#e8710a", "#0072b2", "#009e73", "#cc79a7", "#555555")  # told apart with any colour vision
MARKERS = "os^DvPX"  # for print in grey
WIDTH, HEIGHT, LEGEND_LINE = 4.2, 2.8, 0.21  # inches


def plot_places(
    results: ProbeResult | Sequence[ProbeResult] | Mapping[str, ProbeResult],
    output: PathLike | None = None,
    *,
    title: str | None = None,
) -> Figure:
    """Each method's recall at the five places, with 95% intervals. A dict gives their names for the legend."""
    if isinstance(results, Mapping):
        results = [replace(result, name=name) for name, result in results.items()]
    results = [results] if isinstance(results, ProbeResult) else results
    if not results or not all(result.findings for result in results):
        raise InputError("Recall by place needs the move probe. Make the probe with --kind move.")
    figure = Figure(figsize=(WIDTH, HEIGHT + LEGEND_LINE * (len(results) + bool(title))), layout="constrained")
    axes = figure.subplots()
    lines = []
    for result, colour, marker in zip(results, cycle(COLOURS), cycle(MARKERS)):
        value, low, high = np.transpose([result.place_intervals[place][result.metric] for place in PLACES])
        axes.fill_between(PLACES, low, high, color=colour, alpha=0.15, linewidth=0)
        lines += axes.plot(PLACES, value, color=colour, marker=marker, markersize=5, clip_on=False)
    axes.set_xticks(PLACES, [f"{place:g}\n{PLACE_NAMES[place]}" for place in PLACES])
    axes.set(xlabel="place of the same moment in its video", ylabel=f"{results[0].metric} (%)", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    labels = [f"{result.name}: {result.verdict}" for result in results]
    legend = figure.legend(lines, labels, loc="outside upper center", frameon=False, labelspacing=0.3, title=title)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return saved(figure, output)
