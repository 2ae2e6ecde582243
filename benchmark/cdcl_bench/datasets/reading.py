"""Recognise an annotation file by its content and read it."""

import os
from collections.abc import Sequence

import numpy as np

from cdcl_bench.arrays import owners
from cdcl_bench.datasets import qvhighlights, tvr
from cdcl_bench.datasets.queries import Queries, joined
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike, read_content

Paths = PathLike | Sequence[PathLike]

# Each module has `recognises(content)` and `read(content)`. The first to recognise a file reads it.
LAYOUTS = {"TVR": tvr, "QVHighlights": qvhighlights}


def path_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def read_annotations(paths: Paths) -> Queries:
    """Read one annotation file, or pool several, as a table of queries."""
    if not path_list(paths):
        raise InputError("No annotation file was given.")
    return joined([_read_file(path) for path in path_list(paths)])


def _read_file(path: PathLike) -> Queries:
    content = read_content(path)
    for layout in LAYOUTS.values():
        if layout.recognises(content):
            return _finite(layout.read(content))
    content.text()  # another encoding is the likelier cause, where this fails
    raise InputError(f"{content.name}: is not an annotation file in a known layout ({', '.join(LAYOUTS)}).")


def _finite(queries: Queries) -> Queries:
    bad = ~np.isfinite(queries.duration)
    bad[owners(queries.window_offsets)[~np.isfinite(queries.windows).all(axis=1)]] = True
    if bad.any():
        ids = some(queries.ids[row] for row in np.flatnonzero(bad))
        raise InputError(f"{queries.source}: these queries have a time that is NaN or infinite: {ids}.")
    return queries
