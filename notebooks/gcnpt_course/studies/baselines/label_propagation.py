"""Label propagation: the training labels diffuse along the edges, with no parameters."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from gcnpt_course.studies.baselines.constant import compute_class_frequencies
from gcnpt_course.studies.baselines.selection import (
    Predictions,
    get_training_index,
    get_training_labels,
)
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.sparse import SparseMatrix

ALPHAS = (0.5, 0.9, 0.99)
HOPS = (3, 10, 50)


def propagate_labels(graph: Graph, one_hot: Tensor, alpha: float, hops: int) -> Tensor:
    """Repeat Y <- min(1, alpha D^(-1/2) A D^(-1/2) Y + (1 - alpha) `one_hot`) `hops` times.

    `one_hot` is [num_nodes, num_classes], with zero rows for the unlabelled nodes.
    """
    u, v = graph.edge_index
    weights = (graph.degree[u] * graph.degree[v]).rsqrt()
    adjacency = SparseMatrix(graph.row_start, v, weights, graph.num_nodes, symmetric=True)
    scores = one_hot
    for _ in range(hops):
        scores = (alpha * (adjacency @ scores) + (1 - alpha) * one_hot).clamp(max=1)
    return scores


def predict_candidates(dataset: Dataset, seed: int) -> Iterator[Predictions]:
    """Propagate the training labels with each combination of `ALPHAS` and `HOPS`."""
    graph = dataset.val.graph
    one_hot = torch.zeros(graph.num_nodes, dataset.num_classes)
    one_hot[get_training_index(dataset), get_training_labels(dataset)] = 1
    for alpha, hops in product(ALPHAS, HOPS):
        scores = propagate_labels(graph, one_hot, alpha, hops)
        total = scores.sum(1, keepdim=True)
        # A node that no label reaches gets the majority class.
        probability = torch.where(total > 0, scores / total, compute_class_frequencies(dataset))
        yield probability[dataset.val.index], probability[dataset.test.index]
