"""The settings that all models share, and how users change any setting."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from cdcl_bench.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Share = Annotated[float, msgspec.Meta(ge=0, lt=1)]


class TrainSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    seed: Whole = 0
    epochs: Count = 20
    max_steps: Count | None = None
    batch_size: Count = 32
    learning_rate: Positive = 1e-4
    weight_decay: Weight = 0.01
    betas: tuple[Share, Share] = (0.9, 0.999)
    epsilon: Positive = 1e-8
    warm_up: Share = 0.1
    decay: Literal["linear", "cosine"] = "linear"
    patience: Count = 10
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    selection: tuple[str, ...] = ()


S = TypeVar("S", bound=TrainSettings)


def preset_values(model: str, known: Mapping[str, Mapping[str, Any]], chosen: Sequence[str]) -> dict[str, Any]:
    if unknown := [name for name in chosen if name not in known]:
        raise InputError(f"{model} has no preset {unknown[0]!r}. Choose from {', '.join(known)}.")
    return {key: value for name in chosen for key, value in known[name].items()}


def settings_from(kind: type[S], values: Mapping[str, Any]) -> S:
    """Values may be text, as they are on the command line."""
    if unknown := [key for key in values if key not in kind.__struct_fields__]:
        raise InputError(f"There is no setting {unknown[0]!r}. Choose from {', '.join(kind.__struct_fields__)}.")
    lists = {key: value.split(",") for key in ("selection", "betas") if isinstance(value := values.get(key), str)}
    try:
        return msgspec.convert({**values, **lists}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"A setting is wrong: {str(error).replace('$.', '')}.") from None
