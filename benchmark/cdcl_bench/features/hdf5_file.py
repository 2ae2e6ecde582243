"""An HDF5 file with a dataset for each id, as TVR's are, or a group for each id, as ActivityNet's C3D file has."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from cdcl_bench.errors import InputError, some
from cdcl_bench.features.feature_files import Copier, Copy, FeatureFiles, Size, unflushed
from cdcl_bench.features.origin import Origin
from cdcl_bench.features.store import Item

MASK = "-mask"  # TVR's subtitle features have a dataset of this ending beside each video's


class Hdf5File(FeatureFiles):
    """`array` is the dataset to read in each group, and may be empty if groups hold only one."""

    def __init__(self, name: str, path: Path, array: str) -> None:
        self.path, self.paths, self.array = path, [path], array
        try:
            with h5py.File(path, "r") as file:
                names = [key for key in file if not key.endswith(MASK)]
        except OSError:
            with path.open("rb") as raw:
                is_page = raw.read(512).lstrip().startswith(b"<")
            cause = "a web page, probably a failed download" if is_page else "cut off, or not HDF5"
            raise InputError(f"{path}: cannot be opened as HDF5 features: it is {cause}.") from None
        super().__init__(name, names, Origin())

    def read_stored(self, names: Iterable[str]) -> Iterator[Item]:
        with h5py.File(self.path, "r") as file:
            for name in names:
                _, dataset = self._dataset(file, name)
                try:
                    rows = np.asarray(dataset[()])
                except OSError as error:
                    cause = f"is damaged, or packed with an unknown filter: {error}"
                    raise InputError(f"{self.path}, {name}: {cause}") from None
                yield Item(name, rows)

    def sizes(self, keys: Iterable[str]) -> Iterator[Size]:
        with h5py.File(self.path, "r") as file:
            for key in keys:
                _, dataset = self._dataset(file, self.stored_names[key])
                yield Size.of(dataset.shape, dataset.dtype.itemsize)

    def write_like(self, folder: Path, keys: list[str], copies: Copier) -> str:
        """A kill can corrupt an HDF5 file anywhere, so an unfinished one is begun again."""
        folder.mkdir(parents=True, exist_ok=True)
        target = folder / self.path.name
        if not target.exists():
            with unflushed(target) as draft, h5py.File(self.path, "r") as file, h5py.File(draft, "w") as written:
                self._copy(file, written, copies(keys))
        return str(target) + (f"::{self.array}" if self.array else "")

    def _copy(self, file: Any, written: Any, copies: Iterable[Copy]) -> None:
        for source, group in groupby(copies, lambda copy: copy.source):
            name = self.stored_names[source]
            path, dataset = self._dataset(file, name)
            mask, stored_type = file.get(name + MASK), dataset.dtype
            for copy in group:
                rows = dataset[()] if copy.rows is None else copy.rows.astype(stored_type, copy=False)
                _write_dataset(written, copy.key + path.removeprefix(name), rows)
                if mask is not None:  # clips without subtitles are rows of zeros
                    _write_dataset(written, copy.key + MASK, rows.any(axis=-1).astype(mask.dtype))

    def _dataset(self, file: Any, name: str) -> tuple[str, Any]:
        """The path and the dataset of an id's features."""
        path = name
        node = file.get(name)  # None for a link that leads nowhere
        if isinstance(node, h5py.Group):
            members = [member for member in node if self.array in ("", member)]
            if len(members) != 1:
                raise InputError(
                    f"{self.path}, {name}: is a group of {some(node) or 'nothing'}. "
                    "Name the array of features after the file, as FILE::NAME."
                )
            path, node = f"{name}/{members[0]}", node.get(members[0])
        if not isinstance(node, h5py.Dataset):
            raise InputError(f"{self.path}, {path}: is a group or a broken link. Store one array for each id.")
        return path, node


def _write_dataset(file: Any, path: str, array: NDArray[Any]) -> None:
    """As `file[path] = array`, which takes three times as long for an array of a usual size."""
    if "/" in path:
        file.require_group(path.rpartition("/")[0])
    kind, space, properties = _description(array.dtype, array.shape)
    dataset = h5py.h5d.create(file.id, path.encode(), kind, space, properties)
    dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(array), kind)


@lru_cache(4096)
def _description(dtype: np.dtype[Any], shape: tuple[int, ...]) -> tuple[Any, Any, Any]:
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_obj_track_times(False)  # so that equal content gives equal bytes
    return h5py.h5t.py_create(dtype, logical=True), h5py.h5s.create_simple(shape), properties
