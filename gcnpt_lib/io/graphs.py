"""A graph from a file or from another library's object, with a log of what was dropped."""

from __future__ import annotations

import io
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
from gcnpt_lib.io.ids import (
    argsort_ids,
    convert_scalar,
    convert_to_text,
    create_index,
    format_sample_values,
    match_ids,
)
from gcnpt_lib.io.limits import check_limit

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

    def find_nodes(self, values: pd.Index, column_name: str, origin: str) -> np.ndarray:
        """Find the node index, or -1, for each id in the column `column_name` of table `origin`.

        Raises:
            ValueError: The ids could also be the values of a node attribute.
        """
        indices = match_ids(values, self.ids, column_name)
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
                    f"{name!r} of {self.origin}; give --id-attribute {name}, or "
                    "--id-attribute '' to keep the graph's own ids"
                )
        return indices


def read_graph(data: Any, **options: Any) -> Graph:
    """Read a `Graph` of any size. `read_edge_list` describes the arguments and errors."""
    from gcnpt_lib.graph import Graph

    if isinstance(data, Graph) and not options:
        return data
    return read_edge_list(data, check_size=False, **options).to_graph()


def read_edge_list(
    data: Any,
    *,
    source: str | None = None,
    target: str | None = None,
    separator: str | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    bipartite: bool | None = None,
    id_attribute: str | None = None,
    check_size: bool = True,
) -> EdgeList:
    """Read a graph as simple and undirected, and log what that drops.

    Args:
        data: A path, a DataFrame or list of edges, an adjacency DataFrame, a scipy sparse matrix,
            a networkx graph, a PyG `Data`, a `Graph` or an `EdgeList`.
        source: The column of each edge's first endpoint.
        target: The column of each edge's second endpoint.
        separator: The delimiter of a text table. Inferred if None.
        header: Whether a text table has a header. Inferred if None.
        encoding: The encoding of a text file.
        bipartite: Whether a table's two columns, or a matrix's rows and columns, are separate sets
            of nodes. If None, an input that could be either is refused.
        id_attribute: The node attribute that holds the ids; "" for the graph's own ids.
        check_size: Whether to enforce the limits on nodes and edges.

    Raises:
        TypeError: `data` has an unsupported type.
        ValueError: `data` is malformed, ambiguous or past a limit.
    """
    if isinstance(data, EdgeList):
        return data
    path = Path(data) if isinstance(data, str | PathLike) else None
    origin, extension = (str(path), tables.get_extension(path)) if path else ("graph", "")
    weights, is_directed, ids = None, None, None
    if isinstance(data, list):
        data = _convert_list(data)
    elif path and extension == ".mtx":
        data = _read_matrix_market(path, encoding)
    elif path and extension in formats.PARSERS:
        data = formats.read_network(path, encoding)
    if isinstance(data, pd.DataFrame) and _is_adjacency_frame(data):
        data, ids = (
            scipy.sparse.coo_array(data.fillna(0).to_numpy(float)),
            create_index(data.index.tolist()),
        )

    # Duck typing avoids importing three libraries to test for their classes.
    if isinstance(data, str | PathLike | pd.DataFrame):
        roles = {"source": source, "target": target}
        table = tables.read_table(data, "edges", roles, None, separator, header, encoding)
        is_inferred = table.unit == "line" and separator is None
        edge_index, ids, weights = read_endpoints(table, roles, bipartite, is_inferred, check_size)
        edges, is_directed = EdgeList(edge_index, ids, table.origin, has_node_order=False), False
    elif hasattr(data, "tocoo"):
        edges, weights = _convert_matrix(data, ids, origin, bool(bipartite), is_file=bool(path))
        is_directed = False if bipartite else None
    elif bipartite:
        raise ValueError(f"--bipartite applies to tables and matrices; {origin} names each node")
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


def _is_adjacency_frame(frame: pd.DataFrame) -> bool:
    return not isinstance(frame.columns, pd.RangeIndex) and frame.index.equals(frame.columns)


def _read_matrix_market(path: Path, encoding: str) -> Any:
    content = tables.read_text(path, encoding).strip().encode() + b"\n"
    try:
        row_count, column_count, entry_count, *_ = scipy.io.mminfo(io.BytesIO(content))
        # The reader allocates what the header declares.
        check_limit("nodes", max(row_count, column_count), "its header")
        check_limit("lines", entry_count, "its header")
        return scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise ValueError(f"cannot read {path} as Matrix Market: {error}") from None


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
        raise ValueError(f"{origin} has shape {matrix.shape}: it must be square, or --bipartite")
    else:
        ids = create_index(convert_to_text(axes[0]) if is_file else axes[0])
        if is_file:
            log.info(f"{origin}: node ids count from 1; --id-attribute index counts from 0")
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
    weight = attributes.get("weight")
    return 0 if np.isscalar(weight) and weight == 0 else 1 + bool(attributes.keys() - {"id"})


def _convert_edge_index(data: Any) -> tuple[EdgeList, np.ndarray | None]:
    """Convert a `Graph` or a PyG `Data`."""
    from gcnpt_lib.graph import Graph, get_pyg_edges

    if isinstance(data, Graph):
        return EdgeList(data.edge_index.cpu().numpy(), create_index(data.ids)), None
    edge_index, weights = get_pyg_edges(data)
    ids = Graph.from_edge_index(edge_index, data.num_nodes).ids  # validates the indices
    if weights is not None:
        weights = weights.detach().cpu().float().numpy().reshape(-1)
    return EdgeList(edge_index.cpu().long().numpy(), create_index(ids)), weights


def _set_ids(edges: EdgeList, name: str, is_file: bool) -> EdgeList:
    if name == "" or (name == "id" and name not in edges.attributes):
        return replace(edges, has_explicit_ids=True)
    values = edges.get_attribute(name)
    if (is_invalid := values.isna() | values.duplicated(keep=False)).any():
        raise ValueError(
            f"{edges.origin}: --id-attribute {name!r} is missing or repeated for the nodes "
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
