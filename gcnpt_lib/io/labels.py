"""The user's labels, validated and matched to the node ids of their graph."""

import logging
import re
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gcnpt_lib.io.columns import Table, find_columns, select_id_column
from gcnpt_lib.io.graphs import EdgeList
from gcnpt_lib.io.tables import read_table
from gcnpt_lib.io.values import (
    MISSING_PATTERN,
    check_spelling,
    convert_scalar,
    convert_to_text,
    create_index,
    describe_values,
    find_confusable_values,
    format_sample_values,
    parse_numbers,
    unescape_formulas,
)

log = logging.getLogger(__name__)

SENTINEL_PATTERN = r"-(1|9+|100)(\.0+)?"  # numbers that conventionally mean "unlabelled"


def read_labels(
    data: Any,
    graph: EdgeList,
    node: str | None = None,
    label: str | None = None,
    missing: Any = None,
    categorical: Any = None,
    **layout: Any,
) -> tuple[pd.Series, pd.Index]:
    """Read the classes of the nodes of `graph` from a path, dict, Series or DataFrame.

    `classify` describes the options and errors. Returns the known labels, indexed by node id and
    named after their column, and the ids that are in `data` but not in `graph`.
    """
    table, key = read_label_table(data, graph, node, label, **layout)
    used = select_label_columns(table, [key], label)
    sample = table.frame.head(1000).astype(str)
    used = [i for i in used if not describe_values({*sample.iloc[:, i].dropna()} - {""})] or used
    if len(used) > 1 and table.has_header:
        raise table.create_error("and several could hold the labels", "`label=...`")
    origin, name = table.origin, table.names[used[0]]
    given_ids = create_index(table.get_column(key, "node").tolist())
    values = read_label_column(table, used[0], missing)
    if not (is_known := values.notna().to_numpy()).any():
        raise ValueError(f"{origin}: no node has a label")
    indices = graph.find_nodes(given_ids, table.names[key], origin)
    if not (is_known & (indices >= 0)).any():
        raise ValueError(
            f"{origin}: no labelled id is in the graph; the labels have "
            f"{format_sample_values(given_ids[is_known])} and the graph has "
            f"{format_sample_values(graph.ids)} (`node=...` names the column of ids)"
        )
    nodes = np.where(indices >= 0, graph.ids.to_numpy(object)[indices], given_ids.to_numpy(object))
    check_classes(table, used[0], values.dropna(), missing, categorical, len(graph.ids))
    known = drop_repeats(table, pd.Series(nodes, values.index, object)[is_known], values[is_known])
    table.report_unused_columns([key, used[0]])
    if len(new_ids := create_index(given_ids[indices < 0].unique().tolist())):
        pair = find_confusable_values(create_index([*graph.ids, *new_ids]))
        log.warning(
            f"{origin}: ids that are not in the graph ({len(new_ids):,}) become isolated nodes: "
            + format_sample_values(new_ids)
            + (f"; {pair} look alike" if pair else "")
        )
    return pd.Series(values[known.index].tolist(), create_index(known.tolist()), name=name), new_ids


def read_label_table(
    data: Any, graph: EdgeList, node: str | None, label: Any, **layout: Any
) -> tuple[Table, int]:
    """Read a table of labels. Returns it and the index of its id column."""
    if isinstance(data, Mapping | pd.Series):
        return create_label_table(data), 0
    if not isinstance(data, str | PathLike | pd.DataFrame):
        raise TypeError(f"labels must be a dict, Series, DataFrame or path, got {type(data)}")
    roles = {"node": node, "label": [*list_values(label), None][0]}
    table = read_table(data, "labels", roles, graph.ids, **layout)
    if len(table.names) < 2:
        raise ValueError(f"{table.origin} needs two columns, but has only one")
    taken = [*map(table.find_column, list_values(label))] or find_columns(table.names, "label")[:1]
    return table, select_id_column(table, graph.ids, node, "node", taken)


def create_label_table(labels: Mapping[Any, Any] | pd.Series) -> Table:
    """Create a table of the keys and values of `labels`, as Python objects or as categories."""
    rows = [[*map(convert_scalar, item)] for item in labels.items()]
    frame = pd.DataFrame(rows, columns=["node", "label"], dtype=object)
    if isinstance(labels, pd.Series) and labels.dtype == "category":
        frame["label"] = labels.array
    return Table(frame, "labels", has_header=True)


def select_label_columns(table: Table, keys: list[int], label: Any) -> list[int]:
    """Select the columns named `label`, else those with a standard name, else all but `keys`."""
    free = [i for i in range(table.index_width, len(table.names)) if i not in keys]
    standard = [i for i in find_columns(table.names, "label") if i in free]
    if not (used := [*map(table.find_column, list_values(label))] or standard or free):
        raise table.create_error("and none is left for the labels", "`node=...` and `label=...`")
    return used


