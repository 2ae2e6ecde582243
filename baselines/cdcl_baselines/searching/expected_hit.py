"""The span that is most likely to count as a hit, if the true span is drawn from the model's own distribution.

    hits(s) = mean over thresholds t of the sum of p(s') over all spans s' with IoU(s, s') >= t

Among the spans of one length, those that overlap s enough have consecutive starts. So the sum is a difference of two
running sums for each length, and one sparse product gives it for every candidate and query.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cdcl_bench.arrays import Ints, offsets_of

STEPS = 16  # long candidates start and grow in steps of 1/16 of their length; all of up to 31 clips are tried
TIE_BREAK = 1e-3  # among candidates that hit equally often, the likelier wins


class _Plan(NamedTuple):
    """For each candidate, a bag of weighted entries of the running sums."""

    candidates: Tensor  # first clip * K + offset
    entries: Tensor
    weights: Tensor
    offsets: Tensor


def best_expected_span(table: Tensor, thresholds: tuple[float, ...]) -> tuple[Tensor, Tensor, Tensor]:
    """From (P, L, K) log scores by first clip and offset, to each pair's log hits, first clip and offset."""
    _, clips, longest = table.shape
    plan = _plan(clips, longest, thresholds, table.device)
    highest = table.amax((1, 2))
    by_span = table.permute(1, 2, 0)  # (L, K, P)
    mass = (by_span - highest).exp().contiguous()
    running = functional.pad(mass.cumsum(0), (0, 0, 0, 0, 1, 0)).flatten(0, 1)
    hits = functional.embedding_bag(plan.entries, running, plan.offsets, mode="sum", per_sample_weights=plan.weights)
    hits += TIE_BREAK * mass.flatten(0, 1)[plan.candidates]
    forbidden = by_span.flatten(0, 1)[plan.candidates] == -torch.inf
    most, best = hits.masked_fill_(forbidden, 0).max(0)
    span = plan.candidates[best]
    return most.log() + highest, span // longest, span % longest


@lru_cache(maxsize=16)
def _plan(clips: int, longest: int, thresholds: tuple[float, ...], device: torch.device) -> _Plan:
    candidates, entries, sizes = [], [], []
    for length in range(1, min(clips, longest) + 1):
        step = max(1, length // STEPS)
        if length % step == 0:
            first = np.unique(np.append(np.arange(0, clips - length + 1, step), clips - length))
            bags = np.hstack([_bags(first, length, threshold, clips, longest) for threshold in thresholds])
            candidates.append(first * longest + length - 1)
            entries.append(bags.ravel())
            sizes.append(np.full(len(first), bags.shape[1] * 2))
    flat = np.concatenate(entries).astype(np.int32)
    weights = np.tile(np.array([1, -1], np.float32) / len(thresholds), len(flat) // 2)
    arrays = (np.concatenate(candidates), flat, weights, offsets_of(np.concatenate(sizes))[:-1].astype(np.int32))
    return _Plan(*(torch.from_numpy(array).to(device) for array in arrays))


def _bags(first: Ints, length: int, threshold: float, clips: int, longest: int) -> Ints:
    """(candidates, true lengths, 2): the running sums after the last and before the first start that gives a hit."""
    true_length = np.arange(1, longest + 1)
    # IoU = overlap / (length + true length - overlap)
    overlap = np.ceil(threshold * (length + true_length) / (1 + threshold) - 1e-9).astype(int)
    possible = overlap <= np.minimum(length, true_length)
    true_length, overlap = true_length[possible], overlap[possible]
    earliest, latest = first[:, None] + overlap - true_length, first[:, None] + length - overlap
    rows: Ints = np.stack([latest + 1, earliest], axis=-1).clip(0, clips) * longest + (true_length - 1)[:, None]
    return rows
