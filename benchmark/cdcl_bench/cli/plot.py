"""`plot`."""

from typing import Any

import click

from cdcl_bench.cli import options


@click.group()
def plot() -> None:
    """Draw figures."""


@plot.command()
@click.argument("name", required=False)
@options.annotations
@options.splits_dir
@click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .pdf or .svg file.")
def density(name: str | None, output: str, **source: Any) -> None:
    """Draw where moments lie, in the split NAME[@vN] and each of its subsets, or in --annotations alone."""
    from cdcl_bench.plots.density import plot_density

    plot_density(name, output, **source)
    click.echo(f"Wrote {output}", err=True)
