"""`train`, `predict` and `search`."""

import runpy
from typing import Any

import click

import cdcl_baselines
from cdcl_baselines.cli import device, needing_extra
from cdcl_bench.cli import options
from cdcl_bench.cli.options import together


def _run_model_files(context: click.Context, parameter: click.Parameter, files: tuple[str, ...]) -> None:
    """Only the user names code to run. A checkpoint holds the name of its model, and never a path to import."""
    with needing_extra():
        for file in files:
            runpy.run_path(file)


model_options = together(
    click.option(
        "--video",
        multiple=True,
        metavar="PATH",
        help="Clip features: a store, an HDF5 file, or a folder of .npy or .npz. Repeat to join several.",
    ),
    click.option("--subtitles", multiple=True, metavar="PATH", help="Subtitle features, likewise."),
    click.option(
        "--clip-seconds",
        type=options.clip_seconds,
        metavar="S",
        help="The time that a row of features covers, where they do not say.",
    ),
    click.option(
        "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=options.pairs, help="Change a setting."
    ),
    click.option(
        "--model-file",
        multiple=True,
        type=click.Path(exists=True, dir_okay=False),
        callback=_run_model_files,
        expose_value=False,
        help="A Python file that registers a model of your own.",
    ),
    device,
)
_queries = click.option("--queries", multiple=True, metavar="PATH", help="Query features, by query id.")


@click.command()
@click.argument("model")
@click.option("--split", default="tvr-ood", metavar="NAME[@vN]", help="The split to train and select on.")
@_queries
@model_options
@click.option("--clip", metavar="NAME", help="Fine-tune this CLIP model; --video is then a folder of video files.")
@click.option("--preset", "presets", multiple=True, help="A named group of settings, such as paper; repeat for more.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--epochs", type=int, help="[default: the model's]")
@click.option(
    "--workers", type=click.IntRange(0), help="Threads that read batches ahead.  [default: 2 on CUDA, else 0]"
)
@options.splits_dir
@click.option("-o", "--output", metavar="DIR", help="[default: runs/MODEL-seedN]")
@needing_extra()
def train(**given: Any) -> None:
    """Train a baseline, selecting on val. Run it again to resume.

    For moments, MODEL is position-free, xml or reloclnet. The last two may be followed by any of -cdcl, -cosine and
    -rotation, as in xml-cdcl. For text-video retrieval, it is clip4clip or cvse.
    """
    cdcl_baselines.train(**given)


@click.command()
@click.argument("model")
@options.split
@click.option("--subset", type=options.SUBSETS, help="[default: test]")
@options.annotations
@click.option("--gallery", metavar="FILE", help="The videos to search, one id a line.  [default: those of the queries]")
@_queries
@model_options
@click.option("--depth", type=click.IntRange(1), help="Predictions a query.  [default: 100 moments, or all videos]")
@click.option(
    "--nms", type=click.FloatRange(0, 1), help="Drop moments that overlap a better one by more than this IoU."
)
@click.option("--scores/--no-scores", default=True, help="Leaving the scores out makes the file smaller.")
@options.splits_dir
@click.option("-o", "--output", required=True, metavar="FILE", help=".json, .json.gz, .parquet, or .npz for a matrix.")
@needing_extra()
def predict(**given: Any) -> None:
    """Write a submission for a subset, or for --annotations.

    MODEL is a run's folder, a checkpoint, similarity, or a blind baseline: chance, prior, fixed-window,
    random-span or whole-video.
    A trained model finds its own split and features unless you pass others.
    """
    cdcl_baselines.predict(**given)


@click.command()
@click.argument("text")
@click.option("--model", default="similarity", help="A run's folder or a checkpoint.")
@model_options
@click.option("--encoder", help="The text encoder, where the features do not name theirs.")
@click.option("-n", "--count", default=10, type=click.IntRange(1, 1000), help="How many to list.")
@needing_extra()
def search(text: str, count: int, **given: Any) -> None:
    """Find the moments that a sentence describes."""
    from cdcl_bench.presentation.tables import Table

    searcher = cdcl_baselines.Searcher(**given)
    rows = [
        [video, f"{start:.1f}", f"{end:.1f}".replace("nan", "-"), f"{score:.3f}"]
        for video, start, end, score in searcher(text, count).itertuples(index=False)
    ]
    click.echo(Table(f"{searcher.run.name}: {text}", ["video", "start (s)", "end (s)", "score"], rows).terminal())
