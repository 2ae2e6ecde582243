"""The encoders of XML (Lei et al., 2020) and ReLoCLNet (Zhang et al., 2021), which differ in depth and width."""

import torch
from torch import Tensor, nn

from cdcl_baselines.kernels import Linear
from cdcl_baselines.layout import Layout
from cdcl_baselines.moment.blocks import CrossAttention, Positions, Projection, SelfAttention, initialise
from cdcl_baselines.moment.settings import MomentSettings

QUERY_POSITIONS = 30
TAPS = 5


def unit_rows(x: Tensor) -> Tensor:
    """The releases' normalisation of input features."""
    return torch.div(x, torch.linalg.vector_norm(x, dim=-1, keepdim=True) + 1e-5)


class Stream(nn.Module):
    """The layers of one modality. A stream that stands alone has a third layer in place of cross-attention."""

    def __init__(self, given: int, settings: MomentSettings, alone: bool) -> None:
        super().__init__()
        shape = (settings.width, settings.heads, settings.dropout)
        self.projection = Projection(given + 2 * settings.endpoints, settings.width, settings.dropout)
        depth = 3 if alone or settings.backbone == "reloclnet" else 2
        self.layers = nn.ModuleList(SelfAttention(*shape) for _ in range(depth))
        self.cross = None if alone else CrossAttention(*shape)
        self.query = Linear(settings.width, settings.width)


class Backbone(nn.Module):
    def __init__(self, settings: MomentSettings, query_width: int, stream_widths: dict[str, int]) -> None:
        super().__init__()
        width, rate = settings.width, settings.dropout
        self.settings = settings
        self.query_projection = Projection(query_width, width, rate)
        self.query_positions = Positions(QUERY_POSITIONS, width, rate)
        depth = 2 if settings.backbone == "reloclnet" else 1
        self.query_layers = nn.ModuleList(SelfAttention(width, settings.heads, rate) for _ in range(depth))
        self.pooling = nn.Linear(width, len(stream_widths), bias=False)
        self.clip_positions = Positions(settings.positions, width, rate)
        self.streams = {name: Stream(given, settings, len(stream_widths) == 1) for name, given in stream_widths.items()}
        for name, stream in self.streams.items():
            self.add_module(name, stream)
        self.filters = nn.Parameter(torch.empty(2, TAPS).uniform_(-(TAPS**-0.5), TAPS**-0.5))
        self.apply(initialise)

    def queries(self, tokens: Tensor, layout: Layout) -> list[Tensor]:
        """One (queries, width) tensor for each stream."""
        x = self.query_positions(self.query_projection(unit_rows(tokens)), layout)
        for layer in self.query_layers:
            x = layer(x, layout)
        x = layout.pad(x)
        weights = self.pooling(x).masked_fill(~layout.mask[..., None], -torch.inf).softmax(1)
        return list((weights.transpose(1, 2) @ x).unbind(1))

    def clips(self, features: dict[str, Tensor], layout: Layout) -> list[list[Tensor]]:
        """For each stream, the packed output of each of its layers."""
        first = [
            stream.layers[0](
                self.clip_positions(stream.projection(self._input(name, features[name], layout)), layout), layout
            )
            for name, stream in self.streams.items()
        ]
        levels = []
        for stream, own, other in zip(self.streams.values(), first, reversed(first), strict=True):
            x = own if stream.cross is None else stream.cross(own, other, layout)
            levels.append([own, *(x := layer(x, layout) for layer in list(stream.layers)[1:])])
        return levels

    def _input(self, name: str, x: Tensor, layout: Layout) -> Tensor:
        if name != "video" or self.settings.normalise_video:
            x = unit_rows(x)
        if not self.settings.endpoints:
            return x
        return torch.cat([x, torch.stack([layout.position, layout.position + 1], 1) / layout.length[:, None]], 1)

    def span_query(self, queries: list[Tensor]) -> Tensor:
        """Its dot product with the streams' joined clip features is their mean similarity."""
        parts = [stream.query(query) for stream, query in zip(self.streams.values(), queries, strict=True)]
        return torch.cat(parts, -1) / len(parts)

    def boundaries(self, start_curve: Tensor, end_curve: Tensor, mask: Tensor) -> Tensor:
        """(2, ..., clips) logits. Padding is zeroed before the filters, so it cannot reach a video's last clips."""
        curves = nn.functional.pad(torch.stack([start_curve, end_curve]) * mask, (TAPS // 2, TAPS // 2))
        taps = self.filters.T.reshape(TAPS, 2, *[1] * mask.ndim)
        length = mask.shape[-1]
        logits = curves[..., :length] * taps[0]
        for k in range(1, TAPS):
            logits = torch.addcmul(logits, curves[..., k : k + length], taps[k])
        return logits
