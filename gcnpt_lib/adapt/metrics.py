"""Losses and metrics. Scores are percentages, and stay on the device. NaN labels are skipped."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_lib.data.dataset import Objective

NUM_THRESHOLDS = 100  # a multi-label threshold is chosen among 0.00, 0.01, ..., 0.99


def compute_loss(objective: Objective, logits: Tensor, labels: Tensor) -> Tensor:
    """Compute the mean cross-entropy, or squared error, of [num_examples, num_classes] `logits`."""
    if objective == "regression":
        return compute_squared_errors(logits, labels).sum() / _count_known(labels)
    if objective == "multilabel":
        is_known, targets = (~labels.isnan()).to(logits.dtype), labels.nan_to_num()
        total = F.binary_cross_entropy_with_logits(logits, targets, is_known, reduction="sum")
        return total / _count_known(labels)
    # With the classes first, the softmax is vectorized over the many examples.
    return -logits.T.log_softmax(0).gather(0, labels[None]).mean()


def compute_probabilities(objective: Objective, logits: Tensor) -> Tensor:
    """Convert `logits` to probabilities. A regression's outputs stay as they are."""
    if objective == "regression":
        return logits
    return logits.sigmoid() if objective == "multilabel" else logits.softmax(1)


def expand_labels(predictions: Tensor, labels: Tensor) -> Tensor:
    """Give `labels` the shape of `predictions`: classes become one-hot rows."""
    if labels.dim() == 2:
        return labels
    return (labels[:, None] == torch.arange(predictions.shape[1], device=labels.device)).float()


def compute_squared_errors(predictions: Tensor, labels: Tensor) -> Tensor:
    """[num_examples, num_classes], with 0 for a gap. For probabilities this is the Brier score."""
    labels = expand_labels(predictions, labels)
    return (predictions - labels.nan_to_num()).square() * ~labels.isnan()


def compute_r2(predictions: Tensor, labels: Tensor) -> Tensor:
    """Compute the percentage of each target's variance that is explained, and average it."""
    variance = compute_squared_errors(labels.nanmean(0).nan_to_num(), labels).sum(0).double()
    r2 = 1 - compute_squared_errors(predictions, labels).sum(0) / variance
    return 100 * r2.where(variance > 0, torch.nan).nanmean().nan_to_num()


def compute_accuracy(predictions: Tensor, labels: Tensor) -> Tensor:
    """With one label for each example, accuracy equals micro-F1."""
    return 100 * (predictions == labels).double().mean()


def compute_micro_f1(predictions: Tensor, labels: Tensor) -> Tensor:
    """Compute micro-F1 of binary `predictions` and `labels`, both [num_examples, num_classes]."""
    predictions, labels = predictions.bool() & ~labels.isnan(), labels == 1
    true_positives = (predictions & labels).sum().double()
    return 200 * true_positives / (predictions.sum() + labels.sum()).clamp(min=1)


def find_best_threshold(probabilities: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Return the threshold with the highest micro-F1, and that score, from one histogram."""
    bins = (probabilities.flatten().double() * NUM_THRESHOLDS).long().clamp(0, NUM_THRESHOLDS - 1)
    counts = bins.new_zeros(2 * NUM_THRESHOLDS).scatter_add(
        0, bins + NUM_THRESHOLDS * (labels.flatten() == 1), (~labels.flatten().isnan()).long()
    )
    false_positives, true_positives = counts.view(2, -1).flip(1).cumsum(1).flip(1)  # by threshold
    total = false_positives + true_positives + true_positives[0]
    score, best = (200 * true_positives.double() / total.clamp(min=1)).max(0)
    return best.double() / NUM_THRESHOLDS, score


def compute_validation_score(objective: Objective, predictions: Tensor, labels: Tensor) -> Tensor:
    """Compute micro-F1, for a multi-label task at the best threshold, or a regression's R²."""
    if objective == "regression":
        return compute_r2(predictions, labels)
    if objective == "multilabel":
        return find_best_threshold(predictions, labels)[1]
    return compute_accuracy(predictions.argmax(1), labels)


def compute_validation_scores(objective: Objective, logits: Tensor, labels: Tensor) -> Tensor:
    """[2]: the validation score, and the mean squared error, which is less noisy."""
    predictions = compute_probabilities(objective, logits)
    error = compute_squared_errors(predictions, labels).sum().double() / _count_known(labels)
    return torch.stack([compute_validation_score(objective, predictions, labels).double(), error])


def _count_known(labels: Tensor) -> Tensor:
    return (~labels.isnan()).sum().clamp(min=1)
