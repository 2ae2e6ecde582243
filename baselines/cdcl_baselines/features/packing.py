"""Open features as users have them. HDF5 files and folders of arrays are packed once into a cached store."""

import logging
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cdcl_baselines.features.store import INDEX, Origin, Store
from cdcl_baselines.features.writing import JOURNAL, Item, Producer, stamp_of, write_store
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.download import cache_folder
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike

log = logging.getLogger(__name__)
NPZ_NAMES = ("features", "last_hidden_state")  # Moment-DETR's and Lighthouse's, for clips and for tokens


def open_features(source: PathLike | Store) -> Store:
    """Open a store, an HDF5 file with one dataset for each id, or a folder of `<id>.npy` or `<id>.npz`."""
    if isinstance(source, Store):
        return source
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: cannot be read: No such file or directory.")
    if (path / INDEX).exists():
        return Store(path)
    if (path / JOURNAL).exists():
        raise InputError(f"{path}: is unfinished. Run the same cdcl-bench extract again to finish it.")
    files = files_by_id(path, (".npy", ".npz")) if path.is_dir() else {"": path}
    home = cache_folder() / "features" / stamp_of(str(path.resolve()))
    packed = home / stamp_of([(key, file.stat().st_size, file.stat().st_ctime_ns) for key, file in files.items()])
    if (packed / INDEX).exists():
        return Store(packed, str(path))
    keys, produce = _folder(files) if path.is_dir() else _hdf5(path)
    for stale in home.glob("*"):
        if stale != packed:
            shutil.rmtree(stale, ignore_errors=True)
    log.info("Packing %s into %s", path, packed)
    return write_store(packed, Origin(), dict.fromkeys(keys, ""), produce, str(path))


def files_by_id(folder: Path, suffixes: tuple[str, ...]) -> dict[str, Path]:
    """The files of these kinds anywhere under the folder, by their names without the suffix."""
    files: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in suffixes and path.name[0] != "." and files.setdefault(path.stem, path) != path:
            raise InputError(f"{folder}: {files[path.stem]} and {path} have the same id. Keep one.")
    if not files:
        raise InputError(f"{folder}: is not a folder with {', '.join(suffixes)} files.")
    return files


def _folder(files: dict[str, Path]) -> tuple[list[str], Producer]:
    if all(re.fullmatch(r"qid\d+", key) for key in files):
        files = {key.removeprefix("qid"): path for key, path in files.items()}
    return list(files), lambda keys: (Item(key, _array(files[key])) for key in keys)


def _array(path: Path) -> Floats:
    try:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        with loaded:
            names = [name for name in NPZ_NAMES if name in loaded] or loaded.files
            if len(names) == 1:
                return np.asarray(loaded[names[0]])
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path}: is cut off, or is not a NumPy array of numbers.") from None
    raise InputError(f"{path}: must hold one array, or one named {' or '.join(NPZ_NAMES)}, but holds {some(names)}.")


def _hdf5(path: Path) -> tuple[list[str], Producer]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            keys = [key for key in file if not key.endswith("-mask")]
    except OSError:
        with path.open("rb") as raw:
            page = raw.read(512).lstrip().startswith(b"<")
        cause = "a web page, probably a failed download" if page else "cut off, or not HDF5"
        raise InputError(f"{path}: cannot be opened as HDF5 features: it is {cause}.") from None

    def produce(wanted: list[str]) -> Iterator[Item]:
        with h5py.File(path, "r") as file:
            for key in wanted:
                node = file.get(key)  # None for a link that leads nowhere
                if isinstance(node, h5py.Group) and len(node) == 1:  # as in ActivityNet's C3D file
                    (node,) = node.values()
                if not isinstance(node, h5py.Dataset):
                    raise InputError(f"{path}, {key}: is a group or a broken link. Store one array for each id.")
                try:
                    yield Item(key, np.asarray(node[()]))
                except OSError as error:
                    raise InputError(f"{path}, {key}: is damaged, or packed with an unknown filter: {error}") from None

    return keys, produce
