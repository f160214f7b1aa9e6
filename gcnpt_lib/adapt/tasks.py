"""Downstream tasks from a user's own graphs and labels."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnpt_lib.adapt import links
from gcnpt_lib.adapt.labels import Targets, find_indices, read_targets
from gcnpt_lib.adapt.splits import convert_mask, find_positions, read_split, split_randomly
from gcnpt_lib.data.dataset import Dataset, Examples, Kind
from gcnpt_lib.features import (
    LABEL_OPTIONS,
    attach_features,
    drop_columns,
    list_graphs,
    read_edges,
    read_graphs,
    route_options,
)
from gcnpt_lib.graph import Graph

HELD_OUT = (0.1, 0.2)  # the default validation and test fractions
PATH = str | PathLike


def create_node_task(
    graph: Any,
    labels: Any,
    held_out: tuple[float, float] = HELD_OUT,
    seed: int = 0,
    *,
    features: Any = None,
    split: Sequence[Any] | None = None,
    regression: bool = False,
    **options: Any,
) -> Dataset:
    """Create a task that predicts a class, several labels or values for each node.

    Args:
        graph: Anything that `Graph.read` accepts.
        labels: A dict, Series, DataFrame or file keyed by node id, or a list, array or tensor in
            the nodes' order. Several columns are several labels of 0 or 1, or several targets.
            None and NaN mean unlabelled.
        held_out: The fractions of each class that go to validation and to test.
        seed: Draws the split.
        features: As for `Graph.read`. A `Graph`'s own are used by default.
        split: Replaces the random split: the ids of the training, validation and test nodes, or
            three Boolean masks.
        regression: Whether the labels are numbers to predict, not classes.
        options: `classify`'s keywords for the labels and the features, where `label` may be a list;
            and those of `Graph.read` except `header`.

    Raises:
        ValueError: If an id is unknown, the labels are ambiguous or too few, or splits overlap.
    """
    graph_options, feature_options, options = route_options(options)
    edges = read_edges(graph, features, **graph_options)
    targets = read_targets(labels, "node", edges, regression, **options)
    nodes, values = _to_tensors(targets)
    known = pd.Series(_get_first_label(targets), edges.ids[targets.index]).dropna()
    graph = attach_features(graph, edges, features, known=known, options=feature_options)
    is_one_table = labels is features or (
        isinstance(features, PATH) and str(features) == str(labels)
    )
    label_names = np.ravel(options.get("label") or "label").tolist() if is_one_table else []
    graph = drop_columns(graph, _find_label_columns(graph, targets, label_names))

    def find_nodes(part: Any) -> Tensor:
        return torch.from_numpy(find_indices(convert_mask(part, edges, labels), "node", edges))

    positions = _split(nodes, values, split, find_nodes, held_out, seed)
    train, val, test = (Examples(graph, nodes[i], values[i]) for i in positions)
    return _create_dataset("node", targets.names, regression, [train], val, test)


def create_link_task(
    graph: Any,
    labels: Any = None,
    held_out: tuple[float, float] = HELD_OUT,
    seed: int = 0,
    *,
    features: Any = None,
    split: Sequence[Any] | None = None,
    regression: bool = False,
    **options: Any,
) -> Dataset:
    """Create a task on pairs of nodes. A pair's own edge is never visible when it is predicted.

    Validation and test pairs are removed from the graph. The training pairs form five folds, each
    with a graph that lacks its edges too. The other arguments are those of `create_node_task`.

    Args:
        labels: A dict or Series keyed by (node id, node id), or a table with two columns of ids.
            By default the task is link prediction: the edges are `True`, and as many sampled
            non-edges are `False`. In a bipartite graph, these join its two sides.
        split: Three lists of pairs. In link prediction they are the true links, which the graph
            need not hold.

    Raises:
        ValueError: If an id is unknown, a pair is listed twice, or there are too few labels.
    """
    graph_options, feature_options, options = route_options(options)
    if labels is not None:  # these two then name the label table's columns
        options |= {k: graph_options.pop(k) for k in graph_options.keys() & {"source", "target"}}
    edges = read_edges(graph, features, **graph_options)
    graph = attach_features(graph, edges, features, options=feature_options)

    def find_pairs(part: Any) -> Tensor:
        return links.encode_pairs(graph, torch.from_numpy(find_indices(part, "link", edges)))

    if labels is not None:
        targets = read_targets(labels, "link", edges, regression, **options)
        pairs, values = _to_tensors(targets)
        keys, names = links.encode_pairs(graph, pairs), targets.names
        positions = _split(keys, values, split, find_pairs, held_out, seed)
    elif regression or options.keys() - LABEL_OPTIONS:
        raise ValueError("regression and the options of a label table need labels")
    else:
        sides = edges.attributes.get("bipartite")  # networkx's convention
        sides = sides.tolist() if sides is not None and sides.isin((0, 1)).all() else None
        given = None if split is None else read_split(split, find_pairs)
        keys, values, given = links.sample_examples(graph, given, seed, sides)
        names = (False, True)
        positions = find_positions(keys, given) if given else split_randomly(values, held_out, seed)

    def create_examples(visible: Graph, index: Tensor) -> Examples:
        return Examples(visible, links.decode_pairs(graph, keys[index]), values[index])

    visible = links.hide_edges(graph, keys[torch.cat(positions[1:])])
    train = [create_examples(*fold) for fold in links.hide_in_folds(visible, keys, positions[0])]
    val, test = (create_examples(visible, index) for index in positions[1:])
    return _create_dataset("link", names, regression, train, val, test)


def create_graph_task(
    graphs: Any,
    labels: Any,
    held_out: tuple[float, float] = HELD_OUT,
    seed: int = 0,
    *,
    features: Any = None,
    split: Sequence[Any] | None = None,
    regression: bool = False,
    **options: Any,
) -> Dataset:
    """Create a task on whole graphs. The other arguments are those of `create_node_task`.

    Args:
        graphs: A list of graphs that `Graph.read` accepts, or a PyG `Dataset` or `Batch`.
        labels: A label, or a row of labels, for each graph, in order.
        features: "x", or a list with each graph's features.
        split: The positions of the training, validation and test graphs, or three masks.

    Raises:
        ValueError: If the counts differ, the labels are ambiguous or too few, or splits overlap.
    """
    graphs = list_graphs(graphs)
    graph_options, feature_options, options = route_options(options)
    if names := graph_options.keys() - LABEL_OPTIONS:
        raise TypeError(f"give {', '.join(sorted(names))} to Graph.read, for each of the graphs")
    targets = read_targets(labels, "graph", len(graphs), regression, **options)
    index, values = _to_tensors(targets)

    def find_graphs(part: Any) -> Tensor:
        return torch.from_numpy(find_indices(convert_mask(part, len(graphs)), "graph", len(graphs)))

    positions = _split(index, values, split, find_graphs, held_out, seed)
    members = read_graphs(graphs, features, None, index[positions[0]].tolist(), feature_options)
    train, val, test = (batch_graphs([members[j] for j in index[i]], values[i]) for i in positions)
    return _create_dataset("graph", targets.names, regression, [train], val, test)


def _get_first_label(targets: Targets) -> Any:
    is_classes = targets.values.ndim == 1
    return [targets.names[i] for i in targets.values] if is_classes else targets.values[:, 0]


def _find_label_columns(graph: Graph, targets: Targets, names: Iterable[str]) -> list[str]:
    """Find the feature columns among `names`, or equal to one of several labels or targets."""
    table = pd.DataFrame() if graph.feature_table is None else graph.feature_table
    found = [name for name in table if name in names]
    for name in (
        table.select_dtypes(float).columns.difference(found) if targets.values.ndim == 2 else []
    ):
        is_equal = table[name].to_numpy()[targets.index, None] == targets.values
        if (is_equal | np.isnan(targets.values)).all(axis=0).any():
            found.append(name)
    return found


def _split(
    keys: Tensor, values: Tensor, split: Any, find_keys: Any, held_out: Any, seed: int
) -> list[Tensor]:
    if split is None:
        return split_randomly(values, held_out, seed)
    return find_positions(keys, read_split(split, find_keys))


def _to_tensors(targets: Targets) -> tuple[Tensor, Tensor]:
    values = torch.tensor(targets.values)
    return torch.tensor(targets.index), values.float() if values.dim() == 2 else values


def _create_dataset(
    kind: Kind, names: Any, regression: bool, train: list[Examples], val: Examples, test: Examples
) -> Dataset:
    labels = torch.cat([part.labels for part in train])
    if labels.dim() == 2 and (is_empty := labels.isnan().all(0)).any():
        raise ValueError(f"labels: {names[int(is_empty.nonzero()[0])]!r} has no training example")
    if regression:
        mean, scale = labels.nanmean(0), (labels - labels.nanmean(0)).abs().nanmean(0)
        if ((scale < 1e-5 * mean.abs()) & (len(labels) > 1)).any():
            raise ValueError("labels: a target varies too little for float32; subtract its mean")
    splits = tuple(train), val, test
    return Dataset(f"{kind}s", kind, len(names), *splits, names, is_regression=regression)


def batch_graphs(graphs: Sequence[Graph], labels: Tensor) -> Examples:
    """Join `graphs` into the examples of a graph task."""
    sizes = torch.tensor([graph.num_nodes for graph in graphs])
    return Examples(Graph.batch(graphs), torch.repeat_interleave(sizes), labels)
