"""A folder with one `.npy` or `.npz` file for each id."""

import io
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from cdcl_bench.errors import InputError, some
from cdcl_bench.features.feature_files import Copier, Copy, FeatureFiles, Size, unflushed
from cdcl_bench.features.folders import files_under, one_file_each
from cdcl_bench.features.origin import POOLER, Origin
from cdcl_bench.features.store import Item

ID = "{id}"
USUAL_NAMES = ("features", "last_hidden_state")  # Moment-DETR's and Lighthouse's, for clips and for tokens
FILES_TO_TIME = 16
FILES_TO_KEEP = 2  # several copies in a row are made from one file
Arrays = dict[str, NDArray[Any]]


class NumpyFolder(FeatureFiles):
    """`pattern` is a file's name with `{id}` in it, and `array` the name to read in an `.npz`. Both may be empty."""

    def __init__(self, name: str, folder: Path, pattern: str, array: str, read_pooler: bool) -> None:
        paths = files_under(folder, (".npy", ".npz"), " For video files, make features with cdcl-bench extract videos.")
        self.array, self.given_pattern = array, pattern
        self._load = lru_cache(FILES_TO_KEEP)(self._load_anew)
        if pattern:
            self.pattern = pattern
            self.files = _matching(paths, folder, pattern)
        else:
            prefix, suffix = _common_affixes([path.stem for path in paths])
            self.pattern = prefix + ID + suffix
            self.files = one_file_each((path.stem.removeprefix(prefix).removesuffix(suffix), path) for path in paths)
        self.paths = list(self.files.values())
        self.has_pooler = read_pooler and self._has_pooler(self.paths[0])
        origin = Origin(clip_seconds=self._clip_seconds(), pipeline=POOLER if self.has_pooler else "")
        super().__init__(name, self.files, origin)

    def read_stored(self, names: Iterable[str]) -> Iterator[Item]:
        for name in names:
            arrays, main = self._load(self.files[name])
            if self.has_pooler and POOLER not in arrays:
                raise InputError(f"{self.files[name]}: has no {POOLER}, unlike {self.paths[0]}.")
            yield Item(name, arrays[main], sentence=arrays[POOLER] if self.has_pooler else None)

    def sizes(self, keys: Iterable[str]) -> Iterator[Size]:
        _, usual_name = self._load(self.paths[0])
        for key in keys:
            path = self.files[self.stored_names[key]]
            size = _size_in_header(path, usual_name)
            if size is None:  # reading the whole file either finds the array or says what is wrong
                arrays, main = self._load(path)
                size = Size.of(arrays[main].shape, arrays[main].itemsize)
            yield size

    def write_like(self, folder: Path, keys: list[str], copies: Copier) -> str:
        pattern = self.pattern if self.given_pattern else self.pattern + self.paths[0].suffix
        targets = {key: folder / pattern.replace(ID, key) for key in keys}
        for parent in {target.parent for target in targets.values()}:
            parent.mkdir(parents=True, exist_ok=True)
        for copy in copies([key for key in keys if not targets[key].exists()]):
            with unflushed(targets[copy.key]) as draft:
                self._write(copy, draft, packed=pattern.lower().endswith(".npz"))
        return str(folder / self.given_pattern) + (f"::{self.array}" if self.array else "")

    def _write(self, copy: Copy, target: Path, packed: bool) -> None:
        source = self.files[self.stored_names[copy.source]]
        if copy.rows is None:
            shutil.copyfile(source, target)
        elif packed:
            with zipfile.ZipFile(target, "w") as archive:
                for name, array in self._with_rows(*self._load(source), copy.rows).items():
                    with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                        _write_array(member, array)
        else:
            with target.open("wb") as file:
                _write_array(file, copy.rows)

    def _with_rows(self, arrays: Arrays, main: str, rows: NDArray[Any]) -> Arrays:
        """Times are laid out anew. Whatever else a file holds describes the old rows, and is left out."""
        written = {main or USUAL_NAMES[0]: rows.astype(arrays[main].dtype, copy=False)}
        name = _times_name(arrays, main)
        if name and self.origin.clip_seconds:
            times = arrays[name][0] + self.origin.clip_seconds * np.arange(len(rows))
            written[name] = times.astype(arrays[name].dtype)
        return written

    def _load_anew(self, path: Path) -> tuple[Arrays, str]:
        """A file's arrays, and the name of the one that holds the features. An `.npy` file's has no name."""
        try:
            loaded = np.load(path, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return {"": loaded}, ""
            with loaded:
                arrays = _readable_arrays(loaded)
        except ValueError, EOFError, zipfile.BadZipFile:
            raise InputError(f"{path}: is cut off, or is not a NumPy array of numbers.") from None
        return arrays, self._main_name(arrays, path)

    def _main_name(self, arrays: Arrays, path: Path) -> str:
        if self.array:
            candidates = [name for name in arrays if name == self.array]
        else:
            usual = [name for name in USUAL_NAMES if name in arrays]
            matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind == "f"]
            candidates = usual or matrices or list(arrays)
        if len(candidates) != 1:
            held = some(f"{name} {array.shape}" for name, array in arrays.items()) or "no arrays of numbers"
            raise InputError(f"{path}: holds {held}. Name the array of features after the folder, as FOLDER::NAME.")
        return candidates[0]

    def _has_pooler(self, path: Path) -> bool:
        arrays, main = self._load(path)
        return main != POOLER and POOLER in arrays and arrays[POOLER].size == arrays[main].shape[-1]

    def _clip_seconds(self) -> float | None:
        """The time between rows, if the first files list their rows' times and these are evenly spaced."""
        steps = []
        for path in islice(self.paths, FILES_TO_TIME):
            arrays, main = self._load(path)
            name = _times_name(arrays, main)
            if name is None:
                return None
            steps += np.diff(arrays[name]).tolist()
        step = round(float(np.mean(steps)), 3) if steps else 0.0
        return step if step > 0 and np.allclose(steps, step, rtol=0.1) else None


