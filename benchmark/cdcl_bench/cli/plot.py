"""`report` and `plot`."""

from pathlib import Path
from typing import Any

import click

import cdcl_bench
from cdcl_bench.cli import options

_OUTPUT = click.option("-o", "--output", required=True, metavar="FILE", help="A .png, .pdf or .svg file.")
_DIAGNOSED = options.together(click.argument("predictions"), options.labels, options.scoring, options.seed, _OUTPUT)


@click.command()
@click.argument("predictions")
@options.labels
@options.scoring
@options.seed
@click.option("--probe", nargs=2, metavar="DIR RUN", help="A probe, and the same model's predictions for it.")
@click.option("--title", help="[default: the method's name and the labels']")
@click.option("-o", "--output", required=True, metavar="FILE.html")
def report(predictions: str, probe: tuple[str, str] | None, title: str | None, output: str, **given: Any) -> None:
    """Write a page on where a model succeeds and fails, with a probe's verdict if you have one."""
    from cdcl_bench.presentation.verdict import probe_commands
    from cdcl_bench.probes.scoring import score_probe
    from cdcl_bench.report import check_report_name, method_name
    from cdcl_bench.scoring.rules import ScoringOptions
    from cdcl_bench.scoring.runs import parse_runs

    check_report_name(output)
    diagnosis, probed = cdcl_bench.diagnose(predictions, **given), None
    if probe:
        ((name, seeds),) = parse_runs(probe[1:])
        if Path(probe[1]).is_file():  # a file's name says less than a folder's or a given one
            name = method_name(diagnosis) or "the model"
        scoring = {key: given[key] for key in [*ScoringOptions.__annotations__, "seed"]}
        probed = score_probe(probe[0], *seeds, name=name, **scoring)
    sentences = cdcl_bench.write_report(diagnosis, output, title=title, probe=probed)
    click.echo("\n\n".join(map(click.wrap_text, sentences)))
    if not probe:
        click.echo("\n  ".join(["\nTo probe the model, run it between these two:", *probe_commands(diagnosis)]))
    click.echo(f"Wrote {output}", err=True)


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
    """Recall by the place of the true moment, by its length or by query type."""
    cdcl_bench.plot_recall(cdcl_bench.diagnose(**given), output, by=by)
    return output


@plot.command()
@_DIAGNOSED
def prior(output: str, **given: Any) -> str:
    """How common the true and the predicted moments are in training."""
    cdcl_bench.plot_prior(cdcl_bench.diagnose(**given), output)
    return output
