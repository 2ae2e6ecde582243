"""`score`."""

from typing import Any

import click

from cdcl_bench.cli import options


@click.command()
@click.argument("predictions")
@options.split
@click.option("--subset", type=options.SUBSETS, help="Refuse the file unless it answers this subset.")
@options.annotations
@options.splits_dir
@click.option(
    "--format", "style", default="table", type=click.Choice(["table", "json", "csv", "markdown", "latex", "tvr"])
)
@click.option("--iou", "ious", multiple=True, type=float, default=(0.3, 0.5, 0.7), help="A threshold; repeat for more.")
@click.option("--per-query", metavar="FILE", help="Also write every query's values, as .csv or .parquet.")
def score(predictions: str, style: str, per_query: str | None, **target: Any) -> None:
    """Score a prediction file.

    Without --split or --annotations, the built split and subset are found from the file's query ids.
    """
    from cdcl_bench.analysis import scoring
    from cdcl_bench.presentation.scores import format_result, write_per_query

    result = scoring.score(predictions, **target)
    text = format_result(result, style)
    if per_query:
        write_per_query(result, per_query)
    click.echo(text)
