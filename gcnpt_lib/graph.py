"""A simple undirected graph, its optional features, and its propagation matrix P."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnpt_lib.utils.conversion import convert_features, get_pyg_edges
from gcnpt_lib.utils.sparse import SparseMatrix, compute_row_starts, find_row_entries

if TYPE_CHECKING:
    import networkx as nx
    import scipy.sparse


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph with no self-loops, repeated edges or weights.

    Build one with a `from_...` method, which drops all of those. Nodes are indexed from 0, and
    `ids[i]` is the original identifier of node `i`.
    """

    edge_index: Tensor  # [2, 2 * num_edges]: each edge in both directions, sorted
    ids: Sequence[Hashable]
    degree_bound: int  # at least the maximum degree; an int, so reading it needs no GPU sync
    x: Tensor | None = None  # [num_nodes, num_features]
    edge_attr: Tensor | None = None  # [2 * num_edges, num_edge_features], in `edge_index`'s order
    feature_table: pd.DataFrame | None = None  # the table that `x` encodes, if it came from one
    feature_encoding: dict[str, Any] | None = None  # that table's categories and scales

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Any,
        num_nodes: int,
        ids: Sequence[Hashable] | None = None,
        x: Any = None,
        edge_attr: Any = None,
    ) -> Graph:
        """Build a graph from an array of edges.

        Args:
            edge_index: [2, num_edges] node indices. An edge may be listed in either direction.
            num_nodes: The number of nodes, isolated ones included.
            ids: An identifier for each node. The default is its index.
            x: [num_nodes, num_features] numbers. A NaN becomes its column's median.
            edge_attr: [num_edges, num_edge_features]. A repeated edge keeps its first row.

        Raises:
            ValueError: If a shape is wrong, or an index is not an integer below `num_nodes`.
        """
        edge_index = torch.as_tensor(edge_index)
        ids = range(num_nodes) if ids is None else ids
        _validate_edge_index(edge_index, num_nodes, ids)
        u, v = edge_index.cpu().long().numpy()
        # With one integer key for each directed edge, one sort orders and deduplicates them.
        keys = np.concatenate([u * num_nodes + v, v * num_nodes + u])
        is_kept, device = np.tile(u != v, 2), edge_index.device
        if edge_attr is None:
            unique = torch.from_numpy(np.sort(keys[is_kept])).unique_consecutive().numpy()
        else:
            unique, first = np.unique(keys[is_kept], return_index=True)
            rows = np.tile(np.arange(len(u)), 2)[is_kept][first]
            edge_attr = convert_features(edge_attr, len(u), "edge_attr").to(device)[rows]
        symmetric_index = np.stack(np.divmod(unique, num_nodes))
        max_degree = int(np.bincount(symmetric_index[0], minlength=1).max())
        x = None if x is None else convert_features(x, num_nodes, "x").to(device)
        return cls(torch.from_numpy(symmetric_index).to(device), ids, max_degree, x, edge_attr)

    @classmethod
    def from_networkx(cls, graph: nx.Graph) -> Graph:
        """Convert any networkx `graph`, in its node order. A zero `weight` is no edge."""
        index = {node: i for i, node in enumerate(graph)}
        edges = (edge for *edge, w in graph.edges(data="weight") if not (np.isscalar(w) and w == 0))
        endpoints = np.fromiter((index[node] for edge in edges for node in edge), np.int64)
        return cls.from_edge_index(endpoints.reshape(-1, 2).T, len(index), list(index))

    @classmethod
    def from_pyg(cls, data: Any, features: bool = False) -> Graph:
        """Convert a PyG `Data` or `Batch`, and its `x` and `edge_attr` only if `features` is true.

        A zero `edge_weight` is no edge.
        """
        edge_index, weights = get_pyg_edges(data)
        x, edge_attr = (getattr(data, k, None) if features else None for k in ("x", "edge_attr"))
        if weights is not None:
            edge_index = edge_index[:, weights != 0]
            edge_attr = None if edge_attr is None else edge_attr[weights != 0]
        return cls.from_edge_index(edge_index, data.num_nodes, x=x, edge_attr=edge_attr)

    @classmethod
    def from_scipy(cls, adjacency: Any) -> Graph:
        """Convert a square sparse or dense `adjacency` matrix. Each non-zero entry is an edge."""
        if len(adjacency.shape) != 2 or adjacency.shape[0] != adjacency.shape[1]:
            raise ValueError(f"adjacency must be square, got shape {adjacency.shape}")
        return cls.from_edge_index(np.stack(adjacency.nonzero()), adjacency.shape[0])

    @classmethod
    def read(cls, data: Any, *, features: Any = None, **options: Any) -> Graph:
        """Read a graph from a file, a DataFrame, or a networkx, PyG or scipy object.

        Args:
            data: The input; `book/your-files.md` lists the formats. What is dropped is logged.
            features: What `classify` accepts; it becomes `x`. A matrix keeps its values, and a
                table is one-hot encoded and scaled. "x" takes a PyG `Data`'s `x` and `edge_attr`.
            options: `source` and `target` (column names), `weight`, `bipartite`; for a file
                `separator`, `header`, `encoding` and `id_attribute`; and `classify`'s keywords for
                a feature table. Ids from a file are strings, as written.

        Raises:
            TypeError: If an option is unknown.
            ValueError: If the input is malformed or ambiguous.
        """
        from gcnpt_lib.features import read_graph

        return read_graph(data, features, **options)

    @classmethod
    def batch(cls, graphs: Sequence[Graph]) -> Graph:
        """Return the disjoint union of `graphs`, with their nodes indexed consecutively.

        Raises:
            ValueError: If their features differ in width or encoding.
        """
        first = graphs[0]
        if any(g.feature_widths != first.feature_widths for g in graphs):
            widths = sorted({g.feature_widths for g in graphs})
            raise ValueError(f"the graphs differ in their (node, edge) feature counts: {widths}")
        if any(g.feature_encoding != first.feature_encoding for g in graphs):
            raise ValueError("the graphs' feature tables differ in their categories or scales")
        *offsets, total = accumulate((graph.num_nodes for graph in graphs), initial=0)
        shifted = [g.edge_index + offset for g, offset in zip(graphs, offsets, strict=True)]
        x, edge_attr = (
            None if getattr(first, name) is None else torch.cat([getattr(g, name) for g in graphs])
            for name in ("x", "edge_attr")
        )
        bound, encoding = max(g.degree_bound for g in graphs), first.feature_encoding
        tables = [g.feature_table for g in graphs if g.feature_table is not None]
        table = pd.concat(tables, ignore_index=True) if len(tables) == len(graphs) else None
        return cls(torch.cat(shifted, dim=1), range(total), bound, x, edge_attr, table, encoding)

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @property
    def num_edges(self) -> int:
        return self.edge_index.shape[1] // 2

    @property
    def feature_widths(self) -> tuple[int, ...]:
        """The number of node features, and of edge features."""
        return tuple(0 if rows is None else rows.shape[1] for rows in (self.x, self.edge_attr))

    @property
    def device(self) -> torch.device:
        return self.edge_index.device

    @cached_property
    def edges(self) -> Tensor:
        """[2, num_edges]: each edge once, smaller index first."""
        u, v = self.edge_index
        return self.edge_index[:, torch.nonzero_static(u < v, size=self.num_edges)[:, 0]]

    @cached_property
    def row_start(self) -> Tensor:
        """Node `i`'s neighbours are `edge_index[1, row_start[i] : row_start[i + 1]]`."""
        return compute_row_starts(self.edge_index[0], self.num_nodes)

    @cached_property
    def degree(self) -> Tensor:
        """[num_nodes]: the number of neighbours."""
        return self.row_start.diff()

    @cached_property
    def propagation(self) -> SparseMatrix:
        """P = D^(-1/2) (A + I) D^(-1/2) of Eq. 4, where D holds the degrees of A + I."""
        u, v = self.edge_index
        # Each row starts with its self-loop, which shifts every later entry by one.
        starts = self.row_start + torch.arange(self.num_nodes + 1, device=self.device)
        rows = torch.repeat_interleave(self.degree + 1, output_size=len(u) + self.num_nodes)
        columns = rows.scatter(0, torch.arange(1, len(u) + 1, device=self.device) + u, v)
        scale = (self.degree + 1.0).rsqrt()
        values = scale.index_select(0, rows) * scale.index_select(0, columns)
        return SparseMatrix(starts, columns, values, self.num_nodes, symmetric=True)

    @cached_property
    def neighbor_mean(self) -> SparseMatrix:
        """D^(-1) A, which averages each node's neighbours without the node itself."""
        u, v = self.edge_index
        return SparseMatrix(self.row_start, v.contiguous(), 1 / self.degree[u], self.num_nodes)

    def sum_edge_features(self) -> Tensor:
        """[num_nodes, num_edge_features]: the sum of `edge_attr` over each node's edges."""
        assert self.edge_attr is not None
        return torch.segment_reduce(self.edge_attr, "sum", offsets=self.row_start, unsafe=True)

    def propagate(self, h: Tensor, hops: int = 1) -> Tensor:
        """Compute `P^hops @ h`, for `h` of shape [num_nodes, width]."""
        for _ in range(hops):
            h = self.propagation @ h
        return h

    def has_edge(self, u: Tensor, v: Tensor) -> Tensor:
        """Return whether each pair (u[i], v[i]) of node indices is an edge."""
        keys = u * self.num_nodes + v
        return self._sorted_keys[torch.searchsorted(self._sorted_keys, keys)] == keys

    def keep_edges(self, kept: Tensor) -> Graph:
        """Return the graph with the same nodes and only `edges[:, kept]`; `kept` has no repeats."""
        is_kept = torch.zeros(self.num_edges, dtype=torch.bool, device=self.device)
        is_kept = is_kept.index_fill(0, kept, True).index_select(0, self._edge_of_entry)
        entries = torch.nonzero_static(is_kept, size=2 * len(kept))[:, 0]
        edge_index = self.edge_index.gather(1, entries.expand(2, -1))
        return replace(self, edge_index=edge_index, edge_attr=_select(self.edge_attr, entries))

    def subgraph(self, nodes: Tensor) -> Graph:
        """Return the subgraph induced by the sorted, distinct `nodes`; its node `i` is `nodes[i]`.

        The cost follows the edges of `nodes`, not the size of the graph.
        """
        entries, _ = find_row_entries(self.row_start, nodes)
        endpoints = self.edge_index[:, entries]
        edge_index = torch.searchsorted(nodes, endpoints).clamp(max=len(nodes) - 1)
        is_inside = nodes[edge_index[1]] == endpoints[1]
        edge_index = edge_index[:, is_inside]
        max_degree = int(edge_index[0].bincount(minlength=1).max())
        features = _select(self.x, nodes), _select(self.edge_attr, entries[is_inside])
        return Graph(
            edge_index, range(len(nodes)), max_degree, *features, None, self.feature_encoding
        )

    def with_features(self, x: Tensor | None) -> Graph:
        """Return `replace(self, x=x)`, which also shares the matrices computed so far."""
        graph = replace(self, x=x)
        graph.__dict__.update(self.__dict__ | {"x": x})  # cached properties depend on edges only
        return graph

    def to(self, device: torch.device | str) -> Graph:
        edge_index = self.edge_index.to(device)
        if edge_index is self.edge_index:
            return self
        x, edge_attr = (None if t is None else t.to(device) for t in (self.x, self.edge_attr))
        return replace(self, edge_index=edge_index, x=x, edge_attr=edge_attr)

    def to_networkx(self) -> nx.Graph:
        import networkx as nx

        graph = nx.empty_graph(self.ids)
        graph.add_edges_from((self.ids[u], self.ids[v]) for u, v in self.edges.T.tolist())
        return graph

    def to_scipy(self) -> scipy.sparse.csr_array:
        """Return the [num_nodes, num_nodes] adjacency matrix A."""
        import scipy.sparse

        columns, starts = self.edge_index[1].cpu().numpy(), self.row_start.cpu().numpy()
        ones = np.ones(len(columns), dtype=np.float32)
        return scipy.sparse.csr_array((ones, columns, starts), shape=(self.num_nodes,) * 2)

    def __repr__(self) -> str:
        counts = zip(self.feature_widths, ("node", "edge"), strict=True)
        features = "".join(f", {count:,} {name} features" for count, name in counts if count)
        return f"Graph({self.num_nodes:,} nodes, {self.num_edges:,} edges{features})"

    @cached_property
    def _sorted_keys(self) -> Tensor:
        u, v = self.edge_index
        sentinel = u.new_full((1,), self.num_nodes**2)  # keeps every search result in bounds
        return torch.cat([u * self.num_nodes + v, sentinel])

    @cached_property
    def _edge_of_entry(self) -> Tensor:
        """For each column of `edge_index`, the position of its edge in `edges`."""
        u, v = self.edge_index
        keys = torch.minimum(u, v) * self.num_nodes + torch.maximum(u, v)
        return torch.searchsorted(self.edges[0] * self.num_nodes + self.edges[1], keys)


def _select(rows: Tensor | None, index: Tensor) -> Tensor | None:
    return None if rows is None else rows.index_select(0, index)


def _validate_edge_index(edge_index: Tensor, num_nodes: int, ids: Sequence[Hashable]) -> None:
    if num_nodes < 1:
        raise ValueError(f"a graph needs at least one node, got num_nodes={num_nodes}")
    if len(ids) != num_nodes:
        raise ValueError(f"got {len(ids)} ids for {num_nodes} nodes")
    if edge_index.dim() != 2 or len(edge_index) != 2:
        raise ValueError(f"edge_index must have shape [2, num_edges], got {[*edge_index.shape]}")
    if edge_index.numel() == 0:
        return
    if edge_index.is_floating_point() or edge_index.dtype == torch.bool:
        raise ValueError(f"edge_index must hold integer node indices, got {edge_index.dtype}")
    lowest, highest = (int(end) for end in edge_index.long().aminmax())
    if lowest < 0 or highest >= num_nodes:
        invalid = lowest if lowest < 0 else highest
        raise ValueError(f"edge_index holds {invalid}, outside the range 0 to {num_nodes - 1}")
