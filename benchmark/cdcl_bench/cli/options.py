"""Options that several commands share."""

from collections.abc import Callable
from typing import Any

import click


def together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def apply(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in value for value in values):
        raise click.BadParameter("write each as NAME=VALUE.")
    return {key.strip(): value.strip() for key, value in (each.split("=", 1) for each in values)}


def clip_seconds(value: str | float) -> float:
    """A number, or a ratio such as 16/30 for clips of 16 frames at 30 a second."""
    frames, _, rate = str(value).partition("/")
    try:
        return float(frames) / float(rate or 1)
    except ValueError, ZeroDivisionError:
        raise click.BadParameter(f"{value!r} is neither a number nor a ratio such as 16/30.") from None


SUBSETS = click.Choice(["train", "val", "test_iid", "test_ood", "test", "all"], case_sensitive=False)
splits_dir = click.option("--splits-dir", default="splits", metavar="DIR", help="The folder of the splits.")
annotations = click.option("--annotations", multiple=True, metavar="FILE", help="An annotation file; repeat to pool.")
split = click.option("--split", metavar="NAME[@vN]", help="The split, by default in its newest version.")
subset = click.option("--subset", type=SUBSETS, help="Score this subset, and refuse a file that does not answer it.")
labels = together(split, subset, annotations, splits_dir)
units = click.option(
    "--units",
    metavar="UNIT",
    help="Of the predicted times: seconds (the default), ms, minutes, fraction, percent, frames:FPS or clips:SECONDS.",
)
# These become the keywords of `ScoringOptions`.
scoring = together(
    units,
    click.option(
        "--iou", "ious", multiple=True, type=float, default=(0.3, 0.5, 0.7), help="A threshold; repeat for more."
    ),
    click.option("--strict-iou", is_flag=True, help="Count a hit only above the IoU threshold, not on it."),
    click.option("--clip-labels", is_flag=True, help="Clip true times to their video before scoring."),
)
seed = click.option("--seed", default=0, type=click.IntRange(0), help="Draws the resamples behind the intervals.")
