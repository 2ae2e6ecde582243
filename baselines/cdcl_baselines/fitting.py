"""Train a model on a split."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from cdcl_baselines.devices import choose_device
from cdcl_baselines.families import family_of, new_record
from cdcl_baselines.training import ranks
from cdcl_baselines.training.batches import Batches
from cdcl_baselines.training.checkpoints import BEST
from cdcl_baselines.training.loop import RECORD, Loop
from cdcl_baselines.training.records import FORMAT_VERSION, Record
from cdcl_baselines.training.stepping import Stepper
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.atomic import locked
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.files.json_text import decode_versioned
from cdcl_bench.scoring.evaluation import evaluate
from cdcl_bench.scoring.matching import Target
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, DEFAULT_NAME, load_split

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
CUDA_WORKERS = 4


def train(
    model: str,
    output: PathLike | None = None,
    *,
    split: str | Split = DEFAULT_NAME,
    queries: PathLike | None = None,
    video: PathLike | None = None,
    subtitles: PathLike | None = None,
    presets: Sequence[str] = (),
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    workers: int | None = None,
    splits_dir: PathLike = DEFAULT_DIR,
) -> "pd.DataFrame":
    """Train on the split's train subset and select on its val. Returns the curves, one row an epoch.

    The same call continues a run that was stopped. The folder is `runs/MODEL-seedN` unless `output` is given.
    """
    import pandas as pd

    chosen, split = choose_device(device), load_split(split, splits_dir)
    if not split.size("train"):
        raise InputError(f"{split}: has no training queries.")
    record, inputs = new_record(
        model, {"queries": queries, "video": video, "subtitles": subtitles}, presets, settings or {}
    )
    record.split, record.split_digest = str(split), split.digest
    folder = Path(output or f"runs/{'-'.join([model, *presets])}-seed{record.settings['seed']}")
    with ranks.joined(chosen), locked(folder) if ranks.rank() == 0 else nullcontext():
        ranks.from_all(None)  # all wait until the first holds the folder
        earlier = _earlier_run(folder, record)
        if earlier and earlier.progress.finished:
            record = earlier
            log.info("%s is already finished", folder)
        else:
            workers = CUDA_WORKERS * (chosen.type == "cuda") if workers is None else workers
            _loop(record, split, inputs, chosen, folder).run(workers)
            if ranks.rank() == 0:
                log.info("Kept step %d in %s", record.progress.best_step, folder / BEST)
    return pd.DataFrame(record.progress.curves)


def _earlier_run(folder: Path, record: Record) -> Record | None:
    if not (folder / RECORD).exists():
        if (folder / BEST).exists():
            raise InputError(f"{folder}: holds a checkpoint of another run. Choose another folder with -o.")
        return None
    earlier = decode_versioned(read_content(folder / RECORD), Record, FORMAT_VERSION)
    old, new = earlier.identity(), record.identity()
    if differing := [key for key in old | new if old.get(key) != new.get(key)]:
        if not (earlier.progress.step or earlier.progress.finished):
            return None  # it has learned nothing that could be lost
        raise InputError(f"{folder}: holds a run that differs in {some(differing)}. Choose another folder with -o.")
    return earlier


def _loop(record: Record, split: Split, inputs: dict[str, Any], device: torch.device, folder: Path) -> Loop:
    family = family_of(record.model)
    torch.manual_seed(record.settings["seed"])
    model, examples = family.prepare(record, split, inputs, device)
    model.to(device)
    validate = None
    if split.size("val"):
        val = split.queries("val")
        predict = family.predictor(model, val, val.video_durations, inputs, device)
        validate = _validator(predict, Target(val, split, "val"), model.settings.selection)
    else:
        log.warning("%s has no val subset, so the last step is kept.", split)
    stepper = Stepper(model, model.settings, device)
    record.facts |= {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "ranks": ranks.world(),
        "precision": str(stepper.dtype).removeprefix("torch."),
        "versions": {name: version(name) for name in ("cdcl-bench", "torch")},
    }
    return Loop(stepper, Batches(examples, model.settings), validate, record, folder)


def _validator(predict: Callable[..., Any], target: Target, selection: Sequence[str]) -> Callable[[], dict[str, float]]:
    @torch.no_grad()
    def validate() -> dict[str, float]:
        metrics = evaluate(predict(None, None), target).metrics
        shares = {
            f"{task} {name}": x for task in metrics for name, x in metrics[task].items() if name not in ("MdR", "MnR")
        }
        if not selection or not shares.keys() >= set(selection):
            raise InputError(f"selection must name figures of val such as {some(shares, 3)}, not {some(selection)}.")
        return {name: shares[name] for name in selection}

    return validate
