"""The best predictor that ignores its input."""

from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_course.studies.baselines.selection import Predictions, get_training_labels
from gcnpt_lib.data.dataset import Dataset


def compute_class_frequencies(dataset: Dataset) -> Tensor:
    """Return the [num_classes] fractions of the training examples that have each label."""
    labels = get_training_labels(dataset)
    if dataset.kind != "multilabel":
        labels = F.one_hot(labels, dataset.num_classes)
    return labels.double().mean(0)


def predict_candidates(dataset: Dataset, seed: int) -> Iterator[Predictions]:
    """Predict the same probabilities for every example."""
    if dataset.kind in ("node", "graph"):
        # A balanced training set does not reveal the majority class, so validation selects it.
        probabilities = torch.eye(dataset.num_classes)
    else:
        # Scoring turns the frequencies into the labels above the best threshold, or into the
        # modal rating, the majority of like and dislike, and the mean rating.
        probabilities = compute_class_frequencies(dataset)[None]
    for row in probabilities:
        yield row.expand(len(dataset.val.labels), -1), row.expand(len(dataset.test.labels), -1)
