"""Train a model on a split."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from cdcl_baselines import ranks
from cdcl_baselines.devices import choose_device
from cdcl_baselines.models.registry import Architecture
from cdcl_baselines.runs.building import Features, Run, new_record
from cdcl_baselines.runs.checkpoints import decode_record
from cdcl_baselines.runs.migration import keep_old_decoder
from cdcl_baselines.runs.records import BEST, CURVES, LAST, RECORD, Record
from cdcl_baselines.training.batches import Batches
from cdcl_baselines.training.loop import Loop
from cdcl_baselines.training.preparing import prepare
from cdcl_baselines.training.stepping import Stepper
from cdcl_baselines.training.validation import Validator
from cdcl_bench.datasets.queries import Queries
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.packing import FeatureSource
from cdcl_bench.features.signature import Signature
from cdcl_bench.features.store import Store
from cdcl_bench.files.atomic import check_writable, locked
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.splits.assignment import SUBSETS
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
CUDA_WORKERS = 2


def train(
    model: str,
    output: PathLike | None = None,
    *,
    split: str | Split = DEFAULT_NAME,
    queries: FeatureSource | None = None,
    video: FeatureSource | None = None,
    subtitles: FeatureSource | None = None,
    presets: str | Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    workers: int | None = None,
    splits_dir: PathLike = DEFAULT_DIR,
    **more_settings: Any,
) -> "pd.DataFrame":
    """Train on the split's train subset and select on its val. Returns the curves, one row an epoch.

    Any setting may be a keyword, as in `seed=1`. The same call continues a run that was stopped. The folder is
    `runs/MODEL-seedN` unless `output` is given.
    """
    import pandas as pd

    if not Architecture.named(model).kind.trainable:
        raise InputError(f"{model} has nothing to train. Use it directly: cdcl-bench predict {model} ...")
    where, split = choose_device(device), load_split(split, splits_dir)
    if not split.size("train"):
        raise InputError(f"{split}: has no training queries.")
    presets = [presets] if isinstance(presets, str) else presets
    chosen = {**(settings or {}), **{key: value for key, value in more_settings.items() if value is not None}}
    record, features = new_record(model, {"queries": queries, "video": video, "subtitles": subtitles}, presets, chosen)
    record.split, record.split_digest = str(split), split.digest
    folder = Path(output or f"runs/{'-'.join([model, *presets])}-seed{record.settings['seed']}")

    with ranks.joined(where), locked(folder) if ranks.rank() == 0 else nullcontext():
        ranks.on_first(lambda: check_writable(*(folder / name for name in (RECORD, CURVES, BEST, LAST))))
        earlier = _earlier_run(folder, record, chosen)
        ranks.from_all(None)  # no rank writes before all have read
        if earlier and earlier.progress.finished:
            log.info("%s is already finished", folder)
            return pd.DataFrame(earlier.progress.curves)
        if "cosine" in record.model.split("-") and "cosine" not in [*model.split("-"), *chosen]:
            message = "Queries and clips come from one encoder, so this is %s. For %s alone, pass --set cosine=false."
            log.info(message, record.model, model)
        if workers is None:
            workers = CUDA_WORKERS if where.type == "cuda" else 0
        subsets = {name: split.queries(name) for name in SUBSETS if split.size(name)}
        if "clip_seconds" in record.settings and "clip_seconds" not in chosen:
            features.require_clip_length(subsets["train"].video_durations)
        _loop(record, split, subsets, features, where, folder).run(workers)
        if ranks.rank() == 0:
            _report(record, folder)
    return pd.DataFrame(record.progress.curves)


def _earlier_run(folder: Path, record: Record, chosen: Mapping[str, Any]) -> Record | None:
    """The part of this very run that the folder holds. Any other run is refused, unless it never took a step."""
    if not (folder / RECORD).exists():
        if (folder / BEST).exists() or (folder / LAST).exists():
            raise InputError(f"{folder}: holds a checkpoint of another run. Choose another folder with -o.")
        return None
    earlier = decode_record(read_content(folder / RECORD))
    if not (earlier.progress.step or earlier.progress.finished or (folder / LAST).exists()):
        return None
    keep_old_decoder(record, earlier, chosen)
    old, new = earlier.identity(), record.identity()
    if differing := [key for key in old | new if old.get(key) != new.get(key)]:
        raise InputError(f"{folder}: holds a run that differs in {some(differing)}. Choose another folder with -o.")
    return earlier


def _loop(
    record: Record, split: Split, subsets: dict[str, Queries], features: Features, device: torch.device, folder: Path
) -> Loop:
    record.videos = {name: subsets[name].videos for name in ("train", "val") if name in subsets}
    record.inputs |= {role: Signature.of(store) for role, store in features.streams.items()}
    if isinstance(features.queries, Store):
        record.inputs["queries"] = Signature.of(features.queries, split.queries())
    model, examples = prepare(record, subsets, features, device)
    run = Run(model.to(device), record, features, device)
    if "val" not in subsets:
        log.warning("%s has no val subset, so the last step is kept.", split)
    validator = Validator(run, split, subsets["val"]) if "val" in subsets and model.settings.selection else None
    stepper = Stepper(model, device)
    record.facts |= {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "ranks": ranks.world(),
        "precision": str(stepper.dtype).removeprefix("torch."),
        "versions": {name: version(name) for name in ("cdcl-bench", "torch")},
    }
    return Loop(stepper, Batches(examples, model.settings), validator, record, folder)


def _report(record: Record, folder: Path) -> None:
    if record.progress.best_step:
        log.info("Kept step %d of %s in %s", record.progress.best_step, record.model, folder / BEST)
    else:
        log.warning("No step did better on val than step 0, so %s holds the untrained %s.", folder / BEST, record.model)
