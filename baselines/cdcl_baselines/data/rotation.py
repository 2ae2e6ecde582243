"""Rotation: a debiasing method for any moment model, which changes the training data alone.

A video is cut between two clips and its two parts change places. The cut never falls within a true moment, so the
moment keeps its content and its length, and is about as likely to lie in one place as in another.
"""

import torch
from torch import Tensor

from cdcl_baselines.models.batches import ClipBatch, MomentBatch


def rotated(batch: MomentBatch, chosen: Tensor, draws: Tensor) -> MomentBatch:
    """Rotate the videos that the (B,) mask has `chosen`. Their (B,) uniform `draws` pick the cuts."""
    packing = batch.clips.packing
    lengths = packing.mask.sum(1, keepdim=True)

    allowed = packing.mask.clone()  # a cut is named by the clip after it, and the cut 0 changes nothing
    allowed[:, 1:] &= ~(batch.inside[:, 1:] & batch.inside[:, :-1])
    skipped = (draws[:, None] * allowed.sum(1, keepdim=True)).long()
    cut = (allowed.cumsum(1) <= skipped).sum(1, keepdim=True) * chosen[:, None]  # (B, 1)

    source = (torch.arange(packing.mask.shape[1]) + cut) % lengths  # (B, L) where each clip was before
    rows = packing.pack(packing.row.gather(1, source))
    features = {name: stream.index_select(0, rows) for name, stream in batch.clips.features.items()}
    return batch._replace(
        clips=ClipBatch(features, packing),
        moments=(batch.moments - cut) % lengths,
        inside=batch.inside.gather(1, source) & packing.mask,
    )
