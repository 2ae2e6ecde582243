"""`make-split` and `splits`."""

from typing import Any

import click

from cdcl_bench.cli import options
from cdcl_bench.cli.contests import export

CRITERIA = click.Choice(["density", "location"], case_sensitive=False)


@click.command()
@click.argument("name", default="tvr-ood")
@options.annotations
@click.option("--criterion", type=CRITERIA, help="What makes a video rare.  [default: density]")
@click.option(
    "--shares", metavar="TRAIN/VAL/IID/OOD", help="The percentage of the videos in each subset.  [default: 70/5/5/20]"
)
@click.option("--seed", type=int, help="Assigns the other videos to train, val and test_iid.  [default: 0]")
@options.splits_dir
def make_split(name: str, **settings: Any) -> None:
    """Build an out-of-distribution split.

    A built-in NAME, such as the default tvr-ood, downloads its annotations unless you pass them.
    Any other NAME splits the files that you pass.
    """
    from cdcl_bench.presentation.splits import count_table
    from cdcl_bench.splits import build

    click.echo(count_table(build.make_split(name, **settings)).terminal())


@click.command()
@click.argument("name")
@click.option("--train", multiple=True, metavar="FILE", help="Annotations, or a list of video ids; repeat to pool.")
@click.option("--val", multiple=True, metavar="FILE", help="The queries on which models are selected.")
@click.option("--test", multiple=True, metavar="FILE", help="For a dataset with one test set.")
@click.option("--test-iid", multiple=True, metavar="FILE", help="Test queries that are drawn like those of train.")
@click.option("--test-ood", multiple=True, metavar="FILE", help="Test queries whose moments lie in unusual places.")
@click.option(
    "--annotations", multiple=True, metavar="FILE", help="Durations, or the queries of subsets that are id lists."
)
@click.option("--criterion", type=CRITERIA, help="Divide --test into test_iid and test_ood by the moments of --train.")
@click.option("--hold-out", default=0.0, help="The fraction of training videos to move to a missing val, and test.")
@click.option("--seed", default=0, help="Chooses those videos.")
@options.splits_dir
def import_split(name: str, **settings: Any) -> None:
    """Store existing train, val and test files as a split."""
    from cdcl_bench.presentation.splits import count_table
    from cdcl_bench.splits import importing

    click.echo(count_table(importing.import_split(name, **settings)).terminal())


@click.group()
def splits() -> None:
    """List, show, verify, compare, upgrade and export splits."""


@splits.command("list")
@options.splits_dir
def list_(splits_dir: str) -> None:
    """List stored versions and built-in recipes."""
    from cdcl_bench.presentation.splits import list_table

    click.echo(list_table(splits_dir).terminal())


@splits.command()
@click.argument("name", default="tvr-ood")
@options.annotations
@options.splits_dir
def show(name: str, annotations: tuple[str, ...], splits_dir: str) -> None:
    """Show what the split NAME[@vN] shifts."""
    from cdcl_bench.datasets.reading import read_annotations
    from cdcl_bench.presentation.splits import card_table
    from cdcl_bench.splits.store import load_split

    split = load_split(name, splits_dir)
    click.echo(card_table(split, read_annotations(annotations) if annotations else None).terminal())
    if not (split.built or annotations):
        click.echo(f"Lengths, positions and types need the labels. Run: {split.rebuild_command}", err=True)


@splits.command()
@click.argument("name", required=False)
@options.annotations
@options.splits_dir
def verify(name: str | None, annotations: tuple[str, ...], splits_dir: str) -> None:
    """Check NAME[@vN], or every split, and rebuild it from its labels."""
    from cdcl_bench.splits.inspection import verify_split
    from cdcl_bench.splits.store import load_split, stored_splits

    for split in [load_split(name, splits_dir)] if name else stored_splits(splits_dir):
        click.echo("\n  ok: ".join([str(split), *verify_split(split, annotations)]))
        if not (split.built or annotations):
            click.echo("  not checked: the labels, as it has no label files")


@splits.command()
@click.argument("old")
@click.argument("new")
@options.splits_dir
def diff(old: str, new: str, splits_dir: str) -> None:
    """Count the videos that change subset between two splits."""
    from cdcl_bench.presentation.splits import diff_table
    from cdcl_bench.splits.store import load_split

    click.echo(diff_table(load_split(old, splits_dir), load_split(new, splits_dir)).terminal())


@splits.command()
@click.argument("name", required=False)
@options.splits_dir
def upgrade(name: str | None, splits_dir: str) -> None:
    """Make the format 1 split NAME[@vN], or every split, safe to commit.

    Its frequency scores, which can give away test labels, move to a file that git ignores. Version and digest stay.
    """
    from cdcl_bench.splits.store import stored_splits, versions
    from cdcl_bench.splits.writing import upgrade_split

    for split in versions(name, splits_dir) if name else stored_splits(splits_dir):
        if not split.bundled:
            click.echo(f"{split}: format {upgrade_split(split).manifest.format_version}")


splits.add_command(export)
