"""Open any source of features as a store. Users' files are packed once, into the cache."""

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from cdcl_bench.errors import InputError
from cdcl_bench.features.joining import write_combined
from cdcl_bench.features.keys import stamp_of
from cdcl_bench.features.layouts import Address, FeatureFiles, StoreFiles, open_files
from cdcl_bench.features.store import INDEX, JOURNAL, Store
from cdcl_bench.features.writing import write_store
from cdcl_bench.files.cache import cache_folder
from cdcl_bench.files.content import PathLike
from cdcl_bench.files.inputs import note_input

log = logging.getLogger(__name__)
FeatureSource = PathLike | Store | Sequence[PathLike | Store]


def open_features(source: FeatureSource, *, read_pooler: bool = True) -> Store:
    """Open a store, an HDF5 file or a folder of NumPy files, or several of them as one.

    With `read_pooler`, a query's sentence vector is the `pooler_output` in its `.npz` file, if that has one.
    """
    if isinstance(source, Store):
        return source
    if isinstance(source, str | os.PathLike):
        files = open_files(source, read_pooler)
        return files.store if isinstance(files, StoreFiles) else _packed(files, Address.of(source).absolute())
    stores = [open_features(each, read_pooler=read_pooler) for each in source]
    if not stores:
        raise InputError("Give at least one source of features.")
    return stores[0] if len(stores) == 1 else _combined(stores)


def _packed(files: FeatureFiles, source: str) -> Store:
    def write(folder: Path) -> Store:
        stamps = dict.fromkeys(files.stored_names.values(), "")
        return write_store(folder, files.origin, stamps, files.read_stored, files.name)

    # Overwriting moves the change time on POSIX. On Windows that field is the creation time, so both are needed.
    states = [(path.name, path.stat()) for path in files.paths]
    for _, state in states:
        note_input(state)
    version = stamp_of([(path, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for path, state in states])
    return _cached(files.name, source, files.origin.pipeline, version, write)


def _combined(stores: list[Store]) -> Store:
    name = " + ".join(store.name for store in stores)
    sources = [path for store in stores for path in ([store.source] if isinstance(store.source, str) else store.source)]
    version = stamp_of([(store.fingerprint, store.origin) for store in stores])
    return _cached(name, sources, "", version, lambda folder: write_combined(stores, folder, name))


def _cached(name: str, source: str | list[str], reading: str, version: str, write: Callable[[Path], Store]) -> Store:
    """The cache keeps one version of each source, for each way of reading it."""
    home = cache_folder() / "features" / stamp_of(source, reading)
    folder = home / version
    if (folder / INDEX).exists():
        store = Store(folder, name)
    else:
        for journal in home.glob(f"*/{JOURNAL}"):
            if journal.parent != folder:
                shutil.rmtree(journal.parent, ignore_errors=True)
        log.info("Packing %s into %s", name, folder)
        store = write(folder)
    store.source = source
    return store
