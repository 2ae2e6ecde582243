"""`score`, `compare`, `table` and `convert`."""

from typing import Any

import click

import cdcl_bench
from cdcl_bench.cli import options

STYLES = ["table", "markdown", "latex"]


@click.command()
@click.argument("predictions")
@options.labels
@click.option("--format", "style", default="table", type=click.Choice([*STYLES, "json", "csv", "tvr", "qvhighlights"]))
@options.scoring
@click.option("--full", is_flag=True, help="Print every table, not one screen of headline figures.")
@click.option("--per-query", metavar="FILE", help="Also write every query's values, as .csv or .parquet.")
@options.seed
def score(predictions: str, style: str, full: bool, per_query: str | None, **target: Any) -> None:
    """Score a prediction file.

    Without --split or --annotations, the built split and subset are found from the file's query ids.
    """
    from cdcl_bench.presentation.exports import write_per_query

    is_brief = style in STYLES and not (full or per_query)
    result = cdcl_bench.score(predictions, brief=is_brief, **target)
    text = cdcl_bench.format_result(result, style, full=full)
    if per_query:
        write_per_query(result, per_query)
    click.echo(text)


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN RUN...")
@options.labels
@options.scoring
@click.option(
    "--metric", "metrics", multiple=True, help='Such as "VMR R1@0.7"; repeat for more.  [default: one a task]'
)
@click.option("--all-pairs", is_flag=True, help="Compare every pair, not each method with the first.")
@click.option("--format", "style", default="table", type=click.Choice(STYLES))
@options.seed
def compare(runs: tuple[str, ...], style: str, **settings: Any) -> None:
    """Compare methods, with paired tests.

    A RUN is a prediction file, a folder with one file for each seed, or NAME=FILE,FILE.
    """
    click.echo(cdcl_bench.format_comparison(cdcl_bench.compare(runs, **settings), style))


@click.command()
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@click.option("--split", multiple=True, metavar="NAME[@vN]", help="A split that files answer; repeat for more.")
@options.subset
@options.annotations
@options.splits_dir
@options.scoring
@click.option("--metric", "metrics", multiple=True, help='A column, such as "VMR R1@0.7"; repeat for more.')
@click.option("--blind/--no-blind", default=True, help="Add rows for the blind baselines.")
@click.option("--format", "style", default="markdown", type=click.Choice(["markdown", "latex", "csv"]))
@options.seed
def table(runs: tuple[str, ...], style: str, **settings: Any) -> None:
    """Make the table for a paper, with a row for each method.

    A RUN is a prediction file, a folder with one file for each seed, or NAME=FILE,FILE. Give a NAME again for
    another split, and the splits stand side by side. Significance is against the first method.
    """
    click.echo(cdcl_bench.format_table(cdcl_bench.tabulate(runs, **settings), style))


@click.command()
@click.argument("predictions")
@options.annotations
@options.units
@click.option("--depth", type=click.IntRange(1), help="Keep so many predictions for each query.")
@click.option("-o", "--output", required=True, metavar="FILE", help=".json, .json.gz, .parquet, or .npz for a matrix.")
def convert(**given: Any) -> None:
    """Rewrite predictions as TVR JSON or Parquet.

    Pass --annotations for a file that lacks ids or does not name its videos.
    """
    cdcl_bench.convert(**given)
