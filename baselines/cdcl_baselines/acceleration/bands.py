"""Regroup packed sequences for attention on a CPU: those of like length are padded together, head by head."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from cdcl_bench.arrays import Bools, Ints, offsets_of

MULTIPLE = 16  # lengths are filled up to this, since kernels are compiled for each new shape
RATIO, SHORT = 1.15, 32  # filled lengths within this ratio, or all below that length, form one band


class Route(NamedTuple):
    """Moves rows to new places. Places that are mere filling may hold any row, and must pass no gradient back."""

    source: Ints  # the row at each place
    back: Ints  # the place of each row
    unused: Ints  # rows without a place

    @staticmethod
    def of(source: Ints, real: Bools, rows: int) -> Route:
        back = np.full(rows, -1)
        back[source[real]] = np.flatnonzero(real)
        return Route(source, back.clip(min=0), np.flatnonzero(back < 0))

    def take(self, rows: Tensor) -> Tensor:
        moved: Tensor = _Take.apply(rows, self)
        return moved


class _Take(torch.autograd.Function):
    """`index_select`, whose own backward pass must add up repeated rows and takes three times as long."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, route: Route) -> Tensor:
        ctx.route = route
        return rows.index_select(0, torch.from_numpy(route.source))

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        _, back, unused = map(torch.from_numpy, ctx.route)
        return gradients[0].index_select(0, back).index_fill_(0, unused, 0), None


class Bands(NamedTuple):
    masks: list[Bools]  # (sequences, length) for each band
    inward: Route  # from (row, query key or value, head) to (band, query key or value, sequence, head, position)
    outward: Route  # from (band, sequence, head, position) to (row, head)


@lru_cache(maxsize=4)  # every layer of a step asks for the same
def bands_of(lengths: tuple[int, ...], rows: int, heads: int) -> Bands:
    length = np.array(lengths)
    first_row = offsets_of(length)[:-1]
    filled = length + -length % MULTIPLE
    counted_as = np.maximum(filled, min(SHORT, filled.max()))
    band = (np.log(filled.max() / counted_as) / np.log(RATIO)).astype(int)
    masks, places = [], []
    for each in np.unique(band):
        steps = np.arange(filled[band == each].max())
        masks.append(steps < length[band == each, None])
        places.append(first_row[band == each, None] + steps * masks[-1])

    def route(parts: int) -> tuple[Route, Bools]:
        within = np.arange(parts * heads).reshape(parts, 1, heads, 1)
        source = np.concatenate([(row[:, None] * parts * heads + within).ravel() for row in places])
        real = np.concatenate([np.tile(mask[:, None], (parts, 1, heads, 1)).ravel() for mask in masks])
        return Route.of(source, real, rows * parts * heads), real

    inward, _ = route(3)  # query, key and value
    single, real = route(1)
    return Bands(masks, inward, Route(single.back, single.source, np.flatnonzero(~real)))
