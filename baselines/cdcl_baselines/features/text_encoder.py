from cdcl_baselines.features.text_encoders import TextEncoder as Encoder
from cdcl_baselines.features.text_encoders import load_text_encoder, pipeline_of


def TextEncoder(name: str, layer: int = -1, device: str = "auto", precision: str = "auto") -> Encoder:
    return load_text_encoder(name, layer, pipeline_of(name, layer), device, precision)
