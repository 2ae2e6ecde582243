"""The best spans over several videos, exactly, without scoring every start with every end."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.moment.settings import MomentSettings
from cdcl_baselines.top import top


class Spans(NamedTuple):
    """(queries, k) each. A score of minus infinity stands where there are fewer than k."""

    score: Tensor
    video: Tensor
    first: Tensor
    last: Tensor


def best_spans(start: Tensor, end: Tensor, videos: Tensor, counts: Tensor, settings: MomentSettings, k: int) -> Spans:
    """From (queries, videos, clips) log probabilities. Ties go to the earlier video, start and end.

    The best k spans begin at the k starts whose own best spans are best, so only those are paired with ends.
    A video too short for `min_offset` offers its longest span.
    """
    length = start.shape[-1]
    shortest = (counts - 1).clamp(max=settings.min_offset)
    longest = length if settings.max_offset is None else settings.max_offset
    reach = _running_maximum(end, longest - settings.min_offset + 1)
    if settings.min_offset:
        from_here = torch.arange(length, device=end.device) + shortest[..., None]
        reach = functional.pad(reach, (0, settings.min_offset), value=-torch.inf).gather(2, from_here)
    places = top((start + reach).flatten(1), k)[1].sort().values
    slot, first = places // length, places % length
    offset = torch.arange(length, device=end.device) - first[..., None]
    allowed = (offset >= shortest.gather(1, slot)[..., None]) & (offset <= longest)
    rows = torch.arange(len(end), device=end.device)[:, None]
    pairs = (start.flatten(1).gather(1, places)[..., None] + end[rows, slot]).masked_fill_(~allowed, -torch.inf)
    score, chosen = top(pairs.flatten(1), k)
    return Spans(
        score, videos.gather(1, slot.gather(1, chosen // length)), first.gather(1, chosen // length), chosen % length
    )


def _running_maximum(values: Tensor, width: int) -> Tensor:
    """The maximum of each `width` values from every place on, by doubling."""
    values, covered, width = values.clone(), 1, min(width, values.shape[-1])
    while covered < width:
        step = min(covered, width - covered)
        values[..., :-step] = torch.maximum(values[..., :-step], values[..., step:])
        covered += step
    return values
