"""The baselines' classifier, and model selection on validation data."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from torch import Tensor

from gcnpt_lib.adapt.metrics import compute_validation_score, find_best_threshold
from gcnpt_lib.adapt.scoring import compute_test_scores
from gcnpt_lib.data.dataset import Dataset

# A fitted model's [num_examples, num_classes] probabilities on the validation and test splits.
Predictions = tuple[Tensor, Tensor]
INVERSE_PENALTIES = (0.1, 1.0, 10.0)  # C, the weight of the loss relative to the L2 penalty
PROBE_INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)  # for rows of unit length


def score_best(dataset: Dataset, candidates: Iterable[Predictions]) -> dict[str, float]:
    """Score the candidate that validates best. Test labels are used for that one only."""
    score = partial(compute_validation_score, dataset.kind, labels=dataset.val.labels)
    val, test = max(candidates, key=lambda predictions: float(score(predictions[0])))
    threshold = 0.5
    if dataset.kind == "multilabel":
        threshold = float(find_best_threshold(val, dataset.val.labels)[0])
    labels = dataset.test.labels
    scores = compute_test_scores(dataset.kind, test, labels, threshold, dataset.is_rating)
    return {"val": float(score(val)), **scores}


def get_training_labels(dataset: Dataset) -> Tensor:
    """Return the labels of all training examples, concatenated."""
    return torch.cat([examples.labels for examples in dataset.train])


def get_training_index(dataset: Dataset) -> Tensor:
    """Return the training nodes or links of a task that has a single graph."""
    return torch.cat([examples.index for examples in dataset.train], dim=-1)


def fit_logistic_regressions(
    dataset: Dataset, features: Sequence[Any], grid: Iterable[float] = INVERSE_PENALTIES
) -> Iterator[Predictions]:
    """Fit with each C in `grid`. `features` holds the training, validation and test matrices."""
    train, val, test = features
    for inverse_penalty in grid:
        predict = _fit_classifier(dataset, train, inverse_penalty)
        yield predict(val), predict(test)


def fit_linear_probes(embeddings: Tensor, dataset: Dataset) -> Iterator[Predictions]:
    """Fit logistic regressions on the [num_nodes, width] `embeddings`, scaled to unit length."""
    rows = F.normalize(select_rows(dataset, embeddings.detach().cpu()).double())
    features = split_rows(dataset, project_on_training_span(dataset, rows))
    return fit_logistic_regressions(dataset, features, PROBE_INVERSE_PENALTIES)


def evaluate_linear_probe(embeddings: Tensor, dataset: Dataset) -> dict[str, float]:
    """Fit a logistic regression to the length-normalized embeddings of the training nodes.

    Args:
        embeddings: [num_nodes, width].
        dataset: A node classification task. Its validation nodes choose the L2 penalty.

    Returns:
        The accuracies "val" and "test", in percent.
    """
    return score_best(dataset, fit_linear_probes(embeddings, dataset))


def select_rows(dataset: Dataset, z: Tensor, test_z: Tensor | None = None) -> Tensor:
    """Stack the training, validation and test rows of the [num_nodes, width] matrix `z`.

    The test rows come from `test_z`, if it is given.
    """
    [train], test_z = dataset.train, z if test_z is None else test_z
    return torch.cat([z[train.index], z[dataset.val.index], test_z[dataset.test.index]])


def split_rows(dataset: Dataset, rows: Tensor) -> list[np.ndarray]:
    """Split `rows`, from `select_rows`, into the training, validation and test matrices."""
    sizes = [len(split.index) for split in (*dataset.train, dataset.val, dataset.test)]
    return [part.numpy() for part in rows.split(sizes)]


def project_on_training_span(dataset: Dataset, rows: Tensor) -> Tensor:
    """Reduce `rows`, from `select_rows`, to one column for each training node of `dataset`.

    The weights of an L2-penalized linear model lie in the span of its training rows, so the
    projection speeds up the fit and leaves its predictions unchanged.
    """
    return rows @ torch.linalg.qr(rows[: len(dataset.train[0].index)].T).Q


def _fit_classifier(
    dataset: Dataset, features: Any, inverse_penalty: float
) -> Callable[[Any], Tensor]:
    # Weighting every class by C equals passing C, which scikit-learn 1.10 deprecates for a
    # parameter that earlier versions lack.
    weights = dict.fromkeys(range(max(dataset.num_classes, 2)), inverse_penalty)
    if dataset.kind == "multilabel":  # many small problems, which Newton's method solves fastest
        binary_model = LogisticRegression(class_weight=weights, solver="newton-cholesky")
        model = OneVsRestClassifier(binary_model)
    else:
        model = LogisticRegression(class_weight=weights, max_iter=20_000)
    model.fit(features, get_training_labels(dataset).numpy())

    def predict(features: Any) -> Tensor:
        probability = torch.zeros(features.shape[0], dataset.num_classes, dtype=torch.float64)
        # A class with no training example has no column of its own.
        probability[:, model.classes_] = torch.from_numpy(model.predict_proba(features)).double()
        return probability

    return predict
