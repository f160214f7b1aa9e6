"""The targets of a node, link or graph task, read by the label parser of `classify`."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gcnpt_lib.io import EdgeList
from gcnpt_lib.io import labels as parser
from gcnpt_lib.io.columns import Table, find_columns
from gcnpt_lib.io.endpoints import select_endpoints
from gcnpt_lib.io.feature_columns import parse_column
from gcnpt_lib.io.tables import read_table
from gcnpt_lib.io.values import convert_scalar, create_index, format_sample_values


class Targets(NamedTuple):
    """The labelled examples of a task."""

    # int64: [n] node indices or graph positions, or [2, n] for links
    index: np.ndarray  # type: ignore[assignment]
    values: np.ndarray  # int64 [n] classes, or float [n, k] with NaN for gaps
    names: tuple[Any, ...]  # the classes in sorted order, or the k target columns


def read_targets(
    labels: Any,
    kind: str,
    keys: EdgeList | int,
    regression: bool = False,
    *,
    label: Any = None,
    missing: Any = None,
    categorical: Any = None,
    decimal: str | None = None,
    **options: Any,
) -> Targets:
    """Read classes, several binary labels, or numbers. Examples with no label are left out.

    Args:
        labels: A file, DataFrame, dict or Series, keyed by id or by pair of ids; or a list, array
            or tensor with a row for each node or graph. A list in a cell holds several labels.
        kind: "node", "link" or "graph".
        keys: The graph that the ids refer to, or the number of graphs.
        regression: Whether the labels are numbers to predict.
        label: The column, or a list of columns, of labels.
        missing: As for `classify`.
        categorical: As for `classify`.
        decimal: As for `classify`.
        options: `node`, or for links `source` and `target`; `separator`, `header` and `encoding`.

    Raises:
        TypeError: `labels` has an unsupported type.
        ValueError: An id is not in `keys`, or the labels are malformed, ambiguous or conflicting.
    """
    graph = _create_key_graph(keys)
    table, id_columns, used = _read_table(labels, kind, graph, label, **options)
    index = np.stack([_find_ids(graph, table, i) for i in id_columns])
    cells = pd.DataFrame({i: parser.read_label_column(table, i, missing) for i in used})
    rows = _select_rows(table, graph, index, cells)
    index, cells = index[:, rows] if kind == "link" else index[0, rows], cells.iloc[rows]

    first, names = cells[used[0]], tuple(table.names[i] for i in used)
    if regression or len(used) > 1:
        columns = [_parse_column(table, i, cells[i], regression, decimal) for i in used]
        is_known = ~np.isnan(values := np.stack(columns, axis=1)).all(axis=1)
        return Targets(index[..., is_known], values[is_known], names)
    is_declared = names[0] in parser.list_values(categorical)
    if not is_declared and (lists := parser.split_lists(first)) is not None:
        names = _sort_classes(set().union(*lists))
        values = np.array([[name in cell for name in names] for cell in lists], float)
        return Targets(index, values, names)
    parser.check_classes(table, used[0], first, missing, categorical, len(graph.ids))
    code_of = {name: code for code, name in enumerate(_sort_classes(set(first)))}
    return Targets(index, np.array([code_of[name] for name in first], np.int64), tuple(code_of))


def find_indices(keys_to_find: Any, kind: str, keys: EdgeList | int) -> np.ndarray:
    """Convert ids to [n] indices, or for links pairs of ids to [2, n].

    Raises:
        ValueError: An id is not in `keys`, or a link is not a pair.
    """
    if isinstance(keys_to_find, pd.DataFrame):
        keys_to_find = keys_to_find.itertuples(index=False)
    values = [convert_scalar(value) for value in convert_scalar(keys_to_find)]
    ids = [node for pair in _check_pairs(values) for node in pair] if kind == "link" else values
    graph = replace(_create_key_graph(keys), has_explicit_ids=True)
    indices = _find_ids(graph, Table(pd.Series(ids, dtype=object).to_frame(""), "ids", True), 0)
    return indices.reshape(-1, 2).T if kind == "link" else indices


def _create_key_graph(keys: EdgeList | int) -> EdgeList:
    """Represent a number of graphs as isolated nodes, whose ids are the graphs' positions."""
    if isinstance(keys, EdgeList):
        return keys
    return EdgeList(np.empty((2, 0), np.int64), pd.RangeIndex(keys), "list of graphs")


def _check_pairs(values: list[Any]) -> list[list[Any]]:
    if not values or not all(isinstance(v, tuple | list) and len(v) == 2 for v in values):
        raise ValueError("expected one or more pairs of two node ids each")
    return [[*map(convert_scalar, pair)] for pair in values]


def _find_ids(graph: EdgeList, table: Table, column: int) -> np.ndarray:
    ids = create_index(table.get_column(column, "id").tolist())
    if (indices := graph.find_nodes(ids, table.names[column], table.origin)).min(initial=0) < 0:
        raise ValueError(
            f"{table.origin}: {format_sample_values(ids[indices < 0], 1)} is not in the graph, "
            f"whose ids are such as {format_sample_values(graph.ids)}"
        )
    return indices.astype(np.int64)


