"""Answer a typed sentence from a corpus whose index is built once and cached."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from cdcl_baselines.devices import choose_device
from cdcl_baselines.families import UNTRAINED, family_of, load
from cdcl_baselines.features.writing import stamp_of
from cdcl_baselines.training.checkpoints import load_tensors, save_tensors
from cdcl_bench.arrays import Floats
from cdcl_bench.datasets.download import cache_folder
from cdcl_bench.errors import InputError
from cdcl_bench.files.content import PathLike

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["video_id", "start", "end", "score"]


def search(
    text: str,
    model: PathLike = UNTRAINED,
    *,
    video: PathLike | None = None,
    subtitles: PathLike | None = None,
    encoder: str | None = None,
    count: int = 10,
    device: str = "auto",
) -> "pd.DataFrame":
    """The best moments for a sentence. It is encoded as the model's queries were, or else by `encoder`."""
    import pandas as pd

    if not text.strip() or count < 1:
        raise InputError("Give a sentence to search for, and a count of 1 or more.")
    where = choose_device(device)
    network, record, inputs = load(model, {"video": video, "subtitles": subtitles}, {}, where)
    queries = record.inputs.get("queries") or next(iter(record.inputs.values()))

    def encode() -> Floats:
        from cdcl_baselines.features.text_encoder import TextEncoder

        if not (name := encoder or queries.origin.encoder):
            raise InputError(f"{queries.path}: does not say which encoder made it. Name that one with --encoder.")
        (rows,) = TextEncoder(name, queries.origin.layer, device, "float32").encode([text], tokens=True)
        if rows.shape[1] != queries.width:
            raise InputError(
                f"{name}: gives vectors of width {rows.shape[1]}, but the model takes width {queries.width}."
            )
        return rows

    digest = hashlib.sha256(stamp_of(record.settings, [each.fingerprint for each in inputs.values()]).encode())
    for tensor in network.state_dict().values():
        digest.update(tensor.cpu().numpy().tobytes())
    home = (
        cache_folder()
        / "indexes"
        / stamp_of([str(Path(name).resolve()) for name in (model, *(x.name for x in inputs.values()))])
    )
    path = home / f"{digest.hexdigest()[:32]}.safetensors"
    with torch.inference_mode():
        rows = family_of(record.model).search(
            network, inputs, encode, text, lambda make: _cached(path, make, where), count, where
        )
    return pd.DataFrame(rows, columns=COLUMNS)


def _cached(path: Path, make: Callable[[], list[Tensor]], device: torch.device) -> list[Tensor]:
    if path.exists():
        stored = load_tensors(path)[0]
        return [stored[str(i)].to(device, copy=True) for i in range(len(stored))]  # aligned, so it rounds as at first
    tensors = make()
    shutil.rmtree(path.parent, ignore_errors=True)  # the index of these files as they were before
    save_tensors(path, {str(i): tensor for i, tensor in enumerate(tensors)})
    return tensors
