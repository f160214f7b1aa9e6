"""The targets of a node, link or graph task, read by the label parser of `classify`."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gcnpt_lib.io import EdgeList
from gcnpt_lib.io.features import get_row_ids
from gcnpt_lib.io.ids import convert_scalar, create_index, format_sample_values, match_ids
from gcnpt_lib.io.labels import read_labels


class Targets(NamedTuple):
    """The labelled examples of a task."""

    index: np.ndarray  # int64: [n] node indices or graph positions, or [2, n] for links
    values: np.ndarray  # int64 [n] classes, or float [n, k] with NaN for gaps
    names: tuple[Any, ...]  # the classes in sorted order, or the k target columns


def read_targets(
    labels: Any, kind: str, keys: EdgeList | int, regression: bool = False, **options: Any
) -> Targets:
    """Read the labels of a task."""
    graph = _create_key_graph(keys)
    if isinstance(labels, str | PathLike | pd.DataFrame) and kind == "node" and not regression:
        labels = read_labels(labels, graph, **options)[0]
    if isinstance(labels, Mapping) or (isinstance(labels, pd.Series) and kind != "graph"):
        ids, values = list(labels.keys()), [convert_scalar(value) for _, value in labels.items()]
    else:
        values = convert_scalar(labels.to_numpy() if isinstance(labels, pd.DataFrame) else labels)
        ids = list(get_row_ids(graph, len(values), "labels"))
    index = find_indices(ids, kind, keys)
    if regression or isinstance(values[0], list):
        matrix = np.array(values, float).reshape(len(values), -1)
        is_known = ~np.isnan(matrix).all(axis=1)
        return Targets(index[..., is_known], matrix[is_known], tuple(range(matrix.shape[1])))
    rows = _create_key_graph(len(values))
    known = read_labels(dict(enumerate(values)), rows, missing=options.get("missing"))[0]
    codes, names = pd.factorize(known.astype(object), sort=True)
    return Targets(index[..., known.index], codes.astype(np.int64), tuple(names))


def find_indices(keys_to_find: Any, kind: str, keys: EdgeList | int) -> np.ndarray:
    """Convert ids to [n] indices, or for links pairs of ids to [2, n].

    Raises:
        ValueError: An id is not in `keys`, or a link is not a pair.
    """
    graph = _create_key_graph(keys)
    if isinstance(keys_to_find, pd.DataFrame):
        keys_to_find = keys_to_find.itertuples(index=False)
    values = [convert_scalar(value) for value in convert_scalar(keys_to_find)]
    if kind == "link":
        if not values or not all(isinstance(v, tuple | list) and len(v) == 2 for v in values):
            raise ValueError("expected one or more pairs of two node ids each")
        values = [convert_scalar(node) for pair in values for node in pair]
    ids = create_index(values)
    indices = match_ids(ids, graph.ids).astype(np.int64)
    _check_found(ids, indices, graph)
    return indices.reshape(-1, 2).T if kind == "link" else indices


def _create_key_graph(keys: EdgeList | int) -> EdgeList:
    """Represent a number of graphs as isolated nodes, whose ids are the graphs' positions."""
    if isinstance(keys, EdgeList):
        return keys
    return EdgeList(np.empty((2, 0), np.int64), pd.RangeIndex(keys), "the list of graphs")


def _check_found(ids: pd.Index, indices: np.ndarray, graph: EdgeList) -> None:
    if (indices < 0).any():
        raise ValueError(
            f"the id {format_sample_values(ids[indices < 0], 1)} is not in the graph, whose ids "
            f"are such as {format_sample_values(graph.ids)}"
        )
