"""Graphs with features, from the user's inputs to the numbers that a model reads.

A matrix keeps its values. A table is encoded, and a model stores the encoding that it was trained
with, so that a later table gives the same numbers for the same cells.
"""

import logging
from collections.abc import Sequence
from copy import copy
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnpt_lib import io
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.conversion import convert_features, is_pyg_data

log = logging.getLogger(__name__)

FeatureEncoding = dict[str, Any]  # a table's "categories", and each feature's "center" and "scale"

# Which reader gets each keyword. The label reader gets those of LABEL_OPTIONS, and unknown ones.
GRAPH_OPTIONS = {"source", "target", "weight", "bipartite", "id_attribute", "separator", "encoding"}
FEATURE_OPTIONS = {field.name for field in fields(io.TableOptions)}
LABEL_OPTIONS = {"categorical", "decimal", "separator", "encoding"}


def read_graph(data: Any, features: Any = None, **options: Any) -> Graph:
    """Implement `Graph.read`."""
    if isinstance(data, Graph) and features is None and not options:
        return data
    graph_options, feature_options, others = route_options(options)
    graph_options |= {name: others[name] for name in others.keys() - LABEL_OPTIONS}
    edges = read_edges(data, features, **graph_options)
    return attach_features(data, edges, features, options=feature_options)


def route_options(options: dict[str, Any]) -> list[dict[str, Any]]:
    """Split keywords into those for the graph, for the feature table and for the labels."""
    label_names = LABEL_OPTIONS | options.keys() - GRAPH_OPTIONS - FEATURE_OPTIONS
    groups = GRAPH_OPTIONS, FEATURE_OPTIONS, label_names
    return [{name: options[name] for name in options.keys() & names} for names in groups]


def read_edges(data: Any, features: Any, **options: Any) -> io.EdgeList:
    """Read the structure of `data`, and log what that drops."""
    if is_pyg_data(data) and _is_x(features):
        data = copy(data)
        data.edge_attr = None  # `attach_features` keeps it
    return io.read_edge_list(data, check_size=False, **options)


def attach_features(
    data: Any,
    edges: io.EdgeList,
    features: Any,
    encoding: FeatureEncoding | None = None,
    known: pd.Series | None = None,
    options: dict[str, Any] | None = None,
) -> Graph:
    """Build the `Graph` of the input `data`, whose structure was read as `edges`.

    Args:
        data: What `Graph.read` accepts.
        edges: The result of `read_edges`.
        features: What `Graph.read` accepts. With None, a `Graph` keeps its own.
        encoding: A trained model's, for a table. The default is fitted to the table.
        known: The labels by node id. A table's columns that reveal them are excluded.
        options: How to read a table: the fields of `io.TableOptions`.
    """
    if _is_x(features):
        return _convert_graph(data, use_x=True).to("cpu")
    graph = data.to("cpu") if isinstance(data, Graph) else edges.to_graph()
    if features is None and known is not None and _encodes_table(graph):
        features = graph.feature_table  # it was read without the labels, so it may hold them
    if features is None:
        _warn_of_unused_x([data])
        return apply_encoding(graph, encoding)
    categories = encoding and encoding["categories"]
    values = io.read_features(
        features, edges, edges.ids, known, categories=categories, **options or {}
    )
    if isinstance(values, pd.DataFrame):
        table = values.set_axis(edges.ids)
        _warn_of_new_categories(table, categories or {})
        return _encode_table(replace(graph, feature_table=table), encoding or fit_encoding([table]))
    io.check_limit("feature values", values.shape[0] * values.shape[1], "features, made dense,")
    x = values.toarray() if hasattr(values, "toarray") else values
    x = convert_features(x, graph.num_nodes, "features")
    return apply_encoding(replace(graph, x=x, feature_table=None, feature_encoding=None), encoding)


def read_graphs(
    inputs: Any,
    features: Any = None,
    encoding: FeatureEncoding | None = None,
    fit_index: Sequence[int] | None = None,
    options: dict[str, Any] | None = None,
) -> list[Graph]:
    """Read many graphs, with one encoding for all their feature tables.

    Args:
        inputs: A list of what `Graph.read` accepts, a PyG `Dataset` or `Batch`, or one graph.
        features: "x", or a list with each graph's features.
        encoding: A trained model's. The default is fitted to the tables.
        fit_index: The graphs to fit it to. The default is all.
        options: As for `attach_features`.

    Raises:
        ValueError: If there is no graph, or `features` has another length.
    """
    inputs = list_graphs(inputs)
    fit_index = fit_index or range(len(inputs))
    if features is None or _is_x(features):
        graphs = [_convert_graph(data, _is_x(features)) for data in inputs]
        _warn_of_unused_x(inputs if features is None else [])
    else:
        features = features if isinstance(features, list | tuple) else [features]
        if len(features) != len(inputs):
            raise ValueError(f'features must be "x", or a list for {len(inputs):,} graphs')
        if (
            encoding is None
            and inputs[1:]
            and all(isinstance(table, pd.DataFrame) for table in features)
        ):
            encoding = fit_encoding([_parse_together([features[i] for i in fit_index], options)])
        pairs = zip(inputs, features, strict=True)
        graphs = [
            attach_features(g, read_edges(g, x), x, encoding, None, options) for g, x in pairs
        ]
    if encoding is None and all(graphs[i].feature_table is not None for i in fit_index):
        encoding = fit_encoding([graphs[i].feature_table for i in fit_index])
    return [apply_encoding(graph, encoding) for graph in graphs]


