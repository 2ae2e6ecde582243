"""Choose the device and the precision, and move batches there."""

import os
from typing import Any

import torch

from cdcl_bench.errors import InputError

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str = "auto") -> torch.device:
    """CUDA where there is one; under `torchrun`, the rank's own."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, number = name.partition(":")
    if name == "cpu":
        return torch.device("cpu")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise InputError(f"There is no device {name!r}. Choose auto, cpu, cuda or cuda:N.")
    index = int(number or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise InputError(f"cuda:{index} is not available: PyTorch sees {torch.cuda.device_count()} CUDA devices.")
    torch.cuda.set_device(index)
    device = torch.device("cuda", index)
    _require_kernels(device)
    return device


def _require_kernels(device: torch.device) -> None:
    """PyTorch calls a GPU available even if its build has no code for it. Only running something tells."""
    try:
        _run_a_kernel(device)
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0]
        fix = "Pass --device cpu, or hide the GPU by setting CUDA_VISIBLE_DEVICES=-1."
        if "no kernel image" in cause:
            major, minor = torch.cuda.get_device_capability(device)
            fix = f"Install a build for compute capability {major}.{minor} from pytorch.org/get-started. Or: {fix}"
        name = torch.cuda.get_device_name(device)
        raise InputError(f"PyTorch {torch.__version__} cannot run on {device} ({name}): {cause}. {fix}") from None


def _run_a_kernel(device: torch.device) -> None:
    torch.ones(1, device=device).add(1).item()


def choose_precision(device: torch.device, name: str = "auto") -> torch.dtype:
    """bfloat16 where the hardware computes in it; otherwise float16 on CUDA and float32 on a CPU."""
    if name != "auto":
        if name not in PRECISIONS:
            raise InputError(f"There is no precision {name!r}. Choose auto, {', '.join(PRECISIONS)}.")
        return PRECISIONS[name]
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    enabled = dtype != torch.float32
    return torch.autocast(device.type, dtype if enabled else torch.bfloat16, enabled=enabled)


def moved[T](value: T, device: torch.device) -> T:
    """Tensors, and the lists, dicts and named tuples that hold them, on the device."""
    item: Any = value
    if isinstance(item, torch.Tensor):
        item = item.to(device, non_blocking=device.type == "cuda")
    elif isinstance(item, dict):
        item = {key: moved(part, device) for key, part in item.items()}
    elif isinstance(item, list):
        item = [moved(part, device) for part in item]
    elif hasattr(item, "_fields"):
        item = type(item)(*(moved(part, device) for part in item))
    result: T = item
    return result
