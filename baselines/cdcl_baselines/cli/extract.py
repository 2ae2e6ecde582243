"""`extract`."""

import os
from typing import Any

import click

import cdcl_baselines
from cdcl_baselines.cli import device, needing_extra
from cdcl_bench.cli import options
from cdcl_bench.cli.options import together

_COMMON = together(
    click.option(
        "-o", "--output", required=True, metavar="DIR", help="The feature store. Run again to finish it or add to it."
    ),
    device,
    click.option("--precision", default="auto", type=click.Choice(["auto", "float32", "bfloat16", "float16"])),
)
_TEXT = together(
    click.option("--encoder", default="FacebookAI/roberta-base", help="A Hugging Face name or folder."),
    click.option("--layer", default=-1, help="The layer to read; -2 is the last but one."),
    _COMMON,
)
_IMAGES = together(
    click.option("--encoder", default="openai/clip-vit-base-patch32", help="A Hugging Face name or folder."), _COMMON
)
_LABELLED = together(options.annotations, options.split, options.splits_dir)


@click.group()
def extract() -> None:
    """Make features from texts, videos or images."""


@needing_extra()
def _run(name: str, given: dict[str, Any]) -> None:
    if "split" in given:
        split, folder = given.pop("split"), given.pop("splits_dir")
        if bool(split) == bool(given["annotations"]):
            raise click.UsageError("Pass either --annotations or --split.")
        if split:
            from cdcl_bench.splits.store import load_split

            given["annotations"] = load_split(split, folder).queries()
    store = getattr(cdcl_baselines, name)(**given)
    if os.environ.get("RANK", "0") == "0":  # under torchrun, one process reports
        size = f"{len(store.entries):,} arrays of width {store.width}"
        click.echo(f"{store.name}: {size}, fingerprint {store.fingerprint[:12]}")


@extract.command()
@_LABELLED
@_TEXT
def queries(**given: Any) -> None:
    """A vector for each query and each of its tokens."""
    _run("extract_queries", given)


@extract.command()
@_LABELLED
@_TEXT
def sentences(**given: Any) -> None:
    """A vector for each caption and paragraph, for text-video models."""
    _run("extract_sentences", given)


@extract.command()
@click.argument("path")
@_LABELLED
@click.option("--clip-seconds", type=options.clip_seconds, metavar="S", default=1.5)
@_TEXT
def subtitles(**given: Any) -> None:
    """A vector for each clip, from subtitles in TVR's layout."""
    _run("extract_subtitles", given)


@extract.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--clip-seconds", type=options.clip_seconds, metavar="S", default=2.0)
@_TEXT
def captions(**given: Any) -> None:
    """A vector for each clip, from folders or zips of clip captions."""
    _run("extract_captions", given)


@extract.command()
@click.argument("folder")
@click.option("--clip-seconds", type=options.clip_seconds, metavar="S", default=1.0, help="The time between frames.")
@click.option("--max-frames", type=int, help="Keep so many, evenly. Enough for text-video models, but not for moments.")
@click.option("--skip-unreadable", is_flag=True, help="Name unreadable videos and finish without them.")
@click.option("--prune", is_flag=True, help="Remove from the store every video that is not under FOLDER.")
@_IMAGES
def videos(**given: Any) -> None:
    """A vector for each clip of the video files under FOLDER."""
    _run("extract_videos", given)


@extract.command()
@click.argument("objects")
@click.argument("images")
@click.option("--classes", default=512, type=click.IntRange(1), help="The most frequent objects to keep.")
@click.option("--boxes", default=100, type=click.IntRange(1), help="The boxes to encode for each.")
@_IMAGES
def dictionary(**given: Any) -> None:
    """CVSE's dictionary, from Visual Genome's objects.json and images."""
    _run("extract_dictionary", given)
