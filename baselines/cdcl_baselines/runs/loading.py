"""Open a trained or an untrained model for prediction, with the features that its record allows."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from torch import Tensor

from cdcl_baselines.data.clips import moment_lengths
from cdcl_baselines.data.corpus import STREAMS
from cdcl_baselines.devices import choose_device
from cdcl_baselines.models.registry import MODELS, Architecture
from cdcl_baselines.models.settings import DECODER_SETTINGS, MomentSettings, settings_from
from cdcl_baselines.runs.building import Features, Run, Sources, build_model, new_record, video_folder
from cdcl_baselines.runs.checkpoints import decode_record, load_checkpoint
from cdcl_baselines.runs.records import BEST, RECORD, Record
from cdcl_bench.errors import InputError, some
from cdcl_bench.features.packing import FeatureSource
from cdcl_bench.files.content import PathLike, read_content
from cdcl_bench.splits.split import Split
from cdcl_bench.splits.store import DEFAULT_DIR, load_split

log = logging.getLogger(__name__)


def needs_no_training(model: PathLike | Run) -> bool:
    return model in MODELS and not MODELS[str(model)].trainable


def load_run(
    model: PathLike | Run,
    *,
    queries: FeatureSource | None = None,
    video: FeatureSource | None = None,
    subtitles: FeatureSource | None = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    split: str | Split | None = None,
    splits_dir: PathLike = DEFAULT_DIR,
) -> Run:
    """A run's folder, a checkpoint, or the name of a model that needs no training, ready to predict.

    Features that are not passed are those of its training. `split` gives the length prior to a model that has none.
    """
    where = choose_device(device)
    sources = {"queries": queries, "video": video, "subtitles": subtitles}
    if isinstance(model, Run):
        if any(sources.values()) or settings or (device != "auto" and where != model.device):
            raise InputError(f"{model.source}: is loaded already. Give its features, settings and device to load_run.")
        return model
    weights = None
    if needs_no_training(model):
        record, features = new_record(str(model), sources, (), settings or {})
    else:
        weights, record = _finished_checkpoint(model)
        _change_decoder(record, settings or {})
        features = _recorded_features(model, record, sources)
    if record.settings.get("length_prior") and not record.moment_lengths:
        record.moment_lengths = _training_lengths(record, split or record.split, splits_dir)
    network = build_model(record)
    if weights is not None:
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            detail = str(error).splitlines()[-1].strip()[:200]
            raise InputError(f"{model}: does not fit the present code of {record.model}: {detail}") from None
    source = str(model if needs_no_training(model) else Path(model).resolve())
    return Run(network.to(where).eval(), record, features, where, source)


def _finished_checkpoint(source: PathLike) -> tuple[dict[str, Tensor], Record]:
    path = Path(source)
    if not path.exists():
        runs = [str(record.parent) for record in sorted(path.parent.glob(f"*/{RECORD}"))]
        untrained = [name for name in MODELS if needs_no_training(name)]
        others = f"These runs do: {some(runs)}." if runs else f"Train one, or use {' or '.join(untrained)}."
        raise InputError(f"{source}: no such run or checkpoint exists. {others}")
    weights, record = load_checkpoint(path)
    # A checkpoint of format 1 was not marked when its run ended, so only the record beside it can tell.
    beside = path / RECORD if path.is_dir() else path.with_name(RECORD)
    if beside.is_file() and (path.is_dir() or path.name == BEST):
        progress = decode_record(read_content(beside)).progress
    else:
        progress = replace(record.progress, finished=record.progress.finished or record.format_version == 1)
    if not progress.finished and (path.is_dir() or not record.progress.best_step):
        other = f" To use its best step so far, pass {path / BEST}." if record.progress.best_step else ""
        raise InputError(f"{source}: is unfinished. Run the same train command again to finish it.{other}")
    if not progress.finished:
        log.warning("%s is step %d of a run that has not finished.", source, record.progress.best_step)
    if not record.progress.best_step:
        log.warning("%s holds its untrained weights: no step did better on val than step 0.", source)
    return weights, record


def _change_decoder(record: Record, changes: Mapping[str, Any]) -> None:
    """A setting may be repeated with the value that it has."""
    changeable = [key for key in DECODER_SETTINGS if key in record.settings]
    architecture = Architecture.named(record.model)
    before, after = architecture.complete(record.settings), architecture.complete({**record.settings, **changes})
    if fixed := [key for key in changes if key not in changeable and (key not in after or after[key] != before[key])]:
        raise InputError(f"{some(fixed)} cannot change after training. These can: {some(changeable, 9) or 'none'}.")
    record.settings = after


def _recorded_features(model: PathLike, record: Record, sources: Sources) -> Features:
    if unused := [role for role, source in sources.items() if source and role not in record.inputs]:
        raise InputError(f"{model}: was trained without --{unused[0]}.")
    if record.settings.get("clip"):
        return Features({}, video_files=video_folder(sources["video"] or record.inputs["video"].path))
    streams = {role: record.inputs[role].open(sources[role]) for role in STREAMS if role in record.inputs}
    return Features(streams, sources["queries"])


def _training_lengths(record: Record, split: str | Split, splits_dir: PathLike) -> list[int]:
    if not split:
        raise InputError("length_prior is learned from training labels. Pass a built split with --split.")
    train = load_split(split, splits_dir).queries("train").with_moments()
    train.require("learn a length prior from", times=True)
    if not len(train):
        raise InputError(f"{split}: has no training moments to learn length_prior from.")
    return moment_lengths(train, settings_from(MomentSettings, record.settings))
