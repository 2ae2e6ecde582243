"""`train`, `predict` and `search`."""

from typing import Any

import click

import cdcl_baselines
from cdcl_baselines.cli import device, needing_extra
from cdcl_bench.cli import options
from cdcl_bench.cli.options import together

_CLIPS = together(
    click.option("--video", metavar="PATH", help="Clip features: a store, an HDF5 file, or a folder of .npy or .npz."),
    click.option("--subtitles", metavar="PATH", help="Subtitle features, likewise."),
)
_INPUTS = together(
    click.option("--queries", metavar="PATH", help="Query features, by query id."),
    _CLIPS,
    click.option(
        "--set", "settings", multiple=True, metavar="NAME=VALUE", callback=options.pairs, help="Change a setting."
    ),
    device,
    options.splits_dir,
)


@click.command()
@click.argument("model")
@click.option("--split", default="tvr-ood", metavar="NAME[@vN]")
@_INPUTS
@click.option("--clip", metavar="NAME", help="Fine-tune this CLIP model; --video is then a folder of video files.")
@click.option("--preset", "presets", multiple=True, help="A named group of settings, such as paper; repeat for more.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--epochs", type=int, help="[default: the model's]")
@click.option("--workers", type=click.IntRange(0), help="Processes that read batches.  [default: 4 on CUDA, else 0]")
@click.option("-o", "--output", metavar="DIR", help="[default: runs/MODEL-seedN]")
@needing_extra()
def train(settings: dict[str, Any], **given: Any) -> None:
    """Train a baseline, selecting on val. Run it again to resume.

    MODEL is xml, xml-cdcl, reloclnet, reloclnet-cdcl, clip4clip or cvse.
    """
    settings |= {key: value for key in ("clip", "seed", "epochs") if (value := given.pop(key)) is not None}
    cdcl_baselines.train(settings=settings, **given)


@click.command()
@click.argument("model")
@options.split
@click.option("--subset", default="test", type=options.SUBSETS)
@options.annotations
@click.option("--gallery", metavar="FILE", help="The videos to search, one id a line.  [default: those of the queries]")
@_INPUTS
@click.option("--depth", type=click.IntRange(1), help="Guesses for each query.  [default: 100 moments, or all videos]")
@click.option(
    "--nms", type=click.FloatRange(0, 1), help="Drop moments that overlap a better one by more than this IoU."
)
@click.option("--scores/--no-scores", default=True, help="Leaving the scores out makes the file smaller.")
@click.option("-o", "--output", required=True, metavar="FILE", help=".json, .json.gz, .parquet, or .npz for a matrix.")
@needing_extra()
def predict(**given: Any) -> None:
    """Write a submission for a subset, or for --annotations.

    MODEL is a run's folder, a checkpoint, similarity, or a blind baseline: whole-video, fixed-window or prior.
    A trained model finds its own split and features unless you pass others.
    """
    cdcl_baselines.predict(**given)


@click.command()
@click.argument("text")
@click.option("--model", default="similarity", help="A run's folder or a checkpoint.")
@_CLIPS
@click.option("--encoder", help="The text encoder, where the features do not name theirs.")
@click.option("-n", "--count", default=10, type=click.IntRange(1, 1000))
@device
@needing_extra()
def search(**given: Any) -> None:
    """Find the moments that a sentence describes."""
    from cdcl_bench.presentation.tables import Table

    found = cdcl_baselines.search(**given).itertuples(index=False)
    rows = [
        [video, f"{start:.1f}", f"{end:.1f}".replace("nan", "-"), f"{score:.3f}"] for video, start, end, score in found
    ]
    click.echo(Table(given["text"], ["video", "start (s)", "end (s)", "score"], rows).terminal())
