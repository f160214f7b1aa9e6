"""From the arguments of `Adapted.predict` to examples with placeholder labels."""

from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnpt_lib import features as reading
from gcnpt_lib.adapt import links
from gcnpt_lib.adapt.labels import find_indices
from gcnpt_lib.adapt.tasks import batch_graphs
from gcnpt_lib.data.dataset import Examples, Kind
from gcnpt_lib.utils.conversion import is_pyg_data


def read_query(
    kind: Kind,
    inputs: list[Any],
    pairs: Any,
    features: Any,
    encoding: reading.FeatureEncoding | None,
    options: dict[str, Any],
) -> Examples:
    """Read `inputs`, which is one graph unless `kind` is "graph"."""
    if (pairs is None) == (kind == "link"):
        raise ValueError(f"pairs is required for a link task and only there; this is a {kind} task")
    graph_options, feature_options, others = reading.route_options(options)
    if unknown := others.keys() - reading.LABEL_OPTIONS:
        raise TypeError(f"unknown options: {', '.join(sorted(unknown))}")
    if kind == "graph":
        graphs = reading.read_graphs(inputs, features, encoding, options=feature_options)
        return batch_graphs(graphs, torch.zeros(len(graphs)))
    edges = reading.read_edges(inputs[0], features, **graph_options)
    graph = reading.attach_features(inputs[0], edges, features, encoding, options=feature_options)
    index = torch.arange(graph.num_nodes)
    if pairs is not None:
        index = torch.from_numpy(find_indices(pairs, "link", edges))
    return Examples(graph, index, torch.zeros(index.shape[-1]))


def fill_gaps(value: Any, means: list[float] | None) -> Any:
    """Replace NaN by the training `means` in a matrix, a PyG `Data`'s `x`, or a list of either."""
    if means is None:
        return value
    if isinstance(value, list):
        return [fill_gaps(item, means) for item in value]
    if is_pyg_data(value):
        return copy(value).update({"x": fill_gaps(value.x, means)})
    is_dense = isinstance(value, np.ndarray) or getattr(value, "layout", None) == torch.strided
    if not is_dense or value.shape[1:] != (len(means),):
        return value
    x = torch.as_tensor(value).float()
    return x.where(~x.isnan(), x.new_tensor(means))


def hide_own_edges(examples: Examples) -> tuple[list[Examples], Tensor]:
    """Split links into parts whose graphs lack those links, as in training.

    Returns:
        The parts, and the position in `examples` of each of their links.
    """
    graph, pairs = examples.graph, examples.index
    is_edge, keys = graph.has_edge(*pairs), links.encode_pairs(graph, pairs)
    distinct, inverse = keys[is_edge].unique(return_inverse=True)  # (u, v) must equal (v, u)
    edge_positions, groups = is_edge.nonzero()[:, 0], [(graph, (~is_edge).nonzero()[:, 0])]
    for visible, fold in links.hide_in_folds(graph, distinct, torch.arange(len(distinct))):
        groups.append((visible, edge_positions[torch.isin(inverse, fold)]))
    parts = [Examples(g, pairs[:, i], examples.labels[i]) for g, i in groups if len(i)]
    return parts, torch.cat([positions for _, positions in groups])
