"""One optimiser step. Nothing in it reads a value back from the device."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from cdcl_baselines.devices import autocast, choose_precision
from cdcl_baselines.training import ranks
from cdcl_baselines.training.settings import TrainSettings


def rate_at(step: int, steps: int, settings: TrainSettings) -> float:
    """A linear warm-up, then a decay towards zero."""
    warm = round(steps * settings.warm_up)
    if step < warm:
        return settings.learning_rate * (step + 1) / warm
    done = (step - warm) / (steps - warm)
    return settings.learning_rate * (1 - done if settings.decay == "linear" else (1 + math.cos(math.pi * done)) / 2)


class Stepper:
    """AdamW on a model whose `forward` gives named losses and whose `rate_factors` scale the rate by name prefix."""

    def __init__(self, model: nn.Module, settings: TrainSettings, device: torch.device) -> None:
        self.model, self.device, self.dtype = model, device, choose_precision(device, settings.precision)
        self.shared = DistributedDataParallel(model, gradient_as_bucket_view=True) if ranks.world() > 1 else model
        factors: dict[str, float] = getattr(model, "rate_factors", {})
        groups = defaultdict(list)
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                factor = next((value for prefix, value in factors.items() if name.startswith(prefix)), 1.0)
                groups[factor, settings.weight_decay * (parameter.ndim > 1)].append(parameter)
        options = [{"params": own, "factor": factor, "weight_decay": decay} for (factor, decay), own in groups.items()]
        self.optimiser = torch.optim.AdamW(options, betas=settings.betas, eps=settings.epsilon, fused=True)
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)

    def step(self, batch: Any, rate: float) -> dict[str, Tensor]:
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        with autocast(self.device, self.dtype):
            losses = self.shared(batch)
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        self.scaler.unscale_(self.optimiser)
        gradients = [p.grad for group in self.optimiser.param_groups for p in group["params"] if p.grad is not None]
        # Each tensor is clipped to length 1 by itself, as in the releases.
        torch._foreach_div_(gradients, torch.stack(torch._foreach_norm(gradients)).clamp_(min=1).unbind())
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return {name: loss.detach() for name, loss in losses.items()}

    def state(self) -> dict[str, Tensor]:
        own = self.optimiser.state_dict()["state"]
        moments = {f"optimiser/{i}/{key}": value for i, values in own.items() for key, value in values.items()}
        return moments | {f"model/{name}": value for name, value in self.model.state_dict().items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for name, value in state.items():
            if name.startswith("optimiser/"):
                moments[int(name.split("/")[1])][name.split("/")[2]] = value.clone()
        self.model.load_state_dict({name[6:]: value for name, value in state.items() if name.startswith("model/")})
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": dict(moments)})
