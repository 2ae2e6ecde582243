"""The whole workflow on a synthetic corpus, with no network and no data."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries, with_strong_prior
from cdcl_bench.files.atomic import check_writable, write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.density import plot_density
from cdcl_bench.plots.places import plot_places
from cdcl_bench.predictions.reading import write_predictions
from cdcl_bench.probes.result import ProbeResult
from cdcl_bench.probes.running import run_probe
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.splits.build import make_split
from cdcl_bench.splits.split import Split

if TYPE_CHECKING:
    import pandas as pd

NAME, DENSITY_FIGURE, PLACES_FIGURE = "synthetic", "synthetic-density.png", "synthetic-places.png"
VIDEOS = 1200
SHOWN = [("VMR", "R1@0.5"), ("VCMR", "R10@0.5"), ("T2V", "R@10")]
PROBED_BLIND = ("fixed-window", "chance")


class Demo(NamedTuple):
    figures: "pd.DataFrame"
    probes: list[ProbeResult]


def run_demo(
    folder: PathLike = "cdcl-demo", *, videos: int = VIDEOS, train: bool = True, device: str = "auto"
) -> "pd.DataFrame":
    """Generate, split, plot, predict, score and probe. Returns a row of figures for each method."""
    return demonstrate(Path(folder), videos, train, device).figures


def demonstrate(folder: Path, videos: int, train: bool, device: str) -> Demo:
    """With `train`, each entry point in the group `cdcl_bench.demo` is called with the split, folder and device.

    It trains models into `runs/NAME`, and returns their prediction files by name.
    """
    import pandas as pd

    files = {name: folder / "predictions" / f"{name}.parquet" for name in BLIND}
    check_writable(folder / DENSITY_FIGURE, folder / PLACES_FIGURE, *files.values())
    write_bytes(folder / f"{NAME}.jsonl", tvr.lines(with_strong_prior(synthetic_queries(videos))))
    split = make_split(NAME, folder / f"{NAME}.jsonl", criterion="location", splits_dir=folder / "splits")
    plot_density(split, folder / DENSITY_FIGURE)
    for name, path in files.items():
        write_predictions(blind_predictions(name, split.queries("test"), split.queries("train")), path)
    for plugin in entry_points(group="cdcl_bench.demo") if train else []:
        files |= plugin.load()(split, folder, device)

    rows = {name: _figures(path, split) for name, path in files.items()}
    trained = [name for name, row in rows.items() if name not in BLIND and "VMR R1@0.5 IID" in row]
    probes = [_probed(name, split, folder, device) for name in [*PROBED_BLIND, *trained]]
    plot_places(probes, folder / PLACES_FIGURE, title="Synthetic data")
    return Demo(pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows)), probes)


def _figures(predictions: Path, split: Split) -> dict[str, float]:
    groups = score(predictions, split=split, units="seconds").groups
    return {
        f"{task} {metric} {side.upper()}": groups[f"test_{side}"][task][metric]
        for task, metric in SHOWN
        for side in ("iid", "ood")
        if task in groups["all"]
    }


def _probed(name: str, split: Split, folder: Path, device: str) -> ProbeResult:
    kept_in = folder / "probes" / name
    if name in BLIND:
        return run_probe(name, kept_in, split=split)
    return run_probe(folder / "runs" / name, kept_in, split=split, device=device, name=name)
