"""`leaderboard`."""

from typing import Any

import click

import cdcl_bench
from cdcl_bench.cli import options

_FOLDER = click.option(
    "--submissions-dir", "folder", default="submissions", metavar="DIR", help="The folder of the entries."
)


@click.group()
def leaderboard() -> None:
    """Add and check entries, and build the site."""


@leaderboard.command()
@click.argument("name")
@click.argument("files", nargs=-1, required=True)
@click.option("--method", required=True, help="The name to show.")
@click.option("--features", required=True, help="What the model was given.")
@click.option(
    "--selected-on",
    "selection_subset",
    required=True,
    type=click.Choice(["none", "train", "val", "test"]),
    help="What checkpoints and settings were chosen on.",
)
@click.option("--hardware", required=True)
@click.option("--seed", "seeds", multiple=True, type=int, help="Of each file in turn.  [default: 0, 1, ...]")
@click.option("--paper", default="", metavar="URL")
@click.option("--code", default="", metavar="URL")
@click.option("--extra-data", default="", help="Any training data beyond the split's.")
@click.option("--other-test-queries", default="", help="Any use of them, such as dual softmax.")
@click.option("--command", default="", help="What remakes the files.")
@click.option("--claim", "claimed", multiple=True, callback=options.pairs, help='Such as "test_ood VMR R1@0.5=28.4".')
@options.split
@click.option("--subset", default="test", type=click.Choice(["val", "test_iid", "test_ood", "test"]))
@options.splits_dir
@_FOLDER
def add(**given: Any) -> None:
    """Score FILES, one for each seed, and file them as the entry NAME."""
    entry = cdcl_bench.add_entry(**given)
    click.echo(f"Filed {entry.folder}: {', '.join(entry.results.tasks)} on {entry.submission.split}")
    if entry.objections:
        click.echo(f"It will be shown but not ranked: {'; '.join(entry.objections)}.")


@leaderboard.command()
@click.argument("names", nargs=-1)
@options.splits_dir
@_FOLDER
def check(**given: Any) -> None:
    """Recompute every number of the entries NAMES, or of all, from their predictions."""
    click.echo(f"All {len(cdcl_bench.check_entries(**given))} entries hold.")


@leaderboard.command()
@click.option("-o", "--output", default="site", metavar="DIR")
@_FOLDER
def build(output: str, folder: str) -> None:
    """Write the static site. It needs no labels and no network."""
    click.echo(f"Wrote {len(cdcl_bench.build_site(output, folder))} tables to {output}/index.html")
