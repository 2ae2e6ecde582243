"""The settings of the text-video models, and what each model name and preset sets."""

from typing import Any, Literal

from cdcl_baselines.training.settings import Count, Positive, Share, TrainSettings, Weight, Whole


class TextVideoSettings(TrainSettings, frozen=True, kw_only=True):
    """The defaults are CLIP4Clip's. docs/text-video.md explains each."""

    epochs: Count = 5
    batch_size: Count = 128
    weight_decay: Weight = 0.2
    betas: tuple[Share, Share] = (0.9, 0.98)
    epsilon: Positive = 1e-6
    decay: Literal["linear", "cosine"] = "cosine"
    selection: tuple[str, ...] = ("T2V R@1", "T2V R@5", "T2V R@10")

    clip: str = ""
    clip_rate: Positive = 1e-7
    frames: Count = 12
    layers: Whole = 4
    heads: Count = 8
    scale: Positive = 100.0

    cvse: bool = False
    conditioning: bool = True
    intervention: bool = True
    dropout: Share = 0.3
    sentence_weight: Weight = 0.5
    paragraph_weight: Weight = 0.5
    paragraphs: bool = True
    dictionary: str = "frames"
    dictionary_size: Count = 512
    prior: Literal["scaled", "literal", "renormalised"] = "scaled"

    def __post_init__(self) -> None:
        if not self.sentence_weight + self.paragraph_weight:
            raise ValueError("sentence_weight and paragraph_weight cannot both be 0")
        if self.frames > 77:
            raise ValueError("frames must be at most 77, the size of the position table")


MODELS: dict[str, dict[str, Any]] = {
    "clip4clip": {},
    "cvse": {"cvse": True, "batch_size": 32, "learning_rate": 1e-5, "clip_rate": 1e-6},
}


def presets(model: str) -> dict[str, dict[str, Any]]:
    if model == "clip4clip":
        return {"mean-pooling": {"layers": 0}}
    return {
        "paper": {"max_steps": 200_000, "patience": 200_000},
        "no-intervention": {"intervention": False},
        "no-conditioning": {"conditioning": False},
        "sentence-loss-only": {"sentence_weight": 1.0, "paragraph_weight": 0.0},
        "paragraph-loss-only": {"sentence_weight": 0.0, "paragraph_weight": 1.0},
    }
