"""Dropout that draws an eighth of the random numbers that PyTorch's does on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor


def dropout(x: Tensor, rate: float, training: bool = True) -> Tensor:
    """Zero each element with probability `rate`, rounded to 1/256, and keep the expected value."""
    threshold = round(256 * rate)
    if threshold == 0 or not training:
        return x
    if not x.is_cpu:
        return F.dropout(x, threshold / 256)
    # Random numbers are most of dropout's cost on a CPU, so one 64-bit draw serves eight elements.
    draws = x.new_empty((x.numel() + 7) // 8, dtype=torch.int64).random_(-(2**63), None)
    keep_mask = draws.view(torch.uint8)[: x.numel()].view(x.shape) >= threshold
    return x * keep_mask.view(torch.uint8).to(x.dtype).mul_(256 / (256 - threshold))
