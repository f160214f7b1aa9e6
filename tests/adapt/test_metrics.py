"""Losses and scores against scikit-learn."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, log_loss, roc_auc_score, root_mean_squared_error

from gcnpt_lib.adapt import metrics, scoring


def compute_f1(labels, predicted):
    """Micro-F1 over many labels is the F1 of all the yes-or-no answers in one list."""
    return 100 * f1_score(labels.flatten().bool(), predicted.flatten(), zero_division=0)


def create_multilabel_example(seed, rows=40, density=0.3):
    torch.manual_seed(seed)
    labels = (torch.rand(rows, 4) < density).float()
    return (torch.randn(rows, 4) + 1.5 * labels - 1.5).sigmoid(), labels


@pytest.mark.parametrize("kind", ["node", "link", "graph"])
def test_single_label_metrics_match_sklearn(kind, assert_same_function):
    logits, labels = torch.randn(200, 5, requires_grad=True), torch.randint(5, (200,))
    loss, probability = (
        metrics.compute_loss(kind, logits, labels),
        metrics.compute_probabilities(kind, logits),
    )
    assert_same_function(loss, -probability[range(200), labels].log().mean(), [logits])
    probability = probability.detach()
    assert loss.item() == pytest.approx(log_loss(labels, probability.numpy()), rel=1e-5)
    expected = pytest.approx(100 * f1_score(labels, probability.argmax(1), average="micro"))
    assert metrics.compute_validation_score(kind, probability, labels).item() == expected
    scores = scoring.compute_test_scores(kind, probability, labels, 0.5, False)
    assert scores["test"] == expected


def test_multilabel_metrics_match_sklearn():
    probability, labels = create_multilabel_example(0)
    logits = probability.logit()
    torch.testing.assert_close(metrics.compute_probabilities("multilabel", logits), probability)
    expected = log_loss(labels.flatten(), probability.flatten())
    assert metrics.compute_loss("multilabel", logits, labels).item() == pytest.approx(
        expected, 1e-5
    )
    expected = 100 * f1_score(labels, probability > 0.5, average="micro")
    assert metrics.compute_micro_f1(probability > 0.5, labels).item() == pytest.approx(expected)


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from([0.3, 0, 1]), st.booleans())
def test_find_best_threshold_matches_exhaustive_search(seed, rows, density, on_bin_edges):
    probability, labels = create_multilabel_example(seed, rows, density)
    if on_bin_edges:  # 0.00, 0.05, ..., 1.00
        probability = (20 * probability).round() / 20
    threshold, score = map(float, metrics.find_best_threshold(probability, labels))
    probability = probability.double()
    scores = [
        metrics.compute_micro_f1(probability >= step / 100, labels).item() for step in range(100)
    ]
    assert score == pytest.approx(max(scores))
    assert score == pytest.approx(compute_f1(labels, probability >= threshold))


def test_compute_test_scores_multilabel_uses_given_threshold():
    probability, labels = create_multilabel_example(0)
    val_probability, val_labels = torch.tensor([[0.795, 0.805]]), torch.tensor([[0.0, 1.0]])
    scores = scoring.compute_test_scores("multilabel", probability, labels, 0.8, False)
    assert scores == pytest.approx(
        {
            "threshold": 0.8,
            "test_auc": 100 * roc_auc_score(labels, probability),
            "test": compute_f1(labels, probability >= 0.8),
            "test_at_half": compute_f1(labels, probability >= 0.5),
        }
    )
    assert metrics.find_best_threshold(val_probability, val_labels)[0] == pytest.approx(0.8)
    assert metrics.compute_validation_score("multilabel", val_probability, val_labels) == 100


def test_compute_test_scores_ratings_add_like_and_rmse():
    probability, stars = torch.randn(300, 5).softmax(1), torch.randint(1, 6, (300,))
    scores = scoring.compute_test_scores("link", probability, stars - 1, 0.5, True)
    likes = probability[:, 3] + probability[:, 4] > 0.5
    assert scores["test_like"] == pytest.approx(100 * f1_score(stars >= 4, likes, average="micro"))
    expected_stars = probability.numpy() @ np.arange(1, 6)
    assert scores["test_rmse"] == pytest.approx(
        root_mean_squared_error(stars, expected_stars), 1e-5
    )


@pytest.mark.parametrize("num_classes", [2, 5])
def test_compute_test_scores_link_task_reports_auc_and_no_rating_metric(num_classes):
    labels = torch.randint(num_classes, (300,))
    logits = torch.randint(3, (300, num_classes)) + torch.eye(num_classes)[labels]  # many ties
    probability = logits.softmax(1)
    scores = scoring.compute_test_scores("link", probability, labels, 0.5, False)
    areas = [roc_auc_score(labels == c, probability[:, c]) for c in range(num_classes)]
    assert scores.keys() == {"test", "test_auc"}
    assert scores["test_auc"] == pytest.approx(100 * np.mean(areas))
