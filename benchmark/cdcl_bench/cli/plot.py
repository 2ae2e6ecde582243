"""`plot`."""

from typing import Any

import click

import cdcl_bench
from cdcl_bench.cli import options

_OUTPUT = click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .pdf or .svg file.")
_DIAGNOSED = options.together(click.argument("predictions"), options.labels, _OUTPUT)


@click.group()
def plot() -> None:
    """Draw figures."""


@plot.result_callback()
def _wrote(output: str) -> None:
    click.echo(f"Wrote {output}", err=True)


@plot.command()
@click.argument("name", required=False)
@options.annotations
@options.splits_dir
@_OUTPUT
def density(name: str | None, output: str, **source: Any) -> str:
    """Where moments lie, in the split NAME[@vN] and each of its subsets, or in --annotations alone."""
    cdcl_bench.plot_density(name, output, **source)
    return output


@plot.command()
@_DIAGNOSED
def predictions(output: str, **given: Any) -> str:
    """Where the training truth, the scored truth and the top predictions lie."""
    cdcl_bench.plot_predictions(cdcl_bench.diagnose(**given), output)
    return output


@plot.command()
@_DIAGNOSED
@click.option("--by", default="position", type=click.Choice(["position", "length", "type"]))
def recall(output: str, by: str, **given: Any) -> str:
    """Recall from common to rare positions, by length or by query type."""
    cdcl_bench.plot_recall(cdcl_bench.diagnose(**given), output, by=by)
    return output


@plot.command()
@_DIAGNOSED
def prior(output: str, **given: Any) -> str:
    """How common the true and the predicted moments are in training."""
    cdcl_bench.plot_prior(cdcl_bench.diagnose(**given), output)
    return output
