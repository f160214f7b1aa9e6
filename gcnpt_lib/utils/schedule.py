"""The learning-rate schedule."""

from collections.abc import Iterable

from torch.optim import Optimizer

WARMUP_FRACTION = 0.05


def compute_rate_factor(step: int, steps: int) -> float:
    """The learning rate at `step` (from 0) over its peak: linear warm-up, then linear decay."""
    warmup_steps = max(1, round(WARMUP_FRACTION * steps))
    return min((step + 1) / warmup_steps, (steps - step) / (steps - warmup_steps + 1))


def set_learning_rates(optimizers: Iterable[Optimizer], step: int, steps: int) -> None:
    """Schedule each group that has a `peak_lr`. Its `lr` is a tensor, which a CUDA graph reads."""
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            if "peak_lr" in group:
                group["lr"].fill_(group["peak_lr"] * compute_rate_factor(step, steps))
