"""Heatmaps of where moments lie: relative start against relative end."""

import numpy as np
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.reading import Paths, read_annotations
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.saving import saved
from cdcl_bench.splits.assignment import SUBSETS
from cdcl_bench.splits.density import density, scott_kernel
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split, stored_splits

PIXELS = 240
TITLES = {"all": "All", "train": "Train", "val": "Val", "test_iid": "Test-IID", "test_ood": "Test-OOD"}


def plot_density(
    split: str | Split | None = None,
    output: PathLike | None = None,
    *,
    annotations: Paths = (),
    splits_dir: PathLike = DEFAULT_DIR,
) -> Figure:
    """Draw all moments of a split and each subset on one colour scale, or the moments of annotations alone.

    With neither, the only built split is drawn, or else the default one.
    """
    labels = read_annotations(annotations) if annotations else None
    if split is None and labels is not None:
        panels = {"all": labels}
    else:
        if split is None:
            built = {each.manifest.name for each in stored_splits(splits_dir) if each.built}
            split = built.pop() if len(built) == 1 else DEFAULT_NAME
        split = load_split(split, splits_dir)
        panels = {name: split.queries(name, labels) for name in SUBSETS if split.size(name)}
    for queries in panels.values():
        queries.with_moments().require("plot", times=True, durations=True)
    points = {name: queries.moments[0] for name, queries in panels.items()}
    points = {"all": np.concatenate(list(points.values()))} | points
    try:
        figure = heatmaps({TITLES[name]: moments for name, moments in points.items()})
    except InputError as error:
        raise InputError(f"{split or panels['all'].source}: {error}") from None
    return saved(figure, output)


def heatmaps(panels: dict[str, Floats]) -> Figure:
    """One panel for each set of relative spans, side by side."""
    return heatmap_figures(panels, [list(panels)])[0]


def heatmap_figures(panels: dict[str, Floats], groups: list[list[str]]) -> list[Figure]:
    """A figure for each group of titles, on one colour scale. All use the first panel's kernel, so none is smoother."""
    kernel = scott_kernel(next(iter(panels.values())))
    centres = (np.arange(PIXELS) + 0.5) / PIXELS
    grid = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
    maps = {
        title: density(points, grid, kernel) if len(points) else np.zeros(len(grid)) for title, points in panels.items()
    }
    highest = max(float(values.max()) for values in maps.values())
    return [_figure({title: panels[title] for title in titles}, maps, highest) for titles in groups]


def _figure(panels: dict[str, Floats], maps: dict[str, Floats], highest: float) -> Figure:
    norm = PowerNorm(0.5, 0, highest)
    figure = Figure(figsize=(1.95 * len(panels) + 1.2, 2.65), layout="compressed")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for ax, (title, points) in zip(axes, panels.items(), strict=True):
        image = ax.imshow(maps[title].reshape(PIXELS, PIXELS), "magma_r", norm, origin="lower", extent=(0, 1, 0, 1))
        image.set_clip_path(Polygon([(0, 0), (1, 1), (0, 1)], transform=ax.transData))
        ax.plot([0, 1], [0, 1], color="0.5", linewidth=0.6)
        ax.text(0.96, 0.05, f"{len(points):,}\nmoments", ha="right", color="0.3", fontsize=9)
        ax.set(xlabel="start / duration", xlim=(0, 1), ylim=(0, 1))
        ax.set_title(title, parse_math=False)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks([0, 0.5, 1], ["0", "0.5", "1"])
    axes[0].set_ylabel("end / duration")
    figure.colorbar(image, ax=axes, label="density (root scale)", pad=0.015, aspect=14)
    return figure
