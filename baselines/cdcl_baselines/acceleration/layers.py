"""Give a model's plain layers their faster forms. Its weights, and their names, stay as they are."""

import torch
from torch import Tensor, nn

from cdcl_baselines.acceleration import kernels
from cdcl_baselines.acceleration.cvse_pairs import FastCVSE
from cdcl_baselines.models.cvse import CVSE
from cdcl_baselines.models.layers import Attention, Projection
from cdcl_baselines.models.packing import Packing


class FastLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return kernels.linear(input, self.weight, self.bias)


class FastDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return kernels.dropout(input, self.p if self.training else 0)


class FastProjection(Projection):
    def forward(self, x: Tensor) -> Tensor:
        """The input is the widest tensor of a step, so mixed precision narrows it first."""
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        return super().forward(x)


class FastAttention(Attention):
    def forward(self, x: Tensor, y: Tensor, packing: Packing) -> Tensor:
        if x is y:
            rows = _side_by_side(x, self.query, self.key, self.value)
        else:
            rows = torch.cat([self.query(x), _side_by_side(y, self.key, self.value)], -1)
        attend = kernels.attend_in_bands if rows.device.type == "cpu" else kernels.attend_in_buckets
        return attend(rows, packing, self.heads, self.dropout if self.training else 0)


def _side_by_side(x: Tensor, *layers: nn.Linear) -> Tensor:
    weight = torch.cat([layer.weight for layer in layers])
    return kernels.linear(x, weight, torch.cat([layer.bias for layer in layers]))


FASTER: dict[type[nn.Module], type[nn.Module]] = {
    nn.Linear: FastLinear,
    nn.Dropout: FastDropout,
    Projection: FastProjection,
    Attention: FastAttention,
    CVSE: FastCVSE,
}


def accelerate[AnyModule: nn.Module](model: AnyModule) -> AnyModule:
    """Change the model in place. Subclasses of these layers are left alone, as they may compute something else."""
    for module in model.modules():
        module.__class__ = FASTER.get(type(module), type(module))
    return model
