"""`splits export` and `validate`."""

from typing import Any

import click

from cdcl_bench.cli import options


@click.command()
@click.argument("split", metavar="NAME")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder to hand to participants.")
@click.option("--task", help="VMR gives each query's true video.  [default: videos are withheld, as for VCMR]")
@options.splits_dir
def export(split: str, output: str, task: str | None, splits_dir: str) -> None:
    """Write a split for a contest: train and val, and the test queries without their labels."""
    from cdcl_bench.contests.exporting import export_split

    tasks = export_split(split, output, task=task and task.upper(), splits_dir=splits_dir)
    click.echo(f"Wrote a contest in {', '.join(tasks)} to {output}. Keep {splits_dir} and your entries private.")


@click.command()
@click.argument("predictions")
@click.option("--annotations", required=True, multiple=True, metavar="FILE", help="The queries, such as test.jsonl.")
@click.option("--gallery", metavar="FILE", help="The videos to search.  [default: the contest's, or the queries' own]")
@options.units
def validate(predictions: str, **given: Any) -> None:
    """Check a prediction file without the labels."""
    from cdcl_bench.contests import validating

    click.echo(f"{predictions} is valid for {', '.join(validating.validate(predictions, **given))}.")
