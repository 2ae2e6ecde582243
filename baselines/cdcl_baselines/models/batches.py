"""What a model is given.

In the shapes of this package, B counts the queries or videos of a batch, L the clips of its longest video, and N the
packed rows of all its clips or tokens. G is the size of the batch over all ranks, and equals B in a single process.
"""

from typing import NamedTuple

from torch import Tensor

from cdcl_baselines.models.packing import Packing


class QueryBatch(NamedTuple):
    tokens: Tensor  # (N, query width)
    packing: Packing
    sentences: Tensor  # (B, query width) one vector for each whole query


class ClipBatch(NamedTuple):
    features: dict[str, Tensor]  # (N, the stream's width) for "video", "subtitles" or both
    packing: Packing


class MomentBatch(NamedTuple):
    """Training queries, each beside its own video."""

    queries: QueryBatch
    clips: ClipBatch
    moments: Tensor  # (B, 2) the first and the last clip of one true moment
    inside: Tensor  # (B, L) true at the clips of any true moment
    same_video: Tensor  # (G, G) true where two rows have one video, and so are not each other's negatives
    noise: Tensor  # (G, G) uniform numbers that all ranks agree on, for drawing negatives
    epoch: int


class FrameBatch(NamedTuple):
    frames: Tensor  # (N, width) features, or (N, height, width, 3) bytes for a model that fine-tunes CLIP
    packing: Packing


class TextVideoBatch(NamedTuple):
    """Training captions, each beside its own video."""

    sentences: Tensor  # (B, width) features, or (B, tokens) ids for a model that fine-tunes CLIP
    paragraphs: Tensor | None  # likewise, where the settings ask for paragraphs
    videos: FrameBatch
    same_video: Tensor  # (G, G)
