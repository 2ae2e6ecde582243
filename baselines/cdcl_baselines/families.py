"""The registry of models, and the features that each is given."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
import torch

from cdcl_baselines.features.packing import open_features
from cdcl_baselines.features.videos import VideoFolder
from cdcl_baselines.moment import family as moment
from cdcl_baselines.text_video import family as text_video
from cdcl_baselines.training.checkpoints import load_checkpoint
from cdcl_baselines.training.records import Input, Record
from cdcl_baselines.training.settings import preset_values
from cdcl_bench.errors import InputError, some
from cdcl_bench.files.content import PathLike

# Each has MODELS, DECODING, presets, configure, build, prepare, predictor and search.
FAMILIES: tuple[Any, ...] = (moment, text_video)
UNTRAINED = "similarity"
Sources = Mapping[str, PathLike | None]  # by role: queries, video, subtitles


def family_of(model: str) -> Any:
    for family in FAMILIES:
        if model in family.MODELS:
            return family
    raise InputError(f"There is no model {model!r}. Choose from {some((m for f in FAMILIES for m in f.MODELS), 20)}.")


def _open(sources: Sources, video_files: bool) -> dict[str, Any]:
    return {
        role: VideoFolder(path) if video_files and role == "video" else open_features(path)
        for role, path in sources.items()
        if path is not None
    }


def new_record(
    model: str, sources: Sources, presets: Sequence[str], settings: Mapping[str, Any]
) -> tuple[Record, dict[str, Any]]:
    """A model's settings are its own, then those of each preset, then the user's."""
    family = family_of(model)
    values = family.MODELS[model] | preset_values(model, family.presets(model), presets) | dict(settings)
    if clip := values.get("clip"):
        from cdcl_baselines.features.pretrained import canonical

        values["clip"] = canonical(str(clip))
    inputs = _open(sources, bool(clip) and family is text_video)
    chosen = msgspec.structs.asdict(family.configure(values, inputs))
    described = {
        role: Input(str(Path(each.name).resolve()), each.width, each.fingerprint, each.origin)
        for role, each in inputs.items()
    }
    return Record(model, chosen, described), inputs


def load(
    source: PathLike, sources: Sources, settings: Mapping[str, Any], device: torch.device
) -> tuple[Any, Record, dict[str, Any]]:
    """A model ready to predict, its record and its inputs. Features that are not passed are those of its training."""
    if source == UNTRAINED:
        record, inputs = new_record(UNTRAINED, sources, (), settings)
        return moment.build(record).to(device).eval(), record, inputs
    if not Path(source).exists():
        raise InputError(f"{source}: is no run folder or checkpoint, and no model that works untrained.")
    weights, record = load_checkpoint(source)
    family = family_of(record.model)
    if fixed := [key for key in settings if key not in family.DECODING]:
        raise InputError(f"{some(fixed)} cannot change after training. These can: {some(family.DECODING) or 'none'}.")
    if unused := [role for role, path in sources.items() if path is not None and role not in record.inputs]:
        raise InputError(f"{source}: was trained without --{unused[0]}.")
    record.settings |= settings
    paths = {role: path or record.inputs[role].path for role, path in sources.items() if role in record.inputs}
    inputs = _open(paths, bool(record.settings.get("clip")))
    for role, given in inputs.items():
        trained = record.inputs[role]
        if given.width != trained.width:
            raise InputError(
                f"{given.name}: has features of width {given.width}, but the model takes width {trained.width}."
            )
        if len({Path(each.origin.encoder).name for each in (given, trained)} - {""}) > 1:
            raise InputError(
                f"{given.name}: was made by {given.origin.encoder}, but the model takes {trained.origin.encoder}."
            )
    model = family.build(record)
    model.load_state_dict(weights)
    return model.to(device).eval(), record, inputs