def _write_array(file: IO[bytes], array: NDArray[Any]) -> None:
    """The bytes of `np.save`, which takes longer to prepare a small file than to write it."""
    file.write(_header(array.shape, array.dtype.str))
    file.write(np.ascontiguousarray(array).data)


@lru_cache(4096)
def _header(shape: tuple[int, ...], dtype: str) -> bytes:
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    return header.getvalue()


def _size_in_header(path: Path, name: str) -> Size | None:
    """Of an `.npy` file, or of the array with this name in an `.npz` file."""

    def read(file: IO[bytes]) -> Size | None:
        if np.lib.format.read_magic(file) != (1, 0):
            return None
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        return Size.of(shape, dtype.itemsize)

    with suppress(KeyError, ValueError, zipfile.BadZipFile), path.open("rb") as file:
        return read(zipfile.ZipFile(file).open(f"{name}.npy") if name else file)
    return None


def _readable_arrays(archive: Any) -> Arrays:
    """Pickled members, such as a dictionary of metadata, are passed over unread."""
    arrays = {}
    for name in archive.files:
        try:
            arrays[name] = np.asarray(archive[name])
        except ValueError as error:
            if "allow_pickle" not in str(error):
                raise
    return arrays


def _times_name(arrays: Arrays, main: str) -> str | None:
    for name, array in arrays.items():
        if "timestamp" in name.lower() and array.dtype.kind == "f" and array.shape == arrays[main].shape[:1]:
            return name
    return None


def _common_affixes(stems: list[str]) -> tuple[str, str]:
    """What surrounds the id in every name: Moment-DETR's `qid`, or a description such as `__ViT-B_32__fps_1`."""
    prefix = "qid" if all(stem.startswith("qid") for stem in stems) else ""
    for mark in re.finditer(r"(?<=.)(?=__)", stems[0]):
        ending = stems[0][mark.start() :]
        if all(stem.endswith(ending) for stem in stems):
            return prefix, ending
    return prefix, ""


def _matching(paths: list[Path], folder: Path, pattern: str) -> dict[str, Path]:
    before, _, after = pattern.partition(ID)
    expression = re.compile(f"(?:.*/)?{re.escape(before)}([^/]+){re.escape(after)}")
    matches = [(expression.fullmatch(path.relative_to(folder).as_posix()), path) for path in paths]
    files = one_file_each((match[1], path) for match, path in matches if match)
    if not files:
        raise InputError(f"{folder}: has no file named like {pattern}. One is named {paths[0].name}.")
    return files
