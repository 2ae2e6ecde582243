"""The layers that XML and ReLoCLNet share. They take and give packed (rows, width) tensors."""

import torch
from torch import Tensor, nn

from cdcl_baselines.kernels import Dropout, Linear, attend_packed, linear
from cdcl_baselines.layout import Layout


def initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)
    if isinstance(module, nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)


class Projection(nn.Module):
    def __init__(self, given: int, width: int, rate: float) -> None:
        super().__init__()
        self.norm, self.dropout, self.linear = nn.LayerNorm(given), Dropout(rate), Linear(given, width)

    def forward(self, x: Tensor) -> Tensor:
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))  # the widest tensor of the step, so narrow it first
        return torch.relu(self.linear(self.dropout(self.norm(x))))


class Positions(nn.Module):
    """Learned positions. In a sequence longer than the table, neighbours share one."""

    def __init__(self, count: int, width: int, rate: float) -> None:
        super().__init__()
        self.table, self.norm, self.dropout = nn.Embedding(count, width), nn.LayerNorm(width), Dropout(rate)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        count = self.table.num_embeddings
        placed = x + self.table(layout.position * count // layout.length.clamp(min=count)).to(x.dtype)
        result: Tensor = self.dropout(self.norm(placed))
        return result


class Attention(nn.Module):
    """Queries from x; keys and values from y. There is no output layer."""

    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.query, self.key, self.value = (Linear(width, width) for _ in range(3))
        self.heads, self.rate = heads, rate

    def forward(self, x: Tensor, y: Tensor, layout: Layout) -> Tensor:
        if x is y:
            rows = _side_by_side(x, self.query, self.key, self.value)
        else:
            rows = torch.cat([self.query(x), _side_by_side(y, self.key, self.value)], -1)
        return attend_packed(rows, layout, self.heads, self.rate if self.training else 0)


def _side_by_side(x: Tensor, *layers: Linear) -> Tensor:
    return linear(x, torch.cat([layer.weight for layer in layers]), torch.cat([layer.bias for layer in layers]))


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.attention, self.output = Attention(width, heads, rate), Linear(width, width)
        self.dropout, self.norm = Dropout(rate), nn.LayerNorm(width)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        result: Tensor = self.norm(x + self.dropout(self.output(self.attention(x, x, layout))))
        return result


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int, rate: float) -> None:
        super().__init__()
        self.attention, self.norm = Attention(width, heads, rate), nn.LayerNorm(width)

    def forward(self, x: Tensor, other: Tensor, layout: Layout) -> Tensor:
        result: Tensor = self.norm(x + self.attention(x, other, layout))
        return result
