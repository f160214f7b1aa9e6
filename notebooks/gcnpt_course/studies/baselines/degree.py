"""Logistic regression on the degrees of a node and of its neighbours."""

from collections.abc import Iterator

import torch
from sklearn.preprocessing import StandardScaler
from torch import Tensor

from gcnpt_course.studies.baselines.selection import Predictions, fit_logistic_regressions
from gcnpt_lib.data.dataset import Dataset, Examples, Kind
from gcnpt_lib.graph import Graph


def compute_degree_statistics(graph: Graph) -> Tensor:
    """Return [num_nodes, 5]: log(1 + degree), and its neighbours' min, max, mean and s.d."""
    log_degree = graph.degree.double().log1p()[:, None]
    node, neighbor = graph.edge_index
    aggregates = _aggregate_groups(log_degree[neighbor], node, graph.num_nodes)
    return torch.cat([log_degree, aggregates], dim=1)


def predict_candidates(dataset: Dataset, seed: int) -> Iterator[Predictions]:
    """Fit logistic regressions on the standardized degree statistics."""
    train = torch.cat([_compute_features(dataset.kind, examples) for examples in dataset.train])
    splits = [train, *(_compute_features(dataset.kind, s) for s in (dataset.val, dataset.test))]
    scaler = StandardScaler().fit(train.numpy())
    return fit_logistic_regressions(dataset, [scaler.transform(split.numpy()) for split in splits])


def _compute_features(kind: Kind, examples: Examples) -> Tensor:
    statistics = compute_degree_statistics(examples.graph)
    if kind == "link":
        return torch.cat([statistics[end] for end in examples.index], dim=1)
    if kind == "graph":
        log_size = examples.index.bincount().double().log()[:, None]
        aggregates = _aggregate_groups(statistics, examples.index, len(log_size))
        return torch.cat([log_size, aggregates], dim=1)
    return statistics[examples.index]


def _aggregate_groups(values: Tensor, group: Tensor, num_groups: int) -> Tensor:
    """Return the min, max, mean and s.d. of each column by group; 0 for an empty group."""

    def reduce(values: Tensor, method: str) -> Tensor:
        zeros, index = values.new_zeros(num_groups, values.shape[1]), group[:, None]
        return zeros.scatter_reduce(0, index.expand_as(values), values, method, include_self=False)

    mean = reduce(values, "mean")
    std = reduce((values - mean[group]).square(), "mean").sqrt()
    return torch.cat([reduce(values, "amin"), reduce(values, "amax"), mean, std], dim=1)
