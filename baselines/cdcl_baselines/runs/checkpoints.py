"""Safetensors files that carry their run's record."""

from pathlib import Path

import msgspec
import safetensors
from safetensors.torch import save_file
from torch import Tensor

from cdcl_baselines.runs.migration import migrated_record, migrated_tensors
from cdcl_baselines.runs.records import BEST, FORMAT_VERSION, Record
from cdcl_bench.errors import InputError
from cdcl_bench.files.atomic import staged
from cdcl_bench.files.content import Content, PathLike
from cdcl_bench.files.inputs import note_input
from cdcl_bench.files.json_text import decode_versioned

KEY = "cdcl_bench"


def save_checkpoint(path: Path, tensors: dict[str, Tensor], record: Record) -> None:
    on_host = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with staged(path) as draft:
        try:
            save_file(on_host, draft, {KEY: msgspec.json.encode(record).decode()})
        except safetensors.SafetensorError as error:
            raise OSError(str(error)) from None


def decode_record(content: Content) -> Record:
    record = decode_versioned(content, Record, FORMAT_VERSION)
    return migrated_record(record) if record.format_version == 1 else record


def load_checkpoint(path: PathLike) -> tuple[dict[str, Tensor], Record]:
    """A checkpoint, or the best one of a run's folder."""
    file = Path(path) / BEST if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: cannot be read: No such file.")
    note_input(file.stat())
    try:
        with safetensors.safe_open(file, "pt") as opened:
            metadata = opened.metadata() or {}
            tensors = {name: opened.get_tensor(name) for name in list(opened.keys())}
    except safetensors.SafetensorError:
        raise InputError(f"{file}: is cut off, or is not a safetensors file. Pickles are never read.") from None
    if KEY not in metadata:
        raise InputError(f"{file}: was not saved by cdcl-bench train.")
    record = decode_record(Content(str(file), metadata[KEY].encode()))
    return migrated_tensors(tensors, record) if record.format_version == 1 else tensors, record
