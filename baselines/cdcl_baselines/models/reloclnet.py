"""ReLoCLNet, from "Video Corpus Moment Retrieval with Contrastive Learning" (Zhang et al., 2021).

It is XML with one more self-attention layer for queries and for each stream, wider, and with two contrastive losses.
Both the video score and ConvSE read the last layer.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor

from cdcl_baselines.models.batches import MomentBatch
from cdcl_baselines.models.losses import best_clip_scores, clip_contrast, without_false_negatives
from cdcl_baselines.models.protocol import Scored
from cdcl_baselines.models.settings import Count, Positive, Weight
from cdcl_baselines.models.xml import PAPER, XML, XMLSettings


class ReLoCLNetSettings(XMLSettings, frozen=True, kw_only=True):
    width: Count = 384
    heads: Count = 8
    positions: Count = 128
    endpoints: bool = True
    retrieval_layer: Literal["first", "last"] = "last"
    alpha: Positive = 30.0
    frame_weight: Weight = 0.03
    video_weight: Weight = 0.03


class ReLoCLNet(XML):
    Settings = ReLoCLNetSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": PAPER | {"ends": "reloclnet"}}
    query_depth, clip_depth = 2, 3
    settings: ReLoCLNetSettings

    def losses(self, scored: Scored, batch: MomentBatch) -> dict[str, Tensor]:
        """XML's losses, and two on the modular queries and the clips before the last layer."""
        queries, clips, packing = scored.queries.hidden["modular"], scored.clips.hidden["second"], batch.clips.packing

        # FrameCL: within a video, the clips of the moment against the others.
        pairs = zip(queries, clips, strict=True)
        frame = torch.stack([clip_contrast(packing.pad(x), query, batch.inside, packing.mask) for query, x in pairs])

        # VideoCL: a true pair against its whole row and column, in one denominator.
        scores = without_false_negatives(best_clip_scores(queries, clips, packing).mean(0), batch.same_video)  # (G, G)
        video = torch.cat([scores, scores.T], 1).logsumexp(1) - scores.diagonal()

        return super().losses(scored, batch) | {
            "frame": self.settings.frame_weight * frame.mean(),
            "video": self.settings.video_weight * video.mean(),
        }
