"""CDCL, from "Content Feature Contrastive Disentangling for Video Corpus Moment Retrieval".

It splits the clip features of one modality into content and location, and never sees the query, so it plugs
into any late-fusion model. Equation numbers are the paper's.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.devices import moved
from cdcl_baselines.kernels import Linear
from cdcl_baselines.layout import Layout
from cdcl_baselines.moment.blocks import Attention, initialise
from cdcl_baselines.moment.losses import clip_contrast

HEADS = 4


class Disentangled(NamedTuple):
    """Tensors of the input's shape. The first three replace it in the video score and the two boundary heads."""

    retrieval: Tensor
    start: Tensor
    end: Tensor
    content: Tensor
    location: Tensor
    clips: Tensor

    def losses(self, query: Tensor, inside: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """The four unweighted losses, from padded tensors. `inside` marks the clips of each query's moment."""
        content, location, clips = self.content.float(), self.location.float(), self.clips.float()

        def mean(per_clip: Tensor) -> Tensor:
            return ((per_clip * mask).sum(1) / mask.sum(1)).mean()

        log_content, log_clips = (x.masked_fill(~mask[..., None], -1e9).log_softmax(1) for x in (content, clips))
        target = sinusoids(mask.shape[1], location.shape[-1], location.device)
        return {
            "location": mean(torch.linalg.vector_norm(location - target, dim=-1)),  # 9
            "content": (log_content.exp() * (log_content - log_clips)).sum((1, 2)).mean(),  # 10
            "independence": mean(functional.cosine_similarity(content, location, dim=-1).abs()),  # 11
            "tcl": clip_contrast(self.content, query, inside, mask),  # 12 to 15
        }


def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    rates = 10000 ** (-torch.arange(0, width, 2, device=device) / width)
    angles = torch.arange(length, device=device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second, self.skip = (Linear(width, width) for _ in range(3))
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.norm(self.second(self.first(x).relu()) + self.skip(x))
        return result


class CDCL(nn.Module):
    """Use one for each modality."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.content, self.location, self.direct = (_Block(width) for _ in range(3))
        self.attentions = nn.ModuleList(Attention(width, HEADS, 0) for _ in range(3))
        self.outputs = nn.ModuleList(Linear(width, width) for _ in range(3))
        self.apply(initialise)

    def forward(self, clips: Tensor, mask: Tensor) -> Disentangled:
        """From (batch, clips, width) features, padded on the right, and a mask that is true at valid clips."""
        layout = moved(Layout.of(mask.count_nonzero(1).cpu().numpy()), clips.device)
        longest = layout.mask.shape[1]
        parts = self.packed(layout.pack(clips[:, :longest]), layout)
        return Disentangled(*(functional.pad(layout.pad(x), (0, 0, 0, mask.shape[1] - longest)) for x in parts))

    def packed(self, rows: Tensor, layout: Layout) -> Disentangled:
        content, location = self.content(rows), self.location(rows)
        base = content + self.direct(location)
        retrieval, start, end = (
            base + output(attention(content, location, layout))  # 19 to 21
            for attention, output in zip(self.attentions, self.outputs, strict=True)
        )
        return Disentangled(retrieval, start, end, content, location, rows)
