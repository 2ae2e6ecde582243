"""The commands that this package adds to `cdcl-bench`. They import torch only when they run."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

EXTRA = ("av", "h5py", "PIL", "safetensors", "sentence_transformers", "torch", "transformers")
device = click.option("--device", default="auto", help="auto, cpu, cuda or cuda:N.")


@contextmanager
def needing_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in EXTRA:
            raise
        raise click.ClickException(
            f"This command needs {error.name}. Install the extra: pip install '.[baselines]' in a checkout, or "
            "pip install 'cdcl-bench[baselines] @ git+URL' with the address that you installed from."
        ) from None
