"""Find moments from the cosines of query and clip features that share a space.

A span scores the sum of its cosines above a per-video threshold. That sum is a difference of two running sums,
so it is a start logit plus an end logit, and a backbone's logits can be added to it.
"""

import torch
from torch import Tensor, nn

from cdcl_baselines.moment.settings import MomentSettings

CHANNELS, TAPS = 16, 9


class CosinePath(nn.Module):
    """Untrained it is the `similarity` baseline: its head and the gates on the backbone's scores start at zero."""

    def __init__(self, settings: MomentSettings) -> None:
        super().__init__()
        self.threshold = nn.Parameter(torch.tensor(settings.cosine_threshold))
        self.log_gain = nn.Parameter(torch.tensor(settings.cosine_gain).log())
        self.trained = settings.backbone != "none"
        if self.trained:
            self.hidden, self.head = (nn.Conv1d(a, b, TAPS, padding="same") for a, b in ((1, CHANNELS), (CHANNELS, 2)))
            for parameter in self.head.parameters():
                nn.init.zeros_(parameter)

    def forward(self, cosines: Tensor, mask: Tensor) -> Tensor:
        """(2, ..., clips) start and end logits. Cosines are scaled so that a video's mean is 0 and its best 1."""
        centred = (cosines - (cosines * mask).sum(-1, keepdim=True) / mask.sum(-1, keepdim=True)) * mask
        scaled = centred / centred.amax(-1, keepdim=True).clamp(min=1e-4)
        excess = (scaled - self.threshold) * mask * self.log_gain.exp()
        through = excess.cumsum(-1)
        logits = torch.stack([excess - through, through])
        if not self.trained:
            return logits
        length = mask.shape[-1]
        hidden = self.hidden(scaled.reshape(-1, 1, length)).relu() * mask.reshape(-1, 1, length)
        learned: Tensor = self.head(hidden).transpose(0, 1).reshape(logits.shape)
        return logits + learned
