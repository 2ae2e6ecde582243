"""Tell which layout a source of features has, and open it as it is."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError
from cdcl_bench.features.feature_files import Copier, Copy, FeatureFiles, Size
from cdcl_bench.features.keys import ById
from cdcl_bench.features.numpy_folder import ID, NumpyFolder
from cdcl_bench.features.store import INDEX, JOURNAL, ROWS, Item, Store
from cdcl_bench.features.writing import append_to_store
from cdcl_bench.files.content import PathLike

__all__ = ["Address", "Copy", "FeatureFiles", "StoreFiles", "open_files"]


class Address(NamedTuple):
    """A source as the user writes it: `PATH`, `FOLDER/{id}_rgb.npy`, or either with `::ARRAY` after it."""

    path: Path
    pattern: str = ""
    array: str = ""

    @classmethod
    def of(cls, source: PathLike) -> Address:
        if Path(source).exists():
            return cls(Path(source))
        place, _, array = str(source).partition("::")
        parts = Path(place).parts
        split = next((i for i, part in enumerate(parts) if ID in part), len(parts))
        path = Path(*parts[:split])
        if not path.exists():
            raise InputError(f"{path}: cannot be read: No such file or directory.")
        return cls(path, "/".join(parts[split:]), array)

    def absolute(self) -> str:
        return str(self.path.resolve() / self.pattern) + (f"::{self.array}" if self.array else "")


class StoreFiles(FeatureFiles):
    """One of our own stores, among the other layouts."""

    def __init__(self, store: Store) -> None:
        super().__init__(store.name, store.entries, store.origin)
        self.store, self.paths = store, [store.folder / INDEX]

    def for_queries(self, queries: Queries) -> Self:
        self.store = self.store.for_queries(queries)
        self.stored_names = ById((key, key) for key in self.store.entries)
        return self

    def read_stored(self, names: Iterable[str]) -> Iterator[Item]:
        """Rows are read, not mapped, as the pages of a mapping would stay in the memory of the process."""
        width = self.store.width
        for name in names:
            entry = self.store.entries[name]
            rows = np.fromfile(self.store.folder / ROWS, "<f4", entry.count * width, offset=4 * entry.first * width)
            yield self.store.item(name)._replace(rows=rows.reshape(-1, width))

    def sizes(self, keys: Iterable[str]) -> Iterator[Size]:
        return (Size(self.store.entries[key].count, 4 * self.store.width) for key in keys)

    def write_like(self, folder: Path, keys: list[str], copies: Copier) -> str:
        def lacking(stored: dict[str, str]) -> Iterator[tuple[Item, str]]:
            for copy in copies([key for key in keys if key not in stored]):
                item = self.read(copy.source) if copy.rows is None else Item(copy.key, copy.rows, copy.seconds)
                yield item._replace(key=copy.key), self.store.entries[copy.source].stamp

        append_to_store(folder, self.origin, lacking, flush=False)
        return str(folder)


def open_files(source: PathLike | Store, read_pooler: bool = True) -> FeatureFiles:
    """Open a store, an HDF5 file, or a folder of `.npy` or `.npz` files, without copying anything."""
    if isinstance(source, Store):
        return StoreFiles(source)
    path, pattern, array = Address.of(source)
    if (path / INDEX).exists():
        return StoreFiles(Store(path))
    if (path / JOURNAL).exists():
        raise InputError(f"{path}: is unfinished. Run the same cdcl-bench extract again to finish it.")
    if path.is_dir():
        return NumpyFolder(str(source), path, pattern, array, read_pooler)
    from cdcl_bench.features.hdf5_file import Hdf5File

    return Hdf5File(str(source), path, array)
