"""Devices and seeds."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

Device = torch.device | str | None


def resolve_device(device: Device = None) -> torch.device:
    """Return `device` as a `torch.device`. `None` and "auto" mean CUDA if available, or the CPU.

    Raises:
        ValueError: If `device` is unknown, or this machine does not have it.
    """
    if device is None or device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(device)
    except RuntimeError:
        raise ValueError(f"unknown device {device!r}: use auto, cpu or cuda") from None
    if device.type not in ("cpu", "cuda", "meta"):  # Apple's MPS has no float64, which we use
        raise ValueError(f"device '{device}' is not supported: use auto, cpu or cuda")
    if device.type == "cuda" and (device.index or 0) >= (count := count_cuda_devices()):
        found = f"{count or 'no'} CUDA devices"
        raise ValueError(f"device '{device}' was requested, but PyTorch finds {found}")
    return device


def count_cuda_devices() -> int:
    """Count the usable GPUs. `device_count` alone also counts those whose driver is too old."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed PyTorch's generators inside the block, and restore their state afterwards."""
    with torch.random.fork_rng(devices=range(count_cuda_devices())):
        torch.manual_seed(seed)
        yield