def list_graphs(inputs: Any) -> list[Any]:
    """Return the graphs in a list, a PyG `Dataset` or a PyG `Batch`, or else `[inputs]`."""
    if hasattr(inputs, "to_data_list"):
        return inputs.to_data_list()
    is_dataset = isinstance(inputs, torch.utils.data.Dataset)
    if is_dataset or isinstance(inputs, list | tuple | pd.Series | np.ndarray):
        if not len(inputs):  # type: ignore[arg-type]
            raise ValueError("expected at least one graph, got none")
        return list(inputs)  # type: ignore[arg-type]
    return [inputs]


def fit_encoding(tables: Sequence[pd.DataFrame]) -> FeatureEncoding:
    """Find the categories of `tables`, and give each feature median 0 and typical size 1."""
    table = pd.concat(tables, ignore_index=True)
    categories = io.find_categories(table)
    values = torch.from_numpy(io.encode_table(table, categories))
    center = values.nanmedian(0).values.nan_to_num()
    deviations = (values - center).nan_to_num()
    # Only values that deviate count, so that a rare category is not scaled up.
    scale = (deviations.square().sum(0) / deviations.count_nonzero(0)).sqrt().nan_to_num(1)
    return {"categories": categories, "center": center.tolist(), "scale": scale.tolist()}


def apply_encoding(graph: Graph, encoding: FeatureEncoding | None) -> Graph:
    """Return `graph` with its feature table in a trained model's `encoding`.

    Raises:
        ValueError: If the model was trained on a table, and `graph.x` is not from a matching one.
    """
    if encoding is None or graph.x is None or graph.feature_encoding == encoding:
        return graph
    types = {name: values is None for name, values in encoding["categories"].items()}
    table: Any = graph.feature_table if _encodes_table(graph) else pd.DataFrame()
    if any(k not in table or (table[k].dtype.kind == "f") != types[k] for k in types):
        raise ValueError(
            f"the model was trained on a feature table with the columns {[*types]!r:.200}, and "
            "this graph's features are not from one: give the table itself as features=. If a "
            "column was excluded as the labels, pre-train without it"
        )
    return _encode_table(graph, encoding)


def drop_columns(graph: Graph, names: Sequence[str]) -> Graph:
    """Return `graph` without those of its feature table's columns `names`, which hold labels."""
    if not names or graph.feature_table is None:
        return graph
    log.warning(f"features: excluded columns that hold the labels: {names!r:.200}")
    table = graph.feature_table.drop(columns=names)
    return _encode_table(replace(graph, feature_table=table), fit_encoding([table]))


def select_features(graph: Graph, widths: tuple[int, ...]) -> Tensor:
    """[num_nodes, sum(widths)]: `graph.x`, then each node's sum of `graph.edge_attr`.

    Raises:
        ValueError: If a non-zero one of `widths` differs from the graph's `feature_widths`.
    """
    for kind, expected, actual in zip(("node", "edge"), widths, graph.feature_widths, strict=True):
        if expected and expected != actual:
            raise ValueError(
                f"the model reads {expected:,} {kind} features, but the graph has {actual:,}: "
                "give the same features as in training, with features="
            )
    parts: list[Any] = [graph.x] if widths[0] else []
    parts += [graph.sum_edge_features()] if widths[1] else []
    return (torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]).float()


def _parse_together(tables: list[pd.DataFrame], options: dict[str, Any] | None) -> pd.DataFrame:
    """Parse many graphs' `tables` as one, since a few rows do not show a column's type."""
    options = dict(options or {})
    id_names = [options.pop("feature_id", None), "node", "id"]
    union = pd.concat(tables, ignore_index=True).drop(columns=id_names, errors="ignore")
    rows = io.EdgeList(np.empty((2, 0), np.int64), union.index)
    return io.read_features(union, rows, rows.ids, feature_id="", **options)


def _warn_of_new_categories(table: pd.DataFrame, categories: dict[str, Any]) -> None:
    for name, seen in categories.items():
        values = table[name].dropna()
        if seen is not None and len(new := values[~values.isin(seen)]) > max(5, len(values) / 2):
            log.warning(
                f"features: most of {name!r} was unseen in training, such as {new.iloc[0]!r}"
            )


def _encode_table(graph: Graph, encoding: FeatureEncoding) -> Graph:
    values = io.encode_table(graph.feature_table, encoding["categories"])
    scaled = (values - encoding["center"]) / encoding["scale"]
    x = convert_features(np.where(np.isnan(scaled), 0, scaled), graph.num_nodes, "features")
    return replace(graph, x=x.to(graph.device), feature_encoding=encoding)


def _encodes_table(graph: Graph) -> bool:
    """Whether `graph.x` came from a table, and has not been replaced since."""
    if graph.feature_table is None or graph.feature_encoding is None or graph.x is None:
        return False
    return graph.x.equal(_encode_table(graph, graph.feature_encoding).x)  # type: ignore[arg-type]


def _convert_graph(data: Any, use_x: bool) -> Graph:
    """Read one graph. A PyG `Data` skips the file readers, which is faster for thousands."""
    graph = Graph.from_pyg(data, use_x) if is_pyg_data(data) else read_graph(data)
    if use_x and not any(graph.feature_widths):
        raise ValueError("features='x' needs a PyG Data that has node features x")
    return graph


def _warn_of_unused_x(inputs: Sequence[Any]) -> None:
    if any(is_pyg_data(data) and getattr(data, "x", None) is not None for data in inputs):
        log.warning("graph: its node features are not used; to use them, pass features='x'")


def _is_x(features: Any) -> bool:
    return isinstance(features, str) and features == "x"
