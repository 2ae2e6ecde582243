"""What a run records about itself. Checkpoints carry the same record, so each is complete alone."""

from typing import Any

import msgspec

from cdcl_baselines.features.store import Origin

FORMAT_VERSION = 1


class Input(msgspec.Struct):
    path: str
    width: int
    fingerprint: str
    origin: Origin


class Progress(msgspec.Struct):
    step: int = 0
    best_step: int = 0
    best_score: float | None = None
    stale_epochs: int = 0
    finished: bool = False
    curves: list[dict[str, float]] = []


class Record(msgspec.Struct):
    model: str
    settings: dict[str, Any]
    inputs: dict[str, Input]
    split: str = ""
    split_digest: str = ""
    facts: dict[str, Any] = {}
    progress: Progress = msgspec.field(default_factory=Progress)
    format_version: int = FORMAT_VERSION

    @property
    def widths(self) -> dict[str, int]:
        return {role: each.width for role, each in self.inputs.items()}

    def identity(self) -> dict[str, Any]:
        """What must be equal for one run to continue another."""
        inputs = {f"{role} features": each.fingerprint for role, each in self.inputs.items()}
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self.settings))
        return {"model": self.model, "split": self.split_digest} | inputs | plain
