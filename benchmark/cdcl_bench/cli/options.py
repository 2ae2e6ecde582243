"""Options that several commands share."""

import click

splits_dir = click.option("--splits-dir", default="splits", metavar="DIR", help="The folder of the splits.")
annotations = click.option("--annotations", multiple=True, metavar="FILE", help="An annotation file; repeat to pool.")
split = click.option("--split", metavar="NAME[@vN]", help="The split, by default in its newest version.")
SUBSETS = click.Choice(["train", "val", "test_iid", "test_ood", "test", "all"], case_sensitive=False)
