"""A graph from a file or from another library's object, with a log of what was dropped."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy  # loads its submodules on first use

from gcnpt_lib.io import formats, tables
from gcnpt_lib.io.endpoints import read_endpoints
from gcnpt_lib.io.files import check_limit, get_extension
from gcnpt_lib.io.values import (
    argsort_ids,
    check_rounding,
    check_spelling,
    convert_scalar,
    convert_to_text,
    create_index,
    format_sample_values,
    match_ids,
)

if TYPE_CHECKING:
    from gcnpt_lib.graph import Graph

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class EdgeList:
    """A graph as it was read, in numpy arrays, with the node attributes that a `Graph` lacks."""

    edge_index: np.ndarray  # [2, edges]: indices into `ids`
    ids: pd.Index
    origin: str = "graph"  # what messages call it
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row for each node
    has_node_order: bool = True  # False if the input does not order its nodes
    has_explicit_ids: bool = False  # the user chose the attribute that holds the ids

    def to_graph(self) -> Graph:
        """Build the `Graph`, whose nodes are in the order of `ids`."""
        from gcnpt_lib.graph import Graph

        ids = self.ids.tolist()
        return Graph.from_edge_index(self.edge_index, len(ids), ids)

    def sort_nodes(self) -> EdgeList:
        """Renumber the nodes by id, so that the order of the input has no effect."""
        order = argsort_ids(self.ids)
        attributes = self.attributes.reindex(order).reset_index(drop=True)
        edge_index = order.argsort()[self.edge_index]
        return replace(self, edge_index=edge_index, ids=self.ids[order], attributes=attributes)

    def get_attribute(self, name: str) -> pd.Series:
        """Get a node attribute, indexed by node id. Raises `ValueError` if there is none."""
        if name not in self.attributes:
            available = format_sample_values(self.attributes, 10) or "none"
            raise ValueError(f"{self.origin} has no node attribute {name!r}; it has {available}")
        return self.attributes[name].set_axis(self.ids)

    def get_row_ids(self, row_count: int, origin: str) -> pd.Index:
        """Get the id of each row of an input that has none, if only one order is plausible."""
        numbers = pd.to_numeric(convert_to_text(self.ids), errors="coerce")
        is_integer, size = numbers.dtype.kind == "i", len(numbers)
        low, high = numbers.min(), numbers.max()
        if is_integer and not self.has_node_order and 0 == low <= high < row_count:
            return pd.RangeIndex(row_count)  # an edge list omits the isolated nodes
        # Row i could be the node with id i or the i-th node: if both exist, they must agree.
        is_range = is_integer and low in (0, 1) and high - low == size - 1
        if row_count == size and (
            numbers.is_monotonic_increasing if is_range else self.has_node_order
        ):
            return self.ids
        cause = f"{row_count:,} rows for {size:,} nodes"
        cause = "the order of its rows is ambiguous" if row_count == size else cause
        raise ValueError(f"{origin} has no node ids, and {cause}; give it a column or index of ids")

    def find_nodes(self, values: pd.Index, column_name: str, origin: str) -> np.ndarray:
        """Find the node index, or -1, for each id in the column `column_name` of table `origin`.

        Raises:
            ValueError: The ids are respelled or rounded, or could be those of a node attribute.
        """
        indices = match_ids(values, self.ids, column_name)
        if (indices < 0).any():
            text, unmatched = convert_to_text(self.ids), convert_to_text(values[indices < 0])
            check_rounding(unmatched.unique(), origin)
            check_spelling(text.append(unmatched).unique(), f"{origin}, with {self.origin},")
        for name in [] if self.has_explicit_ids else self.attributes:
            attribute = self.attributes[name]
            if not (isinstance(attribute[0], str | int) and attribute.astype(str).is_unique):
                continue
            other = match_ids(values, create_index(attribute.astype(str)))
            excess = (other >= 0).sum() - (indices >= 0).sum()
            is_name = str(name).lower() in ("name", "label") and (other != indices).any()
            if excess > 0 or (excess == 0 and is_name and (other >= 0).any()):
                raise ValueError(
                    f"{origin}: the ids {format_sample_values(values)} match the attribute "
                    f"{name!r} of {self.origin}; give `id_attribute={name!r}`, or "
                    "`id_attribute=''` to keep the graph's own ids"
                )
        return indices


def read_edge_list(
    data: Any,
    *,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    bipartite: bool | None = None,
    id_attribute: str | None = None,
    check_size: bool = True,
) -> EdgeList:
    """Read a graph as simple and undirected, and log what that drops.

    `data` is a path, a DataFrame or list of edges, an adjacency DataFrame, a scipy sparse matrix, a
    networkx graph, a PyG `Data`, a `Graph` or an `EdgeList`. `check_size` enforces the limits on
    nodes and edges, and `book/your-files.md` describes the other options.

    Raises:
        TypeError: `data` has an unsupported type.
        ValueError: `data` is malformed, ambiguous or past a limit.
    """
    if isinstance(data, EdgeList):
        return data
    path = Path(data) if isinstance(data, str | PathLike) else None
    origin, extension = (str(path), get_extension(path)) if path else ("graph", "")
    weights, is_directed, ids = None, None, None
    if isinstance(data, list):
        data = _convert_list(data)
    elif path and extension == ".mtx":
        data = formats.read_matrix_market(path, encoding)
    elif path and extension in formats.PARSERS:
        data = formats.read_network(path, encoding)
    has_names = isinstance(data, pd.DataFrame) and not isinstance(data.columns, pd.RangeIndex)
    if has_names and data.index.equals(data.columns):  # an adjacency matrix
        ids = create_index(data.index.tolist())
        data = scipy.sparse.coo_array(data.fillna(0).to_numpy(float))

    # Duck typing avoids importing three libraries to test for their classes.
    if isinstance(data, str | PathLike | pd.DataFrame):
        roles = {"source": source, "target": target}
        table = tables.read_table(data, "edges", roles, None, separator, header, encoding)
        is_inferred = (
            table.unit == "line" and not separator and extension not in formats.TABLE_READERS
        )
        edge_index, ids, weights = read_endpoints(table, roles, weight, bipartite, is_inferred)
        edges, is_directed = EdgeList(edge_index, ids, table.origin, has_node_order=False), False
    elif hasattr(data, "tocoo"):
        edges, weights = _convert_matrix(data, ids, origin, bool(bipartite), is_file=bool(path))
        is_directed = False if bipartite else None
    elif bipartite:
        raise ValueError(
            f"`bipartite=True` applies to tables and matrices; {origin} names each node"
        )
    elif hasattr(data, "is_multigraph"):
        edges, weights = _convert_networkx(data, origin, is_file=bool(path))
        is_directed = data.is_directed()
    elif hasattr(data, "num_nodes"):
        edges, weights = _convert_edge_index(data)
    else:
        raise TypeError(
            f"cannot read a graph from a {type(data).__name__}: give a path, a DataFrame of edges, "
            "a networkx, PyG or scipy graph, or use Graph.from_edge_index or Graph.from_scipy"
        )
    if edges.ids.empty:
        raise ValueError(f"{origin} holds no nodes")
    if id_attribute is not None:
        edges = _set_ids(edges, id_attribute, is_file=bool(path))
    edges = _simplify(edges, weights, is_directed, check_size)
    return edges if edges.has_node_order else edges.sort_nodes()


def _convert_list(rows: list) -> pd.DataFrame:
    rows = [convert_scalar(row) for row in rows]
    for row in rows:
        if not isinstance(row, tuple | list | dict):
            raise ValueError(
                f"a list must hold edges such as (source, target), got a {type(row).__name__}; "
                "pass one graph at a time"
            )
    rows = [row if isinstance(row, dict) else [*map(convert_scalar, row)] for row in rows]
    return pd.DataFrame(rows, dtype=object)


def _convert_matrix(
    matrix: Any, ids: pd.Index | None, origin: str, bipartite: bool, is_file: bool
) -> tuple[EdgeList, np.ndarray]:
    entries = matrix.tocoo()
    edge_index, weights = np.stack(entries.coords), entries.data
    start, attributes = int(is_file), pd.DataFrame()  # Matrix Market counts from 1
    axes = [pd.RangeIndex(start, start + n) if ids is None else ids for n in matrix.shape]
    if bipartite:
        rows, columns = (convert_to_text(axis) for axis in axes)
        ids = create_index([*("row:" + rows), *("column:" + columns)])
        edge_index = edge_index + np.array([[0], [len(rows)]])
    elif len(axes) != 2 or len(axes[0]) != len(axes[1]):
        raise ValueError(
            f"{origin} has shape {matrix.shape}: it must be square, or `bipartite=True`"
        )
    else:
        ids = create_index(convert_to_text(axes[0]) if is_file else axes[0])
        if is_file:
            log.info(f"{origin}: node ids count from 1; `id_attribute='index'` counts from 0")
            attributes = pd.DataFrame({"index": range(len(ids))}, dtype=object)
    return EdgeList(edge_index.astype(np.int64), ids, origin, attributes), weights


def _convert_networkx(graph: Any, origin: str, is_file: bool) -> tuple[EdgeList, np.ndarray]:
    index_of, rows = {node: i for i, node in enumerate(graph)}, list(graph.edges(data=True))
    edge_index = np.array([(index_of[u], index_of[v]) for u, v, _ in rows], np.int64)
    # Only zero and one matter: any other value is reported as dropped.
    weights = np.array([_summarize_attributes(attributes) for *_, attributes in rows], np.int8)
    defaults = graph.graph.get("node_default", {})
    attributes = pd.DataFrame([defaults | values for values in graph.nodes.values()], dtype=object)
    ids = create_index(list(graph))
    return EdgeList(edge_index.reshape(-1, 2).T, ids, origin, attributes, not is_file), weights


def _summarize_attributes(attributes: dict) -> int:
    """Map an edge's attributes to 0 if its weight is zero, 1 if it has none, and otherwise 2."""
    weight = next((v for name, v in attributes.items() if str(name).lower() == "weight"), None)
    return 0 if np.isscalar(weight) and weight == 0 else 1 + bool(attributes.keys() - {"id"})


