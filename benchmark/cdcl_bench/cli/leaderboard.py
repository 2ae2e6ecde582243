"""`leaderboard`."""

from functools import partial
from typing import Any

import click

import cdcl_bench
from cdcl_bench.cli import options

_text_option = partial(click.option, default="", show_default=False)
_FOLDER = click.option(
    "--submissions-dir", "folder", default="submissions", metavar="DIR", help="The folder of the entries."
)

_COPIES = click.option(
    "--copies",
    multiple=True,
    metavar="PATH",
    help="A copy of predictions that are entered by URL, or a folder of them.",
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
    type=click.Choice(["none", "train", "val", "official-val", "test"]),
    help="What checkpoints and settings were chosen on. official-val: the dataset's val, where that is our test.",
)
@click.option("--hardware", required=True, help="What it was trained on.")
@_text_option("--summary", help="A few words to show under the name.")
@_text_option("--description", help="What the method is, and how it departs from its paper.")
@_text_option("--authors", help="Who made the method.")
@_text_option("--entered-by", help="Who you are, if you are not among its authors.")
@click.option("--seed", "seeds", multiple=True, type=int, help="Of each file in turn.  [default: 0, 1, ...]")
@_text_option("--paper", metavar="URL", help="A link to its paper.")
@_text_option("--code", metavar="URL", help="A link to its code.")
@_text_option("--extra-data", help="Any training data beyond the split's.")
@_text_option("--query-bank", help="Any use of training queries at test time, such as QB-Norm.")
@_text_option("--other-test-queries", help="Any use of them, such as dual softmax.")
@_text_option("--command", help="What remakes the files.")
@click.option("--claim", "claimed", multiple=True, callback=options.pairs, help='Such as "test_ood VMR R1@0.5=28.4".')
@click.option("--url", "urls", multiple=True, help="Where each file in turn is published; it is then not copied.")
@click.option("--probe", metavar="DIR", help="A probe of the same subset, from probe make or probe run.")
@click.option(
    "--probe-predictions", multiple=True, metavar="FILE", help="Answers to it.  [default: DIR/predictions.parquet]"
)
@options.scoring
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
@_COPIES
@click.option("--update", is_flag=True, help="Store what the predictions give, instead of failing where that differs.")
@options.splits_dir
@_FOLDER
def check(**given: Any) -> None:
    """Recompute every number of the entries NAMES, or of all, from their predictions."""
    click.echo(f"All {len(cdcl_bench.check_entries(**given))} entries hold.")


@leaderboard.command()
@click.option("-o", "--output", default="site", metavar="DIR", help="The folder of the site.")
@click.option("--reports/--no-reports", default=True, help="Write the report of each new or changed entry.")
@_text_option("--repository", metavar="URL", help="The GitHub repository that takes entries, to link to.")
@_COPIES
@options.splits_dir
@_FOLDER
def build(output: str, **given: Any) -> None:
    """Write the static site, with no network.

    Entries whose labels are at hand are recomputed, and the others are marked as unchecked.
    """
    click.echo(f"Wrote {len(cdcl_bench.build_site(output, **given))} tables to {output}/index.html")
