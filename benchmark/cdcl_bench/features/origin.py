"""How features were made, and whether two sets of them were made alike."""

from pathlib import PurePath

import msgspec

TEXT_KINDS = ("queries", "sentences")  # stores that record the sentence behind each array
POOLER = "pooler_output"


class Origin(msgspec.Struct, frozen=True):
    """An empty field is unknown, as nearly all are for the features that a user brings."""

    kind: str = ""  # the `extract` command, or "joined"
    encoder: str = ""
    layer: int = -1
    clip_seconds: float | None = None
    max_frames: int | None = None
    precision: str = ""
    pipeline: str = ""  # "sentence-transformers" or POOLER, if one of them gave the sentence vectors
    weights: str = ""  # a digest of an encoder in a folder, whose name says little
    parts: tuple[Part, ...] = ()  # of joined features, in the order of their columns

    def same_encoder(self, other: Origin) -> bool:
        """A folder counts as a copy of the Hugging Face model whose name it has."""
        if self.weights and other.weights:
            return self.weights == other.weights
        return PurePath(self.encoder).name == PurePath(other.encoder).name

    def shares_space(self, other: Origin) -> bool:
        """Whether cosines between these features and the others are known to mean something."""
        alike = self.layer == other.layer and self.pipeline == other.pipeline
        return bool(self.encoder) and self.same_encoder(other) and alike

    def differences(self, other: Origin) -> list[str]:
        """What is known to differ, each as "layer -2, not -1". Precision is left out, as it only changes rounding."""
        found = []
        if self.encoder and other.encoder and not self.same_encoder(other):
            same_name = self.encoder == other.encoder
            found.append(f"encoder {self.encoder}, " + ("with other weights" if same_name else f"not {other.encoder}"))
        fields = ["clip_seconds"] if self.clip_seconds and other.clip_seconds else []
        if self.kind and other.kind:
            fields += ["kind", "layer", "max_frames", "pipeline"]
        elif POOLER in (self.pipeline, other.pipeline):
            fields += ["pipeline"]
        for field in fields:
            own, others = getattr(self, field), getattr(other, field)
            if own != others:
                found.append(f"{field.replace('_', ' ')} {_shown(own)}, not {_shown(others)}")
        for number, (part, other_part) in enumerate(zip(self.parts, other.parts, strict=False), 1):
            if part.width != other_part.width:
                found.append(f"width {part.width}, not {other_part.width}, in source {number}")
            found += [f"{text}, in source {number}" for text in part.origin.differences(other_part.origin)]
        return found


class Part(msgspec.Struct, frozen=True):
    origin: Origin
    width: int


def _shown(value: object) -> object:
    return "none" if value in ("", None) else value
