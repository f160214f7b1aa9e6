"""The accuracy estimate: no held-out label reaches its own prediction, and chance stays chance."""

import math

import networkx as nx
import numpy as np
import pytest
import torch
from scipy.stats import binomtest

from gcnpt_lib import Graph
from gcnpt_lib.completion import FoldMasks, StackingModel, complete_labels, folds
from gcnpt_lib.completion.complete import predict_splits
from gcnpt_lib.preprocessing import preprocess_features

GRAPH = Graph.from_networkx(nx.planted_partition_graph(2, 60, 0.12, 0.01, seed=0))
MODEL = StackingModel.pretrained()


@pytest.mark.parametrize("has_features", [False, True])
@pytest.mark.parametrize("class_counts", [(10, 10, 10), (2, 3, 12), (1, 7, 40)])
def test_predict_splits_changed_held_out_labels_same_predictions(
    class_counts, has_features, monkeypatch
):
    classes = torch.arange(3).repeat_interleave(torch.tensor(class_counts))
    nodes = torch.randperm(120)[: len(classes)]
    features = torch.randn(120, 6).index_add(0, nodes, classes[:, None].float().expand(-1, 6))
    x = preprocess_features(features, 120) if has_features else None
    assigned = folds.assign_folds(classes)
    monkeypatch.setattr(folds, "compute_fold_order", lambda *_: torch.arange(len(classes)))
    monkeypatch.setattr(folds, "assign_folds", lambda _: assigned)

    @torch.no_grad()
    def predict(classes):
        return predict_splits(FoldMasks(GRAPH, nodes, classes, nested=True), MODEL, x)[0]

    before = predict(classes)
    for fold in (1, 2, 5):
        # This changes the class counts too.
        after = predict(torch.where(assigned == fold, (classes + 1) % 3, classes))
        assert torch.equal(after[fold], before[fold])
        assert not torch.allclose(after[3], before[3], atol=1e-3)


@pytest.mark.parametrize(
    ("num_labels", "num_classes", "num_features", "num_draws"),
    [(10, 2, 0, 100), (24, 3, 0, 50), (100, 2, 0, 50), (20, 2, 16, 40)],
)
def test_complete_labels_random_balanced_labels_estimates_chance(
    num_labels, num_classes, num_features, num_draws
):
    classes, results = torch.arange(num_labels) % num_classes, []
    for _ in range(num_draws):
        nodes = torch.randperm(120)[:num_labels]
        x = torch.randn(120, num_features) if num_features else None
        results.append(complete_labels(GRAPH, nodes, classes, num_classes, "cpu", MODEL, x))
    accuracies = np.array([result.accuracy for result in results])
    standard_error = accuracies.std(ddof=1) / math.sqrt(num_draws)
    assert abs(accuracies.mean() - 1 / num_classes) < 3 * standard_error
    assert np.mean([result.is_above_majority for result in results]) <= 0.08


@pytest.mark.parametrize(("step", "expected"), [(30, False), (10, True)])
def test_complete_labels_communities_is_above_majority_follows_binomial_test(step, expected):
    nodes = torch.arange(0, 120, step)
    result = complete_labels(GRAPH, nodes, nodes // 60, 2, "cpu")
    test = binomtest(round(result.accuracy * len(nodes)), len(nodes), 0.5, "greater")
    assert result.accuracy > result.majority_accuracy == 0.5
    assert result.is_above_majority is expected
    assert (test.pvalue < 0.01) == expected


def test_complete_labels_one_label_per_class_accuracy_is_nan():
    result = complete_labels(GRAPH, [0, 100], [0, 1], 2, "cpu")
    assert math.isnan(result.accuracy)
    assert result.is_above_majority is False


def test_complete_labels_singleton_class_counts_as_one_error():
    cliques = Graph.from_networkx(nx.caveman_graph(3, 10))
    nodes = torch.tensor([*range(8), *range(10, 18), 20])
    assert complete_labels(cliques, nodes, nodes // 10, 3, "cpu").accuracy == pytest.approx(16 / 17)


@pytest.mark.parametrize("has_features", [False, True])
def test_complete_labels_sampled_labels_estimate_matches_test_accuracy(has_features):
    classes = torch.arange(8000) % 2
    source, target = torch.randint(8000, (2, 20_000))
    target = torch.where(
        torch.rand(20_000) < 0.4, target - classes[target] + classes[source], target
    )
    graph = Graph.from_edge_index(torch.stack([source, target]), 8000)
    x = torch.randn(8000, 4) + classes[:, None] if has_features else None
    result = complete_labels(graph, torch.arange(5000), classes[:5000], 2, "cpu", features=x)
    accuracy = (result.probabilities.argmax(1) == classes)[5000:].float().mean().item()
    assert accuracy > (0.85 if has_features else 0.7)
    assert result.accuracy == pytest.approx(accuracy, abs=0.035)
