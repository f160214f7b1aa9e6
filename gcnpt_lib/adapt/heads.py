"""Output layers: from [rows, width] node embeddings to [num_examples, num_classes] logits."""

import torch
from torch import Tensor, nn

from gcnpt_lib.adapt.batch import Batch
from gcnpt_lib.data.dataset import Kind


class NodeHead(nn.Module):
    """logits = P^hops (h W + b). With no hops it is a plain linear layer."""

    def __init__(self, width: int, num_classes: int, hops: int = 0) -> None:
        super().__init__()
        self.hops = hops
        self.output = nn.Linear(width, num_classes)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        return batch.selection @ batch.graph.propagate(self.output(h), self.hops)


class LinkHead(nn.Module):
    """One hidden layer, then a bias from each endpoint and a low-rank term for the pair.

    Both endpoints use the same weights, so their order does not matter.
    """

    def __init__(self, width: int, num_classes: int, rank: int = 16) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width)
        self.bias = nn.Linear(width, num_classes)
        self.factors = nn.Linear(width, rank)
        self.interaction = nn.Parameter(torch.randn(num_classes, rank) / rank)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        h = h + self.hidden(h).relu_()
        # Links far outnumber nodes, so we project the nodes first and gather short rows.
        bias_u, bias_v = (batch.selection @ self.bias(h)).chunk(2)
        factors_u, factors_v = (batch.selection @ self.factors(h)).chunk(2)
        return bias_u + bias_v + (factors_u * factors_v) @ self.interaction.T


class GraphHead(nn.Module):
    """Sum pooling divided by sqrt(num_nodes), which keeps a bounded signal of the graph's size."""

    def __init__(self, width: int, num_classes: int) -> None:
        super().__init__()
        self.output = nn.Linear(width, num_classes)

    def forward(self, h: Tensor, batch: Batch) -> Tensor:
        pooling = batch.selection.transpose()  # [num_graphs, num_nodes]
        return self.output((pooling @ h) * pooling.row_start.diff().rsqrt()[:, None])


def create_head(kind: Kind, width: int, num_classes: int, hops: int = 0) -> nn.Module:
    """Create the output layer for a task of this `kind`."""
    if kind in ("node", "multilabel"):
        return NodeHead(width, num_classes, hops)
    if hops:
        raise ValueError(f"fine-tuning takes hops for node tasks only, got hops={hops} for {kind}s")
    return (LinkHead if kind == "link" else GraphHead)(width, num_classes)
