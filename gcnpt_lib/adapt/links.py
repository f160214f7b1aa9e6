"""Negative samples and hidden edges for link tasks. A pair is one integer, its key."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.runtime import use_seed

MAX_SAMPLING_ROUNDS = 20
NUM_FOLDS = 5
MIN_CROSSING_FRACTION = 0.95  # of the edges, for a graph to count as bipartite


def encode_pairs(graph: Graph, pairs: Tensor) -> Tensor:
    """[2, n] node indices -> [n] keys, equal for (u, v) and (v, u)."""
    return pairs.amin(0) * graph.num_nodes + pairs.amax(0)


def decode_pairs(graph: Graph, keys: Tensor) -> Tensor:
    return torch.stack([keys // graph.num_nodes, keys % graph.num_nodes])


def hide_edges(graph: Graph, keys: Tensor) -> Graph:
    """Return `graph` without the edges among the pairs `keys`."""
    is_hidden = torch.isin(encode_pairs(graph, graph.edges), keys)
    return graph.keep_edges((~is_hidden).nonzero()[:, 0])


def hide_in_folds(graph: Graph, keys: Tensor, positions: Tensor) -> list[tuple[Graph, Tensor]]:
    """Divide `positions` in `keys` into folds, each with `graph` without that fold's edges."""
    order = torch.randperm(len(positions), generator=torch.Generator().manual_seed(0))
    folds = positions[order].tensor_split(NUM_FOLDS)
    return [(hide_edges(graph, keys[fold]), fold) for fold in folds if len(fold)]


def sample_examples(
    graph: Graph, split: list[Tensor] | None, seed: int, sides: Any = None
) -> tuple[Tensor, Tensor, list[Tensor] | None]:
    """Pair the true links with negative samples.

    Args:
        graph: Its edges are the true links, unless there is a `split`.
        split: The keys of each split's true links.
        seed: Draws the negative samples.
        sides: Each node's side, 0 or 1, if the input states them.

    Returns:
        The keys, their classes, and `split` with each part's share of the negative samples.
    """
    positives = encode_pairs(graph, graph.edges) if split is None else torch.cat(split)
    known = torch.cat([graph.edges, decode_pairs(graph, positives)], dim=1)
    negatives = sample_non_edges(
        Graph.from_edge_index(known, graph.num_nodes), len(positives), seed, sides
    )
    if split is not None:
        ends = torch.tensor([len(part) for part in split]).cumsum(0)
        shares = negatives.tensor_split(ends[:-1] * len(negatives) // len(positives))
        split = [torch.cat(parts) for parts in zip(split, shares, strict=True)]
    keys = torch.cat([negatives, positives])
    return keys, (torch.arange(len(keys)) >= len(negatives)).long(), split


def sample_non_edges(graph: Graph, count: int, seed: int, sides: Any = None) -> Tensor:
    """Return the keys of `count` distinct non-edges, or of fewer if the graph is too dense.

    In a bipartite graph they join its two sides, as the edges do. Any other pair is trivial to
    reject, which would inflate the AUC.
    """
    is_second = find_sides(graph) if sides is None else torch.tensor(sides, dtype=torch.bool)
    nodes, keys = torch.arange(graph.num_nodes), torch.zeros(0, dtype=torch.long)
    groups = [nodes, nodes]
    if is_second[graph.edges].diff(dim=0).float().mean() >= MIN_CROSSING_FRACTION:
        groups = [nodes[(graph.degree > 0) & side] for side in (~is_second, is_second)]
    error = ValueError(f"link prediction needs three edges and three non-edges: {graph!r}")
    if count < 3:
        raise error
    with use_seed(seed):
        for _ in range(MAX_SAMPLING_ROUNDS):
            u, v = (side[torch.randint(len(side), (2 * count,))] for side in groups)
            sampled = encode_pairs(graph, torch.stack([u, v]))[(u != v) & ~graph.has_edge(u, v)]
            keys = torch.cat([keys, sampled]).unique()
            if len(keys) >= count:
                break
        if len(keys) < 3:
            raise error
        return keys[torch.randperm(len(keys))[:count]]


def find_sides(graph: Graph) -> Tensor:
    """[num_nodes] Booleans that nearly every edge crosses, if the graph is (nearly) bipartite.

    Each component's first node is on the first side, as it is where one side's ids come first, or
    where the nodes are in the order of the edges.
    """
    adjacency = graph.to_scipy()
    # Two copies of a node, with edges only between the copies, connect through an odd cycle.
    cover = scipy.sparse.block_array([[None, adjacency], [adjacency, None]])
    _, labels = scipy.sparse.csgraph.connected_components(cover, directed=False)
    first, second = torch.from_numpy(labels).chunk(2)
    # Where there is one, power iteration finds the signs that alternate most along the edges.
    signs = torch.randn(graph.num_nodes, 1, generator=torch.Generator().manual_seed(0))
    for _ in range(50):
        signs = (signs - graph.neighbor_mean @ signs) / 2
    _, leaders, component = np.unique(first, return_index=True, return_inverse=True)
    is_opposite = (signs.sign() != signs[leaders[component]].sign())[:, 0]
    return (first > second) | ((first == second) & is_opposite)
