"""Indexes on disk, so that a corpus is encoded once for all later searches."""

import hashlib
import mmap
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import msgspec
import numpy as np
import torch

from cdcl_baselines.models.settings import DECODER_SETTINGS
from cdcl_baselines.runs.building import Run
from cdcl_baselines.searching.index import Tables
from cdcl_bench.features.writing import stamp_of
from cdcl_bench.files.atomic import locked
from cdcl_bench.files.cache import cache_folder

LAYOUT = 2  # raised whenever the files of an index change their meaning
SHAPES = "shapes.json"  # written last, so that it marks a whole index


class MappedTables:
    """The tables of one folder, which the system reads from disk as they are used."""

    def __init__(self, folder: Path) -> None:
        self.tables: Tables = {}
        self._maps: dict[str, mmap.mmap] = {}
        for name, (kind, shape) in msgspec.json.decode((folder / SHAPES).read_bytes()).items():
            with (folder / name).open("rb") as file:
                self._maps[name] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)  # torch wants it writable
            self.tables[name] = torch.from_numpy(np.frombuffer(self._maps[name], kind).reshape(shape))

    def release(self, *kinds: str) -> None:
        """Stop holding the pages of these tables that have been read, where the system allows that."""
        for name, mapped in self._maps.items():
            if name.startswith(kinds) and hasattr(mmap, "MADV_DONTNEED"):
                mapped.madvise(mmap.MADV_DONTNEED)


def cached_tables(run: Run, blocks: Iterable[Tables]) -> MappedTables:
    """The blocks, joined along their first axis and mapped from disk. They are only drawn if they are not there yet."""
    features = [run.features.video_files] if run.features.video_files else list(run.inputs.values())
    encoding = {key: value for key, value in run.record.settings.items() if key not in DECODER_SETTINGS}
    shared = [(name, columns.start, columns.stop) for name, columns in run.model.setup.shared.items()]
    digest = hashlib.sha256(
        stamp_of(LAYOUT, run.name, encoding, shared, [each.fingerprint for each in features]).encode()
    )
    for tensor in run.model.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    home = cache_folder() / "indexes" / stamp_of(run.source, [each.source for each in features])
    folder = home / digest.hexdigest()[:32]
    with locked(home):
        if not (folder / SHAPES).exists():
            for stale in home.glob("*/"):  # the index of these files as they were before
                shutil.rmtree(stale, ignore_errors=True)
            _write(folder, blocks)
        return MappedTables(folder)


def _write(folder: Path, blocks: Iterable[Tables]) -> None:
    folder.mkdir()
    shapes: dict[str, tuple[str, list[int]]] = {}
    with ExitStack() as stack:
        files = {}
        for block in blocks:
            for name, tensor in block.items():
                rows = tensor.cpu().contiguous().numpy()
                if name not in files:
                    files[name] = stack.enter_context((folder / name).open("wb"))
                    shapes[name] = (rows.dtype.str, [0, *rows.shape[1:]])
                files[name].write(rows.data)
                shapes[name][1][0] += len(rows)
    (folder / "draft").write_bytes(msgspec.json.encode(shapes))
    (folder / "draft").replace(folder / SHAPES)
