"""A GCN or GAT encoder of sparse node features."""

from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.dropout import dropout
from gcnpt_lib.utils.sparse import SparseMatrix, compute_row_starts


@dataclass(frozen=True)
class FeatureEncoderSettings:
    """The architecture of a `FeatureEncoder`.

    Attributes:
        width: The number of output columns of every layer.
        depth: The number of layers.
        num_heads: The number of attention heads of a GAT layer, or 0 for GCN layers.
        activation: The function that follows every layer, the last one included.
        dropout: The dropout rate on every layer's input.
        attention_dropout: The dropout rate on a GAT layer's attention weights.
    """

    width: int = 512
    depth: int = 2
    num_heads: int = 0
    activation: Literal["prelu", "relu"] = "prelu"
    dropout: float = 0.0
    attention_dropout: float = 0.0

    def __post_init__(self) -> None:
        if self.depth < 1:
            raise ValueError(f"depth must be at least 1, got {self.depth}")
        if self.num_heads and self.width % self.num_heads:
            raise ValueError(f"num_heads must divide width {self.width}, got {self.num_heads}")


def to_sparse_matrix(dense: Tensor) -> SparseMatrix:
    """Return the non-zero entries of `dense`, [num_nodes, num_features], in compressed rows."""
    rows, columns = dense.nonzero().T.contiguous()
    row_start = compute_row_starts(rows, len(dense))
    return SparseMatrix(row_start, columns, dense[rows, columns], dense.shape[1])


def aggregate_with_attention(
    graph: Graph, values: Tensor, scores: Tensor, dropout_rate: float = 0.0
) -> Tensor:
    """Average `values` over each node and its neighbours, with GAT's attention weights.

    Args:
        graph: The graph. Every node also attends to itself.
        values: [num_nodes, num_heads, head_width].
        scores: [2, num_heads, num_nodes], each node's score as a source and as a target.
        dropout_rate: The dropout rate on the attention weights.

    Returns:
        [num_nodes, num_heads * head_width].
    """
    pattern = graph.propagation  # the entries of A + I, sorted by target
    source, target = pattern.columns, pattern.rows
    logits = F.leaky_relu(
        scores[0].index_select(1, source) + scores[1].index_select(1, target), 0.2
    )  # [num_heads, num_entries]
    zeros = torch.zeros_like(scores[0])
    maxima = zeros.scatter_reduce(
        1, target.expand_as(logits), logits.detach(), "amax", include_self=False
    )
    weights = (logits - maxima.index_select(1, target)).exp()
    weights = weights / zeros.index_add(1, target, weights).index_select(1, target)
    weights = F.dropout(weights, dropout_rate)
    # embedding_bag sums weighted rows without storing a [num_entries, width] message tensor.
    heads = [
        F.embedding_bag(
            source,
            head_values.contiguous(),
            pattern.row_start,
            mode="sum",
            per_sample_weights=head_weights,
            include_last_offset=True,
        )
        for head_values, head_weights in zip(values.unbind(1), weights, strict=True)
    ]
    return torch.cat(heads, dim=1)


class MessagePassingLayer(nn.Module):
    """The part of a GCN or GAT layer that follows its weight matrix."""

    def __init__(self, settings: FeatureEncoderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.bias = nn.Parameter(torch.zeros(settings.width))
        self.activation = {"prelu": nn.PReLU, "relu": nn.ReLU}[settings.activation]()
        if settings.num_heads:
            shape = (2, settings.num_heads, settings.width // settings.num_heads)
            self.attention = nn.Parameter(torch.randn(shape) * (2 / settings.width) ** 0.5)

    def forward(self, graph: Graph, h: Tensor) -> Tensor:
        if not self.settings.num_heads:
            return self.activation(graph.propagate(h) + self.bias)
        values = h.unflatten(1, (self.settings.num_heads, -1))
        scores = torch.einsum("nhd,shd->shn", values, self.attention)
        rate = self.settings.attention_dropout * self.training
        return self.activation(aggregate_with_attention(graph, values, scores, rate) + self.bias)


class FeatureEncoder(nn.Module):
    """Maps a graph and its [num_nodes, num_features] features to [num_nodes, width] embeddings.

    `forward` is split at the product X W of the first layer. Permuting or replacing rows of X
    commutes with that product, so DGI and GraphMAE corrupt its result and X stays sparse.
    """

    def __init__(self, num_features: int, settings: FeatureEncoderSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.input_weight = nn.Parameter(torch.empty(num_features, width))
        self.linears = nn.ModuleList(
            nn.Linear(width, width, bias=False) for _ in range(settings.depth - 1)
        )
        self.layers = nn.ModuleList(MessagePassingLayer(settings) for _ in range(settings.depth))
        for weight in (self.input_weight, *self.linears.parameters()):
            nn.init.xavier_uniform_(weight)

    def project_features(self, features: SparseMatrix, column_mask: Tensor | None = None) -> Tensor:
        """Return X W, with the columns of X zeroed where `column_mask`, [num_features], is 0."""
        if self.training and self.settings.dropout:
            features = replace(features, values=dropout(features.values, self.settings.dropout))
        if column_mask is None:
            return features @ self.input_weight
        return features @ (self.input_weight * column_mask[:, None])

    def encode_projected(self, graph: Graph, projected: Tensor) -> Tensor:
        """Return the embeddings, given `projected` = X W of shape [num_nodes, width]."""
        h = self.layers[0](graph, projected)
        for linear, layer in zip(self.linears, self.layers[1:], strict=True):
            h = layer(graph, linear(dropout(h, self.settings.dropout * self.training)))
        return h

    def forward(self, graph: Graph, features: SparseMatrix) -> Tensor:
        return self.encode_projected(graph, self.project_features(features))
