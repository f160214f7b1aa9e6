"""When the GPU's speed paths apply: CUDA graphs, stacked runs and the Triton product."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

STANDARD_PACKAGES = ("gcnpt_lib.", "torch.nn.")
MODULE_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")

# Not thread-local, because autograd runs a GPU's backward pass in a thread of its own.
_overrides: list[bool] = []


def is_accelerated() -> bool:
    """False if GCNPT_ACCELERATE is 0, or inside `use_acceleration(False)`."""
    return all(_overrides) and os.environ.get("GCNPT_ACCELERATE") != "0"


@contextmanager
def use_acceleration(enabled: bool) -> Iterator[None]:
    """Unless `enabled`, run the block eagerly on PyTorch's own operators."""
    _overrides.append(enabled)
    try:
        yield
    finally:
        _overrides.remove(enabled)


def is_standard(model: nn.Module) -> bool:
    """Whether calling `model` runs no user code: no hook, and no module or method of a user's.

    A CUDA graph replays kernels, not Python. Such code would stop running after the recording,
    and would crash the recording if it read a value on the host.
    """
    hooks = [getattr(nn.modules.module, f"_global{name}") for name in MODULE_HOOKS]
    hooks += [getattr(module, name) for module in model.modules() for name in MODULE_HOOKS]
    for parameter in model.parameters():
        hooks += [parameter._backward_hooks, parameter._post_accumulate_grad_hooks]
    return not any(hooks) and all(
        type(module).__module__.startswith(STANDARD_PACKAGES) and "forward" not in vars(module)
        for module in model.modules()
    )
