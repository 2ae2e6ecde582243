"""The best k of each row, in an order that is defined for ties too."""

import torch
from torch import Tensor

GROUP = 8


def largest(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`topk`, with fewer where a row has fewer. Of equal values it may keep any.

    On a CPU, maxima are far cheaper than `topk`, and the best k values lie in the k groups with the best maxima.
    """
    count = scores.shape[1]
    if scores.device.type != "cpu" or count < 3 * GROUP * k:
        return scores.topk(min(k, count))
    groups = count // GROUP
    best_groups = scores[:, : GROUP * groups].unflatten(1, (GROUP, groups)).amax(1).topk(k, sorted=False).indices
    members = (best_groups[:, None] + groups * torch.arange(GROUP)[:, None]).flatten(1)
    columns = torch.cat([members, torch.arange(GROUP * groups, count).expand(len(scores), -1)], 1)
    values, chosen = scores.gather(1, columns).topk(k)
    return values, columns.gather(1, chosen)


def top(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Values and columns, by falling value and then by rising column. Minus infinity marks what is absent."""
    values, columns = largest(scores, k + 1)
    if values.shape[1] > k:
        # Where a tie crosses the cut, `topk` may have kept any of its members, so those rows are sorted whole.
        tied = ((values[:, k] == values[:, k - 1]) & (values[:, k] > -torch.inf)).nonzero()[:, 0]
        columns = columns[:, :k]
        columns[tied] = scores[tied].argsort(dim=1, descending=True, stable=True)[:, :k]
    columns = columns.sort().values
    values, order = scores.gather(1, columns).sort(dim=1, descending=True, stable=True)
    return values, columns.gather(1, order)
