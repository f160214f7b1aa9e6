"""The study's encoders: PyG's GCN and GAT, with an activation after the last layer too."""

import warnings
from dataclasses import dataclass
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.utils.dropout import dropout


@dataclass(frozen=True)
class ModelSettings:
    """The architecture of a `PygEncoder`."""

    width: int = 512
    depth: int = 2
    num_heads: int = 0  # of a GAT; 0 gives a GCN
    activation: Literal["prelu", "relu"] = "prelu"
    dropout: float = 0.0  # on every layer's input, and on a GAT's attention weights
    normalize: bool = False  # layer-normalizes the output, as the paper's three decoders expect


class PygEncoder(nn.Module):
    """PyG's model, which ends in logits, with the input dropout and last activation it omits."""

    def __init__(self, num_features: int, settings: ModelSettings) -> None:
        super().__init__()
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            from torch_geometric.nn.models import GAT, GCN  # deferred: the import takes seconds

        self.settings = settings
        sizes = num_features, settings.width, settings.depth
        options = {"act": settings.activation, "dropout": settings.dropout}
        heads = settings.num_heads
        self.model = GAT(*sizes, heads=heads, **options) if heads else GCN(*sizes, **options)
        self.activation = nn.PReLU() if settings.activation == "prelu" else nn.ReLU()

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        x = dropout(x, self.settings.dropout, self.training)
        if not self.settings.num_heads and not x.requires_grad:  # most of a paper's words are zero
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is in beta
                x = x.to_sparse_csr()
        h = self.activation(self.model(x, edge_index))
        # The probe scores the encoder in evaluation mode, before this normalization.
        return F.layer_norm(h, h.shape[1:]) if self.settings.normalize and self.training else h
