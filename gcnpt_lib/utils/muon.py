"""The Muon optimizer (Jordan et al. 2024): momentum, orthogonalized before each update."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalize(matrices: Tensor, steps: int = 5) -> Tensor:
    """Move the singular values of [..., m, n] `matrices` near 1, by Newton-Schulz iteration."""
    if matrices.shape[-2] > 2 * matrices.shape[-1]:  # the other Gram matrix is much smaller
        return orthogonalize(matrices.mT, steps).mT
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-7)
    for _ in range(steps):
        gram = x @ x.mT
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x  # Jordan et al.'s polynomial
    return x


class Muon(torch.optim.Optimizer):
    """Muon with Nesterov momentum and decoupled weight decay.

    For square matrices it computes what `torch.optim.Muon` does, but in float32 (bfloat16 is slow
    on most CPUs), in one batch for each shape, and with `lr` as a tensor, which a CUDA graph needs.
    """

    def __init__(
        self, matrices: Iterable[Any], lr: Tensor, weight_decay: float, momentum: float = 0.95
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            trained = [matrix for matrix in group["params"] if matrix.grad is not None]
            for shape in dict.fromkeys(matrix.shape for matrix in trained):
                self._update_matrices([m for m in trained if m.shape == shape], group)

    def _update_matrices(self, matrices: list[Any], group: dict[str, Any]) -> None:
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
        gradients = [matrix.grad for matrix in matrices]
        averages = [self.state[matrix]["momentum_buffer"] for matrix in matrices]
        torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
        nesterov = torch.stack(gradients).lerp(torch.stack(averages), group["momentum"])
        updates = orthogonalize(nesterov) + group["weight_decay"] * torch.stack(matrices)
        torch._foreach_sub_(matrices, (group["lr"] * updates).unbind())
