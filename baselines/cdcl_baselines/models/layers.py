"""The layers that several models use. Those that take a `Packing` take and give (N, width) rows."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cdcl_baselines.models.packing import Packing


def initialise_as_bert(module: nn.Module) -> None:
    if isinstance(module, nn.Linear | nn.Embedding):
        nn.init.normal_(module.weight, std=0.02)
    if isinstance(module, nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)


def identity(given: int, width: int, bias: bool = True) -> nn.Linear:
    """A linear layer that starts as no change."""
    layer = nn.Linear(given, width, bias)
    nn.init.eye_(layer.weight)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def start_at_zero(*layers: nn.Module) -> None:
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)


def masked_mean(x: Tensor, mask: Tensor) -> Tensor:
    """(B, L, width) -> (B, width), over the places where the (B, L) mask is true."""
    return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def attend(query: Tensor, key: Tensor, value: Tensor, mask: Tensor, heads: int, dropout: float = 0.0) -> Tensor:
    """Multi-head attention over (B, L, width) tensors. The (B, L) mask is true at the keys that count."""
    query, key, value = (x.unflatten(-1, (heads, -1)).transpose(1, 2) for x in (query, key, value))
    mixed = functional.scaled_dot_product_attention(query, key, value, mask[:, None, None], dropout)
    return mixed.transpose(1, 2).flatten(2)


class Projection(nn.Module):
    """From input features to the model's width."""

    def __init__(self, given: int, width: int, dropout: float) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(given)
        self.dropout = nn.Dropout(dropout)
        self.linear = nn.Linear(given, width)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.linear(self.dropout(self.norm(x))))


class Positions(nn.Module):
    """Adds learned positions. In a sequence that is longer than the table, neighbours have the same one."""

    def __init__(self, count: int, width: int, dropout: float) -> None:
        super().__init__()
        self.table = nn.Embedding(count, width)
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        count = self.table.num_embeddings
        position = packing.position * count // packing.length.clamp(min=count)
        placed: Tensor = self.dropout(self.norm(x + self.table(position).to(x.dtype)))
        return placed


class Attention(nn.Module):
    """Queries from x, and keys and values from y, within each sequence. There is no output layer."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.heads, self.dropout = heads, dropout

    def forward(self, x: Tensor, y: Tensor, packing: Packing) -> Tensor:
        query, key, value = (packing.pad(rows) for rows in (self.query(x), self.key(y), self.value(y)))
        return packing.pack(attend(query, key, value, packing.mask, self.heads, self.dropout if self.training else 0))


class SelfAttention(nn.Module):
    """A transformer layer without its feed-forward part."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.output = nn.Linear(width, width)
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        mixed: Tensor = self.norm(x + self.dropout(self.output(self.attention(x, x, packing))))
        return mixed


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor, other: Tensor, packing: Packing) -> Tensor:
        mixed: Tensor = self.norm(x + self.attention(x, other, packing))
        return mixed


def convolve(curve: Tensor, taps: Tensor) -> Tensor:
    """(..., L) -> (..., L): a filter with an odd number of taps, centred on each clip, with zeros beyond the edges."""
    length, reach = curve.shape[-1], len(taps) // 2
    padded = functional.pad(curve, (reach, reach))
    total = padded[..., :length] * taps[0]
    for k in range(1, len(taps)):
        total = torch.addcmul(total, padded[..., k : k + length], taps[k])
    return total
