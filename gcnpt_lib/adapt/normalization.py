"""Standardization and whitening of an encoder's outputs."""

from typing import Literal, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.encoder import validate_choice

Normalization = Literal["none", "standardise", "whiten"]


class FeatureNormalizer(nn.Module):
    """The affine map h -> (h - mean) M. It is the identity until `fit` is called.

    Args:
        width: The number of features.
        method: "standardise" gives each feature variance 1. "whiten" also decorrelates them,
            which amplifies the low-variance directions that distinguish similar nodes.
        floor: Added to each variance, as a fraction of the mean variance, so that directions
            that hold only rounding error are not amplified.
    """

    matrix: Tensor
    shift: Tensor

    def __init__(self, width: int, method: Normalization, floor: float = 1e-4) -> None:
        super().__init__()
        validate_choice("method", method, Normalization)
        self.method, self.floor = method, floor
        self.register_buffer("matrix", torch.eye(width))
        self.register_buffer("shift", torch.zeros(width))

    @torch.no_grad()
    def fit(self, sample: Tensor) -> Self:
        """Estimate the map from a [num_nodes, width] `sample`, on its device."""
        if self.method == "none":
            return self
        mean = sample.mean(0)
        centred = sample - mean
        covariance = (centred.T @ centred).double() / len(sample)
        epsilon = self.floor * covariance.diagonal().mean() + 1e-8
        if self.method == "whiten":
            variances, directions = torch.linalg.eigh(covariance)
            matrix = directions * (variances.clamp(min=0) + epsilon).rsqrt() @ directions.T
        else:
            matrix = (covariance.diagonal() + epsilon).rsqrt().diag()
        self.matrix = matrix.to(sample.dtype)
        self.shift = -self.matrix @ mean
        return self

    def forward(self, h: Tensor) -> Tensor:
        """[num_nodes, width] -> [num_nodes, width]."""
        return h if self.method == "none" else F.linear(h, self.matrix, self.shift)
