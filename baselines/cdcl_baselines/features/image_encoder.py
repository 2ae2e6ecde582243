"""One vector an image, from CLIP's image tower or another Hugging Face image model."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import ImageProcessingMixin

from cdcl_baselines.devices import choose_device, choose_precision
from cdcl_baselines.features.pictures import Pixels, Shape
from cdcl_baselines.features.pretrained import fetched, load_model
from cdcl_bench.arrays import Floats

BATCH = {"cpu": 12, "cuda": 256}


class Preprocessing(NamedTuple):
    shape: Shape
    statistics: Tensor  # (2, 3, 1, 1) mean and deviation, from 0 to 255

    @staticmethod
    def of(name: str) -> Preprocessing:
        """As the model's own preprocessor_config.json gives it."""
        config = fetched(ImageProcessingMixin.get_image_processor_dict, name)[0]

        def side(value: Any) -> int:
            return int(min(filter(None, value.values())) if isinstance(value, dict) else value)

        size = config.get("size", 224)
        crop = config.get("crop_size") if config.get("do_center_crop", True) else None
        cropped = crop or config.get("do_center_crop") or "crop_pct" in config
        squeezed = "height" in size if isinstance(size, dict) else not cropped
        shape = Shape(int(side(size) / config.get("crop_pct", 1)), side(crop or size), squeezed)
        given = config if config.get("do_normalize", True) else {"image_mean": [0] * 3, "image_std": [1] * 3}
        statistics = torch.tensor([given.get("image_mean", [0.5] * 3), given.get("image_std", [0.5] * 3)]).float()
        return Preprocessing(shape, 255 * statistics[..., None, None])


def image_vectors(model: Any, pixels: Tensor, statistics: Tensor) -> Tensor:
    """From (images, height, width, 3) bytes: CLIP's projection, the class token, or else the mean over places."""
    images = ((pixels.permute(0, 3, 1, 2) - statistics[0]) / statistics[1]).to(model.dtype)
    if hasattr(model, "get_image_features"):
        vectors: Tensor = model.get_image_features(pixel_values=images).pooler_output
        return vectors
    states: Tensor = model(pixel_values=images).last_hidden_state
    if states.ndim == 4:
        return states.mean((2, 3))
    has_token = any(name.endswith(("cls_token", "class_embedding")) for name, _ in model.named_parameters())
    return states[:, 0] if has_token else states.mean(1)


class ImageEncoder:
    def __init__(self, name: str, device: str = "auto", precision: str = "auto") -> None:
        self.device = choose_device(device)
        self.model = load_model(name, dtype=choose_precision(self.device, precision)).to(self.device)
        self.shape, statistics = Preprocessing.of(name)
        self.statistics = statistics.to(self.device)

    @torch.inference_mode()
    def encode(self, pixels: Pixels) -> Floats:
        batches = torch.from_numpy(np.ascontiguousarray(pixels)).split(BATCH[self.device.type])
        vectors = [image_vectors(self.model, batch.to(self.device), self.statistics) for batch in batches]
        return torch.cat(vectors).float().cpu().numpy()
