"""How close the endpoints of a pair are, which their separate embeddings hardly reveal."""

import numpy as np
import scipy.sparse
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_lib.graph import Graph

SKETCH_WIDTH = 256
SKETCH_HOPS = (1, 2, 4, 8, 16)
BLOCK_PAIRS = 4096
MAX_HUB_DEGREE = 1000  # a walk through a larger hub has almost no weight, and a large cost
PAIR_WIDTH = 9 + len(SKETCH_HOPS) + 2


def compute_pair_features(graph: Graph, pairs: Tensor, features: Tensor | None) -> Tensor:
    """[num_pairs, PAIR_WIDTH] for [2, num_pairs] node indices. The endpoints' order is irrelevant.

    The columns are the degrees and component sizes, whether a path exists, counts of short walks,
    the overlap of longer walks, and the similarity of the [num_nodes, width] `features`.
    """
    _, labels = scipy.sparse.csgraph.connected_components(graph.to_scipy(), directed=False)
    component = torch.from_numpy(labels).to(graph.device)
    columns = [
        *graph.degree[pairs].log1p().sort(dim=0).values,
        *(component.bincount()[component[pairs]].log() / 4).sort(dim=0).values,
        (component[pairs[0]] == component[pairs[1]]).float(),
        *count_walks(graph, pairs),
    ]
    # The product of two rows of P^k R estimates P^(2k)[u, v], for random R, in linear time.
    # Rows are drawn in the order of the ids, so that the order of the input has no effect.
    rank = torch.from_numpy(np.argsort([str(node) for node in graph.ids])).argsort()
    generator = torch.Generator().manual_seed(0)
    sketch = torch.randn(graph.num_nodes, SKETCH_WIDTH, generator=generator)[rank].to(graph.device)
    for hops in np.diff(SKETCH_HOPS, prepend=0).tolist():
        sketch = graph.propagate(sketch, hops)
        columns.append(2 * _compute_cosines(sketch, pairs))
    features = torch.zeros_like(sketch[:, :1]) if features is None else features
    columns += [4 * _compute_cosines(graph.propagate(features, hops), pairs) for hops in (0, 2)]
    return torch.stack(columns, dim=1)


def count_walks(graph: Graph, pairs: Tensor) -> Tensor:
    """[4, num_pairs]: the logarithms of the counts of walks of two and of three edges.

    Each is counted plainly, and with each inner node weighted by one over its degree. For two
    edges, these are the common neighbours and the resource allocation index.
    """
    adjacency, degree = graph.to_scipy(), graph.degree.cpu().numpy()
    pairs_on_host = pairs.cpu().numpy()
    ordered = np.take_along_axis(pairs_on_host, degree[pairs_on_host].argsort(0), 0)  # less work
    counts = []
    for weights in (np.ones(len(degree)), 1 / degree.clip(1)):
        inner = scipy.sparse.diags_array(weights * (degree <= MAX_HUB_DEGREE)) @ adjacency
        blocks = []
        for u, v in np.array_split(ordered, len(ordered[0]) // BLOCK_PAIRS + 1, axis=1):
            first, last = adjacency[u], adjacency[v]
            three = (first @ inner).multiply(last) @ (weights * (degree <= MAX_HUB_DEGREE))
            blocks.append(np.stack([first.multiply(last) @ weights, three]))
        counts.append(np.concatenate(blocks, axis=1))
    plain, weighted = counts
    logarithms = np.log1p(np.concatenate([plain, weighted * [[10], [100]]]))
    return torch.from_numpy(logarithms).float().to(graph.device)


def _compute_cosines(rows: Tensor, pairs: Tensor) -> Tensor:
    rows = F.normalize(rows)
    return torch.cat([(rows[u] * rows[v]).sum(1) for u, v in pairs.split(BLOCK_PAIRS, dim=1)])
