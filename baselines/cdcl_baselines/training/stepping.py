"""One optimiser step. Nothing in it reads a value back from a GPU."""

import math
from collections import defaultdict
from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from cdcl_baselines import ranks
from cdcl_baselines.devices import autocast, choose_precision
from cdcl_baselines.models.protocol import Model
from cdcl_baselines.models.settings import TrainSettings
from cdcl_baselines.training.batches import Batch


def rate_at(step: int, steps: int, settings: TrainSettings) -> float:
    """A linear warm-up, then a decay towards zero."""
    warm = round(steps * settings.warm_up)
    if step < warm:
        return settings.learning_rate * (step + 1) / warm
    done = (step - warm) / (steps - warm)
    return settings.learning_rate * (1 - done if settings.decay == "linear" else (1 + math.cos(math.pi * done)) / 2)


def parameter_groups(model: Model) -> dict[str, tuple[float, float]]:
    """Each trained parameter's factor on the learning rate, and its weight decay. Biases and gains do not decay."""
    factors = {
        f"{path}.{start}".lstrip("."): factor
        for path, module in model.named_modules()
        for start, factor in getattr(module, "rate_factors", {}).items()
    }
    groups = {}
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            factor = next((value for start, value in factors.items() if name.startswith(start)), 1.0)
            groups[name] = (factor, model.settings.weight_decay if parameter.ndim > 1 else 0.0)
    return groups


def clip_each(gradients: list[Tensor]) -> None:
    """Shorten each tensor to length 1 by itself, as the released XML and ReLoCLNet do."""
    divisors = torch.stack(torch._foreach_norm(gradients)).clamp_(min=1)
    if divisors.device.type == "cpu":
        torch._foreach_div_(gradients, divisors.tolist())
        return
    # CUDA divides a list of tensors in one launch only by tensors of the same shapes.
    sizes = tuple(gradient.numel() for gradient in gradients)
    spread = divisors.index_select(0, _owner_of_each_value(sizes, divisors.device)).split(sizes)
    torch._foreach_div_(gradients, [part.view_as(gradient) for part, gradient in zip(spread, gradients, strict=True)])


@lru_cache(maxsize=1)
def _owner_of_each_value(sizes: tuple[int, ...], device: torch.device) -> Tensor:
    return torch.arange(len(sizes), dtype=torch.int32).repeat_interleave(torch.tensor(sizes)).to(device)


class Stepper:
    """AdamW on the sum of a model's losses."""

    def __init__(self, model: Model, device: torch.device) -> None:
        settings = model.settings
        self.model, self.device, self.dtype = model, device, choose_precision(device, settings.precision)
        self.on_all_ranks: nn.Module = model
        if ranks.world() > 1:
            self.on_all_ranks = DistributedDataParallel(model, gradient_as_bucket_view=True)
        self.parameters = dict(model.named_parameters())
        grouped = defaultdict(list)
        for name, group in parameter_groups(model).items():
            grouped[group].append(self.parameters[name])
        options = [{"params": own, "factor": factor, "weight_decay": decay} for (factor, decay), own in grouped.items()]
        self.optimiser = torch.optim.AdamW(options, betas=settings.betas, eps=settings.epsilon, fused=True)
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)

    def step(self, batch: Batch, rate: float) -> dict[str, Tensor]:
        for group in self.optimiser.param_groups:
            group["lr"] = rate * group["factor"]
        with autocast(self.device, self.dtype):
            losses = self.on_all_ranks(batch)
        self.scaler.scale(torch.stack(list(losses.values())).sum()).backward()
        self.scaler.unscale_(self.optimiser)
        clip_each([parameter.grad for parameter in self.parameters.values() if parameter.grad is not None])
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return {name: loss.detach() for name, loss in losses.items()}

    def state(self) -> dict[str, Tensor]:
        """All that a later process needs to go on, as model/NAME and optimiser/NAME/MOMENT."""
        state = {f"model/{name}": value for name, value in self.model.state_dict().items()}
        for name, parameter in self.parameters.items():
            state |= {
                f"optimiser/{name}/{key}": value for key, value in self.optimiser.state.get(parameter, {}).items()
            }
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        weights = {}
        for key, value in state.items():
            part, name, *moment = key.split("/")
            if part == "model":
                weights[name] = value
            else:
                self.optimiser.state[self.parameters[name]][moment[0]] = value.to(self.device, copy=True)
        self.model.load_state_dict(weights)
