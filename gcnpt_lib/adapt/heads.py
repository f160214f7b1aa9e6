"""Output layers: from [rows, width] node embeddings to [num_examples, num_classes] logits."""

import torch
from torch import Tensor, nn

from gcnpt_lib.adapt.prepared import PreparedExamples
from gcnpt_lib.data.dataset import Kind


class NodeHead(nn.Module):
    """logits = P^hops (h W + b). With no hops it is a plain linear layer."""

    def __init__(self, width: int, num_classes: int, hops: int = 0) -> None:
        super().__init__()
        self.hops = hops
        self.output = nn.Linear(width, num_classes)

    def forward(self, h: Tensor, batch: PreparedExamples) -> Tensor:
        return batch.selection @ batch.graph.propagate(self.output(h), self.hops)


class LinkHead(nn.Module):
    """One hidden layer, then a bias from each endpoint and a low-rank term for the pair.

    Both endpoints use the same weights, so their order does not matter. With `pair_width`, a
    small network on the pair's own features adds to the logits.
    """

    def __init__(self, width: int, num_classes: int, rank: int = 16, pair_width: int = 0) -> None:
        super().__init__()
        self.hidden = nn.Linear(width, width)
        self.bias = nn.Linear(width, num_classes)
        self.factors = nn.Linear(width, rank)
        self.interaction = nn.Parameter(torch.randn(num_classes, rank) / rank)
        if pair_width:
            self.pair_network = nn.Sequential(
                nn.Linear(pair_width, 64), nn.ReLU(), nn.Linear(64, num_classes)
            )

    def forward(self, h: Tensor, batch: PreparedExamples) -> Tensor:
        h = h + self.hidden(h).relu_()
        # Links far outnumber nodes, so we project the nodes first and gather short rows.
        bias_u, bias_v = (batch.selection @ self.bias(h)).chunk(2)
        factors_u, factors_v = (batch.selection @ self.factors(h)).chunk(2)
        logits = bias_u + bias_v + (factors_u * factors_v) @ self.interaction.T
        pairs = batch.pair_features
        return logits if pairs is None else logits + self.pair_network(pairs)


class GraphHead(nn.Module):
    """Sum pooling divided by sqrt(num_nodes), which keeps a bounded signal of the graph's size."""

    def __init__(self, width: int, num_classes: int) -> None:
        super().__init__()
        self.output = nn.Linear(width, num_classes)

    def forward(self, h: Tensor, batch: PreparedExamples) -> Tensor:
        pooling = batch.selection.transpose()  # [num_graphs, num_nodes]
        return self.output((pooling @ h) * pooling.row_start.diff().rsqrt()[:, None])


def create_head(
    kind: Kind, width: int, num_classes: int, hops: int = 0, pair_width: int = 0
) -> nn.Module:
    """Create the output layer for a task of this `kind`."""
    if kind in ("node", "multilabel"):
        return NodeHead(width, num_classes, hops)
    if hops:
        raise ValueError(f"fine-tuning takes hops for node tasks only, got hops={hops} for {kind}s")
    if kind == "link":
        return LinkHead(width, num_classes, pair_width=pair_width)
    return GraphHead(width, num_classes)
