"""Examples prepared for training: everything that is constant between steps is computed once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil

import torch
from torch import Tensor

from gcnpt_lib.data.dataset import Examples
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.sparse import SparseMatrix, compute_row_starts, find_row_entries


@dataclass(frozen=True, eq=False)
class PreparedExamples:
    graph: Graph
    propagations: Sequence[SparseMatrix]  # each layer's matrix, or the rows of it that are needed
    index: Tensor  # `Examples.index`, as rows of the last layer's output
    labels: Tensor
    num_rows: int  # the number of values that `index` can take
    input_nodes: Tensor | None = None  # the nodes that the first layer reads; None for all
    features: Tensor | None = None  # [input nodes, width]
    pair_features: Tensor | None = None  # [num_examples, width], for links

    @cached_property
    def selection(self) -> SparseMatrix:
        """The one-hot matrix of `index`. Unlike indexing, its backward pass is deterministic."""
        return SparseMatrix.from_index(self.index.flatten(), self.num_rows)

    def select_inputs(self, inputs: Tensor) -> Tensor:
        """Keep the rows of [..., num_nodes, width] `inputs` that the first layer reads."""
        return inputs if self.input_nodes is None else inputs.index_select(-2, self.input_nodes)

    def precompute_messages(self, inputs: Tensor) -> tuple[PreparedExamples, Tensor]:
        """Apply the first P to constant `inputs` once. In the new batch, it is the identity."""
        first, *others = self.propagations
        rows = torch.arange(first.num_rows, device=inputs.device)
        identity = SparseMatrix.from_index(rows, first.num_rows)
        return replace(self, propagations=[identity, *others]), first @ inputs

    def prune(self) -> PreparedExamples:
        """Return the same examples without the rows from which no message reaches them."""
        targets, index = self.index.unique(return_inverse=True)
        matrices = self.propagations
        nodes, parts = compute_receptive_field(self.graph, targets, len(matrices), *matrices[:1])
        pruned = replace(self, propagations=parts, index=index, num_rows=len(targets))
        features = None if self.features is None else self.features[nodes]
        return replace(pruned, input_nodes=nodes, features=features)

    def split_links(self, num_batches: int) -> list[PreparedExamples]:
        """Split the links into `num_batches`; batch `i` holds `index[:, i::num_batches]`."""
        pairs = self.pair_features
        return [
            replace(
                self,
                index=self.index[:, part],
                labels=self.labels[part],
                pair_features=None if pairs is None else pairs[part],
            )
            for part in (slice(i, None, num_batches) for i in range(num_batches))
        ]


def split_graphs(examples: Examples, order: Tensor, size: int) -> list[Examples]:
    """Split the graphs of `examples`, taken in `order`, into equal batches of at most `size`."""
    if len(order) <= size:
        return [examples]
    row_start = compute_row_starts(examples.index.sort().values, len(order))
    nodes_by_graph, batches = examples.index.argsort(stable=True), []
    for members in order.to(row_start.device).tensor_split(ceil(len(order) / size)):
        members = members.sort().values
        nodes = nodes_by_graph[find_row_entries(row_start, members)[0]].sort().values
        graph = examples.graph.subgraph(nodes.to(examples.graph.device))
        index = torch.searchsorted(members, examples.index[nodes])
        batches.append(Examples(graph, index, examples.labels[members]))
    return batches


def compute_receptive_field(
    graph: Graph, targets: Tensor, depth: int, matrix: SparseMatrix | None = None
) -> tuple[Tensor, list[SparseMatrix]]:
    """Find the nodes whose inputs reach the distinct node indices `targets` in `depth` layers.

    Returns:
        Those nodes, and each layer's submatrix of `matrix`, by default P. Layers that start from
        those nodes' inputs and use the submatrices in order output exactly the rows of `targets`.
        A layer's nodes are a prefix of the previous layer's, so a residual connection is a slice.
    """
    nodes, parts = targets, []
    for _ in range(depth):
        rows = (matrix or graph.propagation).select_rows(nodes)
        is_new = torch.zeros(graph.num_nodes, dtype=torch.bool, device=graph.device)
        is_new[rows.columns] = True
        is_new[nodes] = False
        nodes = torch.cat([nodes, is_new.nonzero()[:, 0]])
        position = nodes.new_zeros(graph.num_nodes)
        position[nodes] = torch.arange(len(nodes), device=graph.device)
        parts.append(rows.reindex_columns(position, len(nodes)))
    return nodes, parts[::-1]