def _convert_edge_index(data: Any) -> tuple[EdgeList, np.ndarray | None]:
    """Convert a `Graph` or a PyG `Data`."""
    from gcnpt_lib.graph import Graph
    from gcnpt_lib.utils.conversion import get_pyg_edges

    if isinstance(data, Graph):
        return EdgeList(data.edge_index.cpu().numpy(), create_index(data.ids)), None
    edge_index, edge_weight = get_pyg_edges(data)
    ids = Graph.from_edge_index(edge_index, data.num_nodes).ids  # validates the indices
    weights = None if edge_weight is None else edge_weight.cpu().float().numpy()
    if weights is None and getattr(data, "edge_attr", None) is not None:
        weights = np.full(edge_index.shape[1], 2)
    return EdgeList(edge_index.cpu().long().numpy(), create_index(ids)), weights


def _set_ids(edges: EdgeList, name: str, is_file: bool) -> EdgeList:
    if name == "" or (name == "id" and name not in edges.attributes):
        return replace(edges, has_explicit_ids=True)
    values = edges.get_attribute(name)
    if (is_invalid := values.isna() | values.duplicated(keep=False)).any():
        raise ValueError(
            f"{edges.origin}: `id_attribute={name!r}` is missing or repeated for the nodes "
            + format_sample_values(values.index[is_invalid])
        )
    ids = create_index(values.convert_dtypes().astype(str).tolist() if is_file else values.tolist())
    return replace(edges, ids=ids, has_explicit_ids=True)


