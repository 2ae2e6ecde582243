"""The whole workflow on a synthetic corpus, with no network and no data."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING

from cdcl_bench.blind import BLIND, blind_predictions
from cdcl_bench.datasets import tvr
from cdcl_bench.datasets.synthetic import synthetic_queries
from cdcl_bench.files.atomic import write_bytes
from cdcl_bench.files.content import PathLike
from cdcl_bench.plots.density import plot_density
from cdcl_bench.predictions.reading import write_predictions
from cdcl_bench.scoring.evaluation import score
from cdcl_bench.splits.build import make_split

if TYPE_CHECKING:
    import pandas as pd

NAME = "synthetic"
SHOWN = [("VMR", "R1@0.5"), ("VCMR", "R10@0.5"), ("T2V", "R@10")]


def run_demo(folder: PathLike = "cdcl-demo", *, videos: int = 1000, train: bool = True) -> "pd.DataFrame":
    """Generate, split, plot, predict and score. Returns a row of figures for each method.

    With `train`, each entry point in the group `cdcl_bench.demo` is called with the split and the folder,
    and adds prediction files by method name.
    """
    import pandas as pd

    folder = Path(folder)
    write_bytes(folder / f"{NAME}.jsonl", tvr.lines(synthetic_queries(videos)))
    split = make_split(NAME, folder / f"{NAME}.jsonl", splits_dir=folder / "splits")
    plot_density(split, folder / f"{NAME}-density.png")
    files = {name: folder / "predictions" / f"{name}.parquet" for name in BLIND}
    for name, path in files.items():
        write_predictions(blind_predictions(name, split.queries("test"), split.queries("train")), path)
    for plugin in entry_points(group="cdcl_bench.demo") if train else []:
        files |= plugin.load()(split, folder)
    rows = {}
    for name, path in files.items():
        groups = score(path, split=split).groups
        rows[name] = {
            f"{task} {metric} {side.upper()}": groups[f"test_{side}"][task][metric]
            for task, metric in SHOWN
            for side in ("iid", "ood")
            if task in groups["all"]
        }
    return pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows))
