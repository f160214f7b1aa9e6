"""The peer: our encoder in PyTorch Geometric, in each of the forms that its users write."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn
from torch_geometric import EdgeIndex
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import degree, sort_edge_index, to_torch_csr_tensor

from gcnpt_lib import GCNLayer, encode_degree
from gcnpt_lib.utils import SparseMatrix

EDGES = "PyG, GCNConv cached"
CSR = "PyG, CSR"  # GCNConv on a pre-normalized torch.sparse matrix
TUNED = "PyG, tuned CSR"  # EdgeIndex, which caches its transpose; pruning
COMPILED = "PyG, tuned CSR, compiled"  # and torch.compile for all but the sparse product

Propagate = Callable[[Tensor], Tensor]  # h -> P h

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def create_propagation(edge_index: Tensor, num_nodes: int, form: str) -> Propagate:
    """Return the product with one graph's P, which is normalized once."""
    if form == EDGES:
        conv = _create_weightless_conv(cached=True)
        return lambda h: conv(h, edge_index)
    index, weight = sort_edge_index(*gcn_norm(edge_index, num_nodes=num_nodes), num_nodes)
    size = (num_nodes, num_nodes)
    if form == CSR:
        conv = _create_weightless_conv(normalize=False)
        matrix = to_torch_csr_tensor(index, weight, size, True)
        return lambda h: conv(h, matrix)
    rows = EdgeIndex(index, sparse_size=size, sort_order="row", is_undirected=True)
    return lambda h: rows.matmul(h, weight)


def convert_submatrix(matrix: SparseMatrix) -> Propagate:
    """Return the product with one layer's pruned P, as PyG's `trim_to_layer` would give it."""
    index = torch.stack([matrix.rows, matrix.columns])
    index, weight = sort_edge_index(index, matrix.values, matrix.num_columns)
    rows = EdgeIndex(index, sparse_size=(matrix.num_rows, matrix.num_columns), sort_order="row")
    return lambda h: rows.matmul(h, weight)


class Layer(nn.Module):
    """What follows the sparse product in a layer, with a copy of our weights."""

    def __init__(self, layer: GCNLayer) -> None:
        super().__init__()
        self.linear, self.norm = deepcopy(layer.linear), deepcopy(layer.norm)
        self.skip, self.norm_first = layer.skip, layer.norm_first

    def forward(self, messages: Tensor, h: Tensor) -> Tensor:
        out = self.linear(self.norm(messages) if self.norm_first else messages).relu_()
        if self.skip != "none":
            out = out + (messages if self.skip == "messages" else h[: len(out)])
        return out if self.norm_first else self.norm(out)


class GCN(nn.Module):
    def __init__(self, layers: nn.ModuleList) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(layer) for layer in layers)  # type: ignore[arg-type]

    def forward(
        self, products: Sequence[Propagate], h: Tensor, first: Tensor | None = None
    ) -> list[Tensor]:
        """Return every layer's output. `first` is P h, if that is constant and precomputed."""
        outputs: list[Tensor] = []
        for layer, propagate in zip(self.layers, products, strict=True):
            h = layer(propagate(h) if outputs or first is None else first, h)
            outputs.append(h)
        return outputs


def encode_inputs(edge_index: Tensor, num_nodes: int, width: int) -> Tensor:
    return encode_degree(degree(edge_index[0], num_nodes), width)


def _create_weightless_conv(**options: bool) -> GCNConv:
    """Our residual connection can carry P h itself, so the weights must come after `GCNConv`."""
    conv = GCNConv(1, 1, bias=False, **options)
    conv.lin = nn.Identity()
    return conv
