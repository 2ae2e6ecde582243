"""Safetensors files that carry their run's record."""

from pathlib import Path

import msgspec
import safetensors
from safetensors.torch import save_file
from torch import Tensor

from cdcl_baselines.training.records import FORMAT_VERSION, Record
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged
from cdcl_bench.files.content import Content, PathLike
from cdcl_bench.files.json_text import decode_versioned

BEST, LAST = "model.safetensors", "resume.safetensors"
KEY = "cdcl_bench"


def save_tensors(path: Path, tensors: dict[str, Tensor], record: Record | None = None) -> None:
    metadata = {KEY: msgspec.json.encode(record).decode()} if record else None
    with staged(path) as draft:
        try:
            save_file({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, draft, metadata)
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    if not path.is_file():
        raise InputError(f"{path}: cannot be read: No such file.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in list(file.keys())}, file.metadata() or {}
    except safetensors.SafetensorError:
        raise InputError(f"{path}: is cut off, or is not a safetensors file. Pickles are never read.") from None


def load_checkpoint(path: PathLike) -> tuple[dict[str, Tensor], Record]:
    """A checkpoint, or the best one of a run's folder."""
    file = Path(path) / BEST if Path(path).is_dir() else Path(path)
    tensors, metadata = load_tensors(file)
    if KEY not in metadata:
        raise InputError(f"{file}: was not saved by cdcl-bench train.")
    return tensors, decode_versioned(Content(str(file), metadata[KEY].encode()), Record, FORMAT_VERSION)