def read_label_column(table: Table, index: int, missing: Any) -> pd.Series:
    """Get a column with None where a label is empty or one of `missing`, as text or as a number."""
    values = table.get_column(index)
    values = (unescape_formulas(values) if table.unit == "line" else values).astype(object)
    codes, text = values.map(str).factorize()
    markers = pd.Index(["", *map(str, list_values(missing))])
    numbers = pd.to_numeric(markers, errors="coerce").dropna()
    is_marker = text.str.strip().isin(markers) | pd.to_numeric(text, errors="coerce").isin(numbers)
    return values.where(values.notna() & ~is_marker[codes], None)


def list_values(option: Any) -> list[Any]:
    """List the values of an option that is None, one value or several."""
    option = convert_scalar(option)
    return [] if option is None else list(option) if isinstance(option, list | tuple) else [option]


def drop_repeats(table: Table, keys: pd.Series, values: pd.Series) -> pd.Series:
    """Keep the first row of each of `keys`. Raises `ValueError` if its rows differ in `values`."""
    keys = keys[~pd.DataFrame({"key": keys, "value": values}).duplicated()]
    if keys.duplicated().any():
        key = keys[keys.duplicated()].iloc[0]
        rows = [f"{values[n]!r} on {table.unit} {n}" for n in keys.index[keys.isin([key])][:2]]
        raise ValueError(f"{table.origin}: {key!r} has conflicting labels, {' and '.join(rows)}")
    return keys


def split_lists(values: pd.Series) -> pd.Series | None:
    """Split each cell into labels, if the cells are lists: Python's, or text such as `a|b`."""
    if any(isinstance(value, list | set | np.ndarray) for value in values):
        return values.map(lambda value: list_values([*value] if isinstance(value, set) else value))
    text = [value for value in values.unique() if isinstance(value, str)]
    lists = {
        cell: re.findall(r"[^|;,\[\]'\"\s](?:[^|;,\[\]]*[^|;,\[\]'\"\s])?", cell) for cell in text
    }
    # Items recur in other combinations, unlike the parts of a name such as "Lee, Al".
    are_lists = len(set().union(*lists.values())) <= len(lists) or all(c[0] == "[" for c in text)
    return values.map(lists.get) if are_lists and any(len(v) > 1 for v in lists.values()) else None


def check_classes(
    table: Table, index: int, values: pd.Series, missing: Any, categorical: Any, node_count: int
) -> None:
    """Refuse the known `values` of column `index` unless they are two or more classes."""
    origin, name = table.origin, table.names[index]
    is_declared = name in list_values(categorical) or table.frame.dtypes.iloc[index] == "category"
    is_hashable = values.map(pd.api.types.is_hashable).all()
    classes = create_index((values if is_hashable else values.map(str)).unique().tolist())
    text = convert_to_text(classes)
    is_one_negative = text.str.match(r"-[0-9]").sum() == 1  # -2, -1, 0 is a scale
    markers = text[
        text.str.fullmatch(MISSING_PATTERN)
        | (text.str.fullmatch(SENTINEL_PATTERN) & is_one_negative)
    ]
    cause = f"{origin}: column {name!r} has {len(classes):,} values for {len(values):,} rows"
    cause += f" ({format_sample_values(classes)}), which are not classes"
    remedy = f"give `label=...` for another column, or `categorical={name!r}` if they are"
    if not is_declared and _are_measurements(
        pd.Series(text.drop(markers), dtype=object), len(values)
    ):
        raise ValueError(f"{cause}; {remedy}. create_node_task(regression=True) predicts numbers")
    if not is_hashable or (not is_declared and split_lists(values) is not None):
        raise ValueError(f"{cause} but lists; {remedy}. create_node_task predicts several labels")
    could_be_names = len(values) > node_count / 2 or (len(table.names) > 2 and not table.has_header)
    if not is_declared and could_be_names and len(classes) > max(2, 0.9 * len(values)):
        raise ValueError(f"{cause}; {remedy}")
    if len(classes) == 1:
        raise ValueError(f"{origin}: a single class, {format_sample_values(classes)}; need two")
    check_spelling(text, origin)
    # Of two classes, such as -1 and 1, neither can mean unknown.
    if len(markers) and len(classes) > 2 and "" not in list_values(missing):
        raise ValueError(
            f"{origin}: the label {markers[0]!r} could be a class or mean unknown; give "
            f"`missing={markers[0]!r}` if it means unknown, or `missing=''` if it is a class"
        )
    if pair := find_confusable_values(classes):
        log.warning(f"{origin}: the labels {pair} look alike, and are kept as separate classes")


def _are_measurements(text: pd.Series, row_count: int) -> bool:
    """Whether distinct values are many numbers, other than codes that count from 0 or 1."""
    numbers = max((parse_numbers(text, mark) for mark in ".,"), key=pd.Series.count)
    if len(text) < 3 or numbers.count() < 0.9 * len(text):
        return False
    are_integers = not (numbers.dropna() % 1).any()
    if are_integers and numbers.min() in (0, 1) and len(text) >= 0.75 * numbers.max():
        return False
    return len(text) > min(20, max(row_count / 2, 10 if are_integers else 2))
