"""What turns texts and frames into vectors: CLIP itself, or two linear layers over cached features."""

from typing import Any

from torch import Tensor, nn

from cdcl_baselines.models.layers import identity
from cdcl_bench.errors import InputError

FROZEN = ("vision_model.embeddings.", "vision_model.pre_layrnorm.", "text_model.embeddings.", "logit_scale")


class CachedTowers(nn.Module):
    """The layers stand in for fine-tuning. They start at the identity, so features from one space stay aligned."""

    def __init__(self, text_width: int, frame_width: int) -> None:
        super().__init__()
        self.width = text_width
        self.texts = identity(text_width, text_width)
        self.frames = identity(frame_width, text_width)
        if frame_width != text_width:
            nn.init.orthogonal_(self.frames.weight)


class ClipTowers(nn.Module):
    """Texts are token ids and frames are bytes. The layers that CLIP4Clip freezes are frozen."""

    statistics: Tensor

    def __init__(self, name: str) -> None:
        from cdcl_baselines.features.image_encoder import Preprocessing

        super().__init__()
        clip = load_clip(name)
        if clip is None:
            raise InputError(f"{name}: is not CLIP, so it cannot be fine-tuned. Extract features with it instead.")
        self.clip = clip.train()
        self.width: int = self.clip.config.projection_dim
        self.register_buffer("statistics", Preprocessing.of(name).statistics)
        for key, parameter in self.clip.named_parameters():
            parameter.requires_grad_(not key.startswith(FROZEN))

    def texts(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.clip.get_text_features(input_ids=ids).pooler_output  # causal, so padding needs no mask
        return vectors

    def frames(self, pixels: Tensor) -> Tensor:
        from cdcl_baselines.features.image_encoder import image_vectors

        return image_vectors(self.clip, pixels, self.statistics)


def load_clip(name: str) -> Any:
    """None for a model of another kind."""
    from cdcl_baselines.features.pretrained import load_model, model_type

    return load_model(name, dtype="float32") if model_type(name) == "clip" else None
