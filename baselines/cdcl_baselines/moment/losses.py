"""The contrastive losses of XML, ReLoCLNet and CDCL."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def hinge(scores: Tensor, same: Tensor, noise: Tensor, margin: float, pool: int | None) -> Tensor:
    """Each row's diagonal against one negative: the one with the largest `noise`, which draws it uniformly.

    Columns marked `same` are no negatives. With a `pool`, only that many of the highest-scoring ones are.
    """
    allowed = ~same
    if pool is not None and pool < len(scores):
        hardest = scores.detach().masked_fill(same, -torch.inf).topk(pool).indices
        allowed = allowed & torch.zeros_like(same).scatter_(1, hardest, True)
    negative = scores.gather(1, noise.masked_fill(~allowed, -1).argmax(1, keepdim=True))[:, 0]
    return ((margin + negative - scores.diagonal()).relu() * allowed.any(1)).mean()


def clip_contrast(clips: Tensor, query: Tensor, inside: Tensor, mask: Tensor) -> Tensor:
    """ReLoCLNet's FrameCL, which on content features is CDCL's TCL (its equations 12 to 15).

    `clips` is (batch, clips, width), `query` is (batch, width), and `inside` marks the clips of the moment.
    """
    scores = (clips @ query[..., None])[..., 0].float()
    sides = torch.stack([inside & mask, ~inside & mask])
    costs = functional.softplus(torch.stack([-scores, scores])) - math.log(2)
    return ((costs * sides).sum(-1) / (sides.sum(-1) + 1e-12)).sum(0).mean()


def video_contrast(scores: Tensor, same: Tensor) -> Tensor:
    """ReLoCLNet's VideoCL: a pair's row and column share one denominator."""
    scores = scores.masked_fill(same & ~torch.eye(len(same), dtype=torch.bool, device=same.device), -torch.inf)
    return (torch.cat([scores, scores.T], 1).logsumexp(1) - scores.diagonal()).mean()