def _simplify(
    edges: EdgeList, weights: np.ndarray | None, is_directed: bool | None, check_size: bool
) -> EdgeList:
    """Keep each edge once. If `is_directed` is None, an undirected edge is listed both ways."""
    origin, node_count = edges.origin, len(edges.ids)
    if check_size:
        check_limit("nodes", node_count, origin)
    u, v = edges.edge_index if weights is None else edges.edge_index[:, weights != 0]
    zero_count, loop_count = edges.edge_index.shape[1] - len(u), int((u == v).sum())
    u, v = u[u != v], v[u != v]
    keys = _sort_unique(np.minimum(u, v) * node_count + np.maximum(u, v))
    if check_size:
        check_limit("edges", len(keys), origin)
    distinct_count = len(keys)
    if is_directed is None:
        distinct_count = len(_sort_unique(u * node_count + v))
        is_directed = distinct_count < 2 * len(keys)
    log.info(f"{origin}: {node_count:,} nodes, {len(keys):,} edges, read as undirected")
    dropped = {
        "edge direction": is_directed,
        "edge weights and attributes": weights is not None and not np.isin(weights, (0, 1)).all(),
        f"edges of weight zero ({zero_count:,})": zero_count,
        f"duplicate or reversed edges ({len(u) - distinct_count:,})": len(u) - distinct_count,
        f"self-loops ({loop_count:,})": loop_count,
    }
    if any(dropped.values()):
        log.warning(f"{origin}: dropped {', '.join(name for name in dropped if dropped[name])}")
    return replace(edges, edge_index=np.stack(np.divmod(keys, node_count)))


def _sort_unique(keys: np.ndarray) -> np.ndarray:
    keys.sort()  # `np.unique` hashes, which is several times slower here
    return keys[np.diff(keys, prepend=-1) > 0]
