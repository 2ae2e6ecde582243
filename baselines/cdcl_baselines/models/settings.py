"""The settings that all models have. A model's own settings are in its file, and the manual explains each."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from cdcl_bench.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1)]
Whole = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e9)]
Weight = Annotated[float, msgspec.Meta(ge=0, le=1e9)]
Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]
Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]
Thresholds = Annotated[tuple[Annotated[float, msgspec.Meta(gt=0, le=1)], ...], msgspec.Meta(min_length=1)]
SpanChoice = Literal["likeliest", "expected-hit"]

# These choose spans from a model's scores, so they can change after training.
DECODER_SETTINGS = ("alpha", "min_offset", "max_offset", "length_prior", "span_choice", "hit_ious")


class BaseSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Named values with types and defaults, which users change with `--set NAME=VALUE`."""


class TrainSettings(BaseSettings, frozen=True, kw_only=True):
    seed: Whole = 0
    epochs: Count = 20
    max_steps: Count | None = None
    batch_size: Count = 32
    learning_rate: Positive = 1e-4
    weight_decay: Weight = 0.01
    betas: tuple[Fraction, Fraction] = (0.9, 0.999)
    epsilon: Positive = 1e-8
    warm_up: Fraction = 0.1
    decay: Literal["linear", "cosine"] = "linear"
    patience: Count = 10
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    selection: tuple[str, ...] = ()


class MomentSettings(TrainSettings, frozen=True, kw_only=True):
    selection: tuple[str, ...] = ("VCMR R1@0.5", "VCMR R1@0.7", "VMR R1@0.5", "VMR R1@0.7")
    clip_seconds: Positive | None = None
    ends: Literal["inclusive", "xml", "reloclnet"] = "inclusive"
    rotation: Probability = 0.0  # that a training video is rotated

    alpha: Positive = 20.0  # the weight of the video score in VCMR
    min_offset: Whole = 0  # an offset is a span's last clip minus its first
    max_offset: Whole | None = None
    length_prior: Weight = 1.0  # the weight of the log frequency of a span's length in train
    span_choice: SpanChoice = "expected-hit"
    hit_ious: Thresholds = (0.5, 0.7)

    def __post_init__(self) -> None:
        if self.max_offset is not None and self.max_offset < self.min_offset:
            raise ValueError("max_offset must not be below min_offset")

    @property
    def most_clips(self) -> int | None:
        """The length to which videos are cut."""
        return None

    @property
    def most_tokens(self) -> int | None:
        """The length to which queries are cut."""
        return None


class TextVideoSettings(TrainSettings, frozen=True, kw_only=True):
    selection: tuple[str, ...] = ("T2V R@1", "T2V R@5", "T2V R@10")
    frames: Count = 12
    clip: str = ""  # the CLIP model to fine-tune; without one, the inputs are cached features

    @property
    def reads_paragraphs(self) -> bool:
        return False


def settings_from[S: BaseSettings](kind: type[S], values: Mapping[str, Any]) -> S:
    """Those of the values that `kind` has. They may be text, as on the command line, where commas divide a list."""
    own = {}
    for field in msgspec.structs.fields(kind):
        if field.name in values:
            value = values[field.name]
            if isinstance(value, str):
                value = re.sub(r"(^|,)\s*\.(?=\d)", r"\g<1>0.", value)  # msgspec reads 0.3, but not .3
                if isinstance(field.default, tuple):
                    value = [part.strip() for part in value.split(",")]
            own[field.name] = value
    try:
        return msgspec.convert(own, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"A setting is wrong: {str(error).replace('$.', '')}.") from None
