"""The settings of the moment models, and what each model name and preset sets."""

from typing import Any, Literal

from cdcl_baselines.training.settings import Count, Positive, Share, TrainSettings, Weight, Whole


class MomentSettings(TrainSettings, frozen=True, kw_only=True):
    """The defaults are XML's. docs/moment-models.md explains each."""

    backbone: Literal["xml", "reloclnet", "none"] = "xml"
    width: Count = 256
    heads: Count = 4
    dropout: Share = 0.1
    positions: Count = 100
    endpoints: bool = False
    normalise_video: bool | None = None
    retrieval_layer: Literal["first", "last"] = "first"
    cdcl: bool = False
    cosine: bool | None = None
    cosine_threshold: Share = 0.2
    cosine_gain: Positive = 0.5

    clip_seconds: Positive | None = None
    ends: Literal["inclusive", "xml", "reloclnet"] = "inclusive"
    min_offset: Whole = 0
    max_offset: Whole | None = None
    cut: bool = False
    alpha: Positive = 20.0
    selection: tuple[str, ...] = ("VCMR R1@0.5", "VCMR R1@0.7", "VMR R1@0.5", "VMR R1@0.7")

    margin: Weight = 0.1
    hard_negatives_from: Whole = 20
    hard_negatives: Count = 20
    span_weight: Weight = 0.01
    frame_weight: Weight = 0.0
    video_weight: Weight = 0.0
    tcl_weight: Weight = 0.03
    location_weight: Weight = 0.001
    independence_weight: Weight = 0.001
    content_weight: Weight = 0.0001

    def __post_init__(self) -> None:
        if self.width % self.heads or (self.cdcl and self.width % 4):
            raise ValueError("width must be a multiple of heads, and of 4 with CDCL")
        if self.max_offset is not None and self.max_offset < self.min_offset:
            raise ValueError("max_offset must not be below min_offset")


_RELOCLNET = {
    "backbone": "reloclnet",
    "width": 384,
    "heads": 8,
    "positions": 128,
    "endpoints": True,
    "retrieval_layer": "last",
    "alpha": 30.0,
    "frame_weight": 0.03,
    "video_weight": 0.03,
}
_CDCL = {"cdcl": True, "retrieval_layer": "last"}
MODELS: dict[str, dict[str, Any]] = {
    "xml": {},
    "xml-cdcl": _CDCL,
    "reloclnet": _RELOCLNET,
    "reloclnet-cdcl": _RELOCLNET | _CDCL,
    "similarity": {"backbone": "none", "cosine": True},
}


def presets(model: str) -> dict[str, dict[str, Any]]:
    paper = {"ends": model.removesuffix("-cdcl"), "min_offset": 2, "max_offset": 15, "cut": True, "cosine": False}
    losses = ("tcl_weight", "location_weight", "independence_weight", "content_weight")
    ablations = {"no-tcl": {"tcl_weight": 0.0}, "no-losses": dict.fromkeys(losses, 0.0)}
    recipe = {"selection": ("VCMR R1@0.5", "VCMR R1@0.7"), "patience": 20, "precision": "float32"}
    return {"paper": paper | recipe} | (ablations if model.endswith("-cdcl") else {})
