"""`probe make`, `probe score` and `probe run`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from cdcl_bench.cli import options

if TYPE_CHECKING:
    from cdcl_bench.probes.result import ProbeResult
    from cdcl_bench.probes.scoring import ProbeComparison

_INPUTS = options.together(
    options.split,
    click.option("--subset", type=options.SUBSETS, help="[default: test]"),
    options.annotations,
    options.splits_dir,
    click.option(
        "--kind",
        "kinds",
        multiple=True,
        default=["move"],
        type=click.Choice(["move", "pad", "swap"], case_sensitive=False),
        help="Repeat for more. Only move gives a verdict.",
    ),
    click.option(
        "--video", multiple=True, metavar="PATH", help="Clip features, or a folder of video files; repeat for more."
    ),
    click.option("--subtitles", metavar="PATH", help="Subtitle features, with a row for each clip."),
    click.option("--queries", metavar="PATH", help="Query features, by query id."),
    click.option(
        "--clip-seconds",
        type=options.clip_seconds,
        metavar="S",
        help="The time between rows.  [default: the features' own]",
    ),
    click.option(
        "--pad-seconds", multiple=True, type=float, default=[10, 15], metavar="S", help="For pad; repeat for more."
    ),
    click.option("--at-most", default=1000, type=click.IntRange(1), metavar="N", help="The queries to sample."),
    click.option("--seed", default=0, type=click.IntRange(0), help="Draws the sample."),
)
_VERDICT = options.together(
    click.option("--format", "style", default="table", type=click.Choice(["table", "markdown", "latex", "json"])),
    click.option("--figure", metavar="FILE", help="Also draw recall by place, as .png, .pdf or .svg."),
    click.option(
        "--margin",
        type=float,
        metavar="POINTS",
        help="The largest effect that counts as none.  [default: 5, or a quarter of recall anywhere if that is less]",
    ),
)


@click.group()
def probe() -> None:
    """Move the moment in its video, to prove whether a model leans on position."""


@probe.command()
@_INPUTS
@click.option("-o", "--output", required=True, metavar="DIR", help="A new folder.")
def make(output: str, **inputs: Any) -> None:
    """Write edited queries and features for your own code to answer. Run it again to resume.

    Features are written in the layout that they came in. Without --video, DIR/edits.jsonl says what to cut.
    """
    from cdcl_bench.probes.making import make_probe

    make_probe(output, **inputs)
    click.echo(f"Then: cdcl-bench probe score {shlex.quote(output)} PREDICTIONS", err=True)


@probe.command()
@click.argument("folder", metavar="DIR")
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@options.scoring
@options.seed
@_VERDICT
def score(folder: str, runs: tuple[str, ...], style: str, figure: str | None, **scoring: Any) -> None:
    """Give the verdict on predictions for DIR/queries.jsonl, and test which of several runs leans more.

    A RUN is a prediction file, a folder with one file for each seed, or NAME=FILE,FILE.
    """
    from cdcl_bench.probes.scoring import compare_probes

    _check_figure(figure)
    comparison = compare_probes(folder, runs, **scoring)
    _show(comparison if len(runs) > 1 else comparison.results[0], comparison.results, style, figure)


@probe.command()
@click.argument("model")
@_INPUTS
@click.option("--set", "settings", multiple=True, metavar="NAME=VALUE", callback=options.pairs, help="As for predict.")
@click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
@click.option(
    "--model-file",
    "model_files",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False),
    help="A Python file that registers a model of your own.",
)
@options.scoring
@_VERDICT
@click.option("-o", "--output", metavar="DIR", help="Keep the probe's labels and the predictions in this new folder.")
def run(style: str, figure: str | None, **given: Any) -> None:
    """Probe a bundled model in memory, and give the verdict.

    MODEL is a run's folder, a checkpoint, similarity or a blind baseline. A run finds its own split and features.
    """
    from cdcl_bench.probes.running import run_probe

    _check_figure(figure)
    result = run_probe(**given)
    _show(result, [result], style, figure)


def _check_figure(figure: str | None) -> None:
    """Before the work, not after it."""
    if figure:
        from cdcl_bench.files.atomic import check_writable
        from cdcl_bench.plots.saving import METADATA

        if Path(figure).suffix.lower().removeprefix(".") not in METADATA:
            raise click.BadParameter("its name must end in .png, .pdf or .svg.", param_hint="--figure")
        check_writable(figure)


def _show(
    scored: "ProbeResult | ProbeComparison", results: "list[ProbeResult]", style: str, figure: str | None
) -> None:
    from cdcl_bench.presentation.probes import format_probe

    if figure:
        from cdcl_bench.plots.places import plot_places

        plot_places(results, figure)
        click.echo(f"Wrote {figure}", err=True)
    click.echo(format_probe(scored, style))
