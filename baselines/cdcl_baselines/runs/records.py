"""What a run records about itself. Checkpoints carry the same record, so each is complete alone."""

from typing import Any

import msgspec

from cdcl_bench.features.signature import Signature

FORMAT_VERSION = 2
RECORD, CURVES, BEST, LAST = "run.json", "curves.csv", "model.safetensors", "resume.safetensors"  # of a run's folder


class Progress(msgspec.Struct):
    step: int = 0
    best_step: int = 0
    best_score: float | None = None
    stale_epochs: int = 0
    finished: bool = False
    curves: list[dict[str, float]] = []


class Record(msgspec.Struct, kw_only=True):
    model: str  # with the methods around it, as in xml-cdcl-cosine
    format_version: int = FORMAT_VERSION
    settings: dict[str, Any]
    inputs: dict[str, Signature]  # "queries", "video", "subtitles"
    split: str = ""
    split_digest: str = ""
    facts: dict[str, Any] = {}
    progress: Progress = msgspec.field(default_factory=Progress)
    moment_lengths: list[int] = []  # how many training moments have one clip, two clips, and so on
    videos: dict[str, list[str]] = {}  # those of "train" and "val". Format 1 has neither these nor the lengths

    def identity(self) -> dict[str, Any]:
        """What must be equal for one run to continue another."""
        inputs = {f"{role} features": each.fingerprint for role, each in self.inputs.items()}
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self.settings))
        return {"model": self.model, "split": self.split_digest} | inputs | plain
