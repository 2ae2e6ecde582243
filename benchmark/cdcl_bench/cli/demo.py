"""`demo`."""

import math
import shlex

import click

NEXT_STEPS = """
Everything is in {folder}: the corpus, splits/, the heatmaps (synthetic-density.png) and predictions/. Try:
  cdcl-bench splits show synthetic --splits-dir {splits}
  cdcl-bench score {predictions} --splits-dir {splits}
  cdcl-bench report {predictions} --splits-dir {splits} -o report.html

Next, on real data:
  cdcl-bench make-split                          downloads TVR's annotations and builds tvr-ood
  cdcl-bench plot density tvr-ood -o density.pdf
  cdcl-bench score predictions.json              your model's answers to splits/tvr-ood/v1/test.jsonl"""


@click.command()
@click.option("-o", "--output", default="cdcl-demo", metavar="DIR", help="The folder for the demo's files.")
@click.option("--train/--no-train", default=True, help="Also train the baselines, if they are installed.")
def demo(output: str, train: bool) -> None:
    """Run the whole workflow on a synthetic corpus, offline."""
    from cdcl_bench.demo import run_demo
    from cdcl_bench.presentation.tables import Table

    figures = run_demo(output, train=train)
    rows = [[str(name), *("-" if math.isnan(x) else f"{x:.1f}" for x in row)] for name, row in figures.T.iterrows()]
    title = "SYNTHETIC data: these figures show the workflow and say nothing about real video."
    click.echo(Table(title, ["", *figures.index], rows).terminal())
    splits, predictions = (
        shlex.quote(f"{output}/splits"),
        shlex.quote(f"{output}/predictions/{figures.index[-1]}.parquet"),
    )
    click.echo(NEXT_STEPS.format(folder=output, splits=splits, predictions=predictions))