def _read_table(
    labels: Any,
    kind: str,
    graph: EdgeList,
    label: Any,
    node: str | None = None,
    source: str | None = None,
    target: str | None = None,
    **layout: Any,
) -> tuple[Table, list[int], list[int]]:
    """Convert any `labels` to a table. Returns it, its id columns and its label columns."""
    if unknown := layout.keys() - {"separator", "header", "encoding"}:
        raise TypeError(f"unknown options for labels: {format_sample_values(sorted(unknown))}")
    roles = {"source": source, "target": target}
    if not isinstance(labels, str | PathLike | pd.DataFrame):
        table, keys = _convert_container(labels, kind, graph), [0, 1] if kind == "link" else [0]
    elif kind == "node":
        table, key = parser.read_label_table(labels, graph, node, label, **layout)
        keys = [key]
    elif kind == "link":
        if isinstance(labels, pd.DataFrame) and labels.index.names == [None, None]:
            labels = labels.rename_axis(list(roles))
        table = read_table(labels, "labels", roles, **layout)
        keys = select_endpoints(table, roles, "`source=...` and `target=...`")
    else:
        labels = labels.reset_index(drop=True) if isinstance(labels, pd.DataFrame) else labels
        roles = {"label": [*parser.list_values(label), None][0]}
        table = read_table(labels, "labels", roles, **layout)
        if node is None:  # the rows follow the order of the graphs, whatever their own ids
            used = parser.select_label_columns(table, find_columns(table.names, "node"), label)
            frame = table.frame.assign(**{"graph position": _get_row_ids(graph, len(table.frame))})
            return replace(table, frame=frame), [frame.shape[1] - 1], used
        keys = [table.find_column(node)]
    return table, keys, parser.select_label_columns(table, keys, label)


def _convert_container(labels: Any, kind: str, graph: EdgeList) -> Table:
    """Convert a dict, Series, list, array or tensor to columns of ids, and then of labels."""
    if isinstance(labels, Mapping) or (isinstance(labels, pd.Series) and kind != "graph"):
        table = parser.create_label_table(labels)
    elif kind == "link" or not hasattr(labels, "__len__"):
        raise TypeError(f"labels must be a dict, Series, DataFrame or path, got {type(labels)}")
    else:
        dtype = "category" if getattr(labels, "dtype", None) == "category" else object
        ids = _get_row_ids(graph, len(labels))
        table = parser.create_label_table(pd.Series([*convert_scalar(labels)], ids, dtype))
    keys, values = table.frame[["node"]], table.frame[["label"]]
    if kind == "link":
        keys = pd.DataFrame(_check_pairs([*keys["node"]]), None, ["source", "target"], object)
    # Lists of numbers that all have one length are the rows of a matrix.
    rows = [value for value in values["label"] if value is not None]
    widths = {len(row) if isinstance(row, list) else 0 for row in rows}
    is_matrix = len(widths) == 1 and 0 not in widths
    if is_matrix and not any(isinstance(cell, str) for row in rows for cell in row):
        matrix = [[*map(convert_scalar, row or [None] * max(widths))] for row in values["label"]]
        values = pd.DataFrame(matrix, dtype=object)
    return replace(table, frame=pd.concat([keys, values], axis=1))


def _get_row_ids(graph: EdgeList, row_count: int) -> pd.Index:
    if row_count != len(graph.ids):
        raise ValueError(f"expected {len(graph.ids):,} labels, got {row_count:,}")
    return graph.get_row_ids(row_count, "labels")


def _select_rows(
    table: Table, graph: EdgeList, index: np.ndarray, cells: pd.DataFrame
) -> np.ndarray:
    """Select the first row of each example that has a label, and refuse conflicting rows."""
    if not len(rows := np.flatnonzero(cells.notna().any(axis=1))):
        raise ValueError(f"{table.origin}: no example has a label")
    ordered = np.sort(index[:, rows], axis=0)
    if (is_repeat := pd.DataFrame(ordered.T).duplicated().to_numpy()).any():
        if len(index) == 2:
            pair = format_sample_values(graph.ids[ordered[:, is_repeat.argmax()]])
            cause = f"lists {pair} twice: (a, b) and (b, a) are the same link"
            raise ValueError(f"{table.origin} {cause}")
        keys = pd.Series(list(graph.ids[ordered[0]]), cells.index[rows], object)
        parser.drop_repeats(table, keys, cells.iloc[rows].map(str).agg(", ".join, axis=1))
    return rows[~is_repeat]


def _sort_classes(names: set[Any]) -> tuple[Any, ...]:
    try:
        return tuple(sorted(names))
    except TypeError:  # such as numbers beside text
        return tuple(sorted(names, key=repr))


def _parse_column(
    table: Table, index: int, cells: pd.Series, regression: bool, decimal: str | None
) -> np.ndarray:
    """Parse a column of numbers, or else of zeros and ones."""
    origin = f"{table.origin}: column {table.names[index]!r}"
    column = cells.infer_objects().rename(table.names[index]).to_frame()
    values, kind = parse_column(
        replace(table, frame=column), 0, decimal, "numbers" if regression else ""
    )
    if regression and np.isinf(values).any():
        raise ValueError(f"{origin} holds an infinite value")
    if not regression and (
        kind != "numbers" or not np.isin(values[pd.notna(values)], (0, 1)).all()
    ):
        raise ValueError(
            f"{origin} holds {format_sample_values(cells.dropna().unique())}, "
            "but each of several labels must be 0 or 1; give `label=...` for one column, "
            "`regression=True` for numbers, or `missing=...` for a value that means unknown"
        )
    return values
