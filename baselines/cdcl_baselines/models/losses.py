"""The contrastive losses that several models use."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from cdcl_baselines.models.packing import Packing
from cdcl_baselines.ranks import gathered


def best_clip_scores(queries: Sequence[Tensor], clips: Sequence[Tensor], packing: Packing) -> Tensor:
    """(vectors, G queries, G videos): the dot product of each query with the best clip of each video.

    Each rank scores the queries of all ranks against its own videos, so no clip features travel.
    """
    best = [packing.pad(rows @ gathered(query).T).amax(1).float() for query, rows in zip(queries, clips, strict=True)]
    return gathered(torch.stack(best, 1)).permute(1, 2, 0)


def without_false_negatives(scores: Tensor, same_video: Tensor) -> Tensor:
    """Minus infinity where a query meets its own video in another row of the batch."""
    diagonal = torch.eye(len(scores), dtype=torch.bool, device=scores.device)
    return scores.masked_fill(same_video & ~diagonal, -torch.inf)


def hinge(scores: Tensor, same_video: Tensor, noise: Tensor, margin: float, pool: int | None = None) -> Tensor:
    """Each row's diagonal against one negative: that with the largest `noise`, which is a uniform draw.

    With a `pool`, the negative is drawn from that many of the highest-scoring ones.
    """
    allowed = ~same_video
    if pool is not None and pool < len(scores):
        hardest = scores.detach().masked_fill(same_video, -torch.inf).topk(pool).indices
        allowed = allowed & torch.zeros_like(allowed).scatter_(1, hardest, True)
    negative = scores.gather(1, noise.masked_fill(~allowed, -1).argmax(1, keepdim=True))[:, 0]
    return ((margin + negative - scores.diagonal()).relu() * allowed.any(1)).mean()


def symmetric_cross_entropy(logits: Tensor, same_video: Tensor) -> Tensor:
    """The mean of the cross-entropies along rows and along columns, where the diagonal is true."""
    logits = without_false_negatives(logits, same_video)
    return (logits.logsumexp(0) + logits.logsumexp(1)).mean() / 2 - logits.diagonal().mean()


def clip_contrast(clips: Tensor, query: Tensor, inside: Tensor, mask: Tensor) -> Tensor:
    """ReLoCLNet's FrameCL, which on content features is CDCL's TCL. Equation numbers are those of CDCL.

    `clips` is (B, L, width), `query` is (B, width), and the (B, L) `inside` marks the clips of the moment.
    """
    scores = (clips @ query[..., None])[..., 0].float()  # (12)
    sides = torch.stack([inside & mask, ~inside & mask])  # (13) positives, negatives
    costs = functional.softplus(torch.stack([-scores, scores])) - math.log(2)  # (14)
    return ((costs * sides).sum(-1) / (sides.sum(-1) + 1e-12)).sum(0).mean()  # (15)
