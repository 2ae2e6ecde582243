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


SUBSETS = click.Choice(["train", "val", "test_iid", "test_ood", "test", "all"], case_sensitive=False)
splits_dir = click.option("--splits-dir", default="splits", metavar="DIR", help="The folder of the splits.")
annotations = click.option("--annotations", multiple=True, metavar="FILE", help="An annotation file; repeat to pool.")
split = click.option("--split", metavar="NAME[@vN]", help="The split, by default in its newest version.")
labels = together(
    split,
    click.option("--subset", type=SUBSETS, help="Refuse a file that does not answer this subset."),
    annotations,
    splits_dir,
)
