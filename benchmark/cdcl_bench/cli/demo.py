"""`demo`."""

import math
import shlex
from pathlib import Path

import click

NEXT_STEPS = """
The figure of recall by place is {figure}. The corpus, its split and all predictions are beside it. Try:
  cdcl-bench score {predictions} --splits-dir {splits}
  cdcl-bench probe score {probe} {name}={probed}
  cdcl-bench report {predictions} --splits-dir {splits} --probe {probe} {probed} -o report.html

Next, with your own model:
  cdcl-bench probe make --annotations LABELS --video FEATURES -o probe
  cdcl-bench probe score probe PREDICTIONS       its answers to probe/queries.jsonl
  cdcl-bench make-split                          downloads TVR's annotations and builds the split tvr-ood"""


@click.command()
@click.option("-o", "--output", default="cdcl-demo", metavar="DIR", help="The folder for the demo's files.")
@click.option("--train/--no-train", default=True, help="Also train the baselines, if they are installed.")
@click.option("--device", default="auto", help="For the trained baselines: auto, cpu, cuda or cuda:N.")
def demo(output: str, train: bool, device: str) -> None:
    """Run the whole workflow on a synthetic corpus, offline."""
    from cdcl_bench.demo import PLACES_FIGURE, VIDEOS, demonstrate
    from cdcl_bench.presentation.probes import verdict_table
    from cdcl_bench.presentation.tables import Table, drawn

    folder = Path(output)
    figures, probes = demonstrate(folder, VIDEOS, train, device)
    rows = [[str(name), *("-" if math.isnan(x) else f"{x:.1f}" for x in row)] for name, row in figures.iterrows()]
    columns = [str(column).split() for column in figures]
    header = ["method", *(f"{task} {side}" for task, _, side in columns)]
    title = "SYNTHETIC data: these figures show the workflow and say nothing about real video."
    measures = dict.fromkeys(f"{task} {metric}" for task, metric, _ in columns)
    notes = [f"The figures are {', '.join(measures)}, on test-IID and on test-OOD."]
    click.echo(drawn([Table(title, header, rows, notes=notes), verdict_table(probes)], "table"))

    name = next((result.name for result in reversed(probes) if result.verdict == "leans"), probes[0].name)
    paths = {
        "name": name,
        "figure": folder / PLACES_FIGURE,
        "splits": folder / "splits",
        "predictions": folder / "predictions" / f"{name}.parquet",
        "probe": folder / "probes" / name,
        "probed": folder / "probes" / name / "predictions.parquet",
    }
    click.echo(NEXT_STEPS.format_map({key: shlex.quote(str(path)) for key, path in paths.items()}))
