"""One training loop for every objective, and the linear probe that scores its result."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_course.studies.baselines.selection import (
    Predictions,
    fit_logistic_regressions,
    score_best,
)
from gcnpt_course.studies.self_supervised.encoder import FeatureEncoderSettings
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.sparse import SparseMatrix

INVERSE_PENALTIES = (0.1, 1.0, 10.0, 100.0, 1000.0)  # scikit-learn's C


@dataclass(frozen=True)
class RunSettings:
    """The hyperparameters of one method on one data set.

    Attributes:
        encoder: The encoder's architecture. SGC reads only `depth`, its number of hops.
        steps: The number of full-batch Adam steps.
        learning_rate: Adam's initial learning rate.
        weight_decay: Adam's L2 penalty.
        cosine_decay: Whether the learning rate falls to 0 along a cosine.
        feature_norm: Each row of the features is scaled to a norm of 1: the L1 or the L2 norm.
        options: Keyword arguments of the objective's class.
    """

    encoder: FeatureEncoderSettings = field(default_factory=FeatureEncoderSettings)
    steps: int = 0
    learning_rate: float = 1e-3
    weight_decay: float = 0.0
    cosine_decay: bool = False
    feature_norm: int = 2
    options: dict[str, Any] = field(default_factory=dict)


def run_training_steps(
    objective: nn.Module, graph: Graph, features: SparseMatrix, settings: RunSettings
) -> Iterator[int]:
    """Minimize `objective(graph, features)`, yielding the number of steps done after each."""
    optimizer = torch.optim.Adam(
        objective.parameters(),
        settings.learning_rate,
        weight_decay=settings.weight_decay,
        fused=True,
    )
    for step in range(settings.steps):
        if settings.cosine_decay:
            factor = (1 + math.cos(math.pi * step / settings.steps)) / 2
            optimizer.param_groups[0]["lr"] = factor * settings.learning_rate
        optimizer.zero_grad()
        objective.train()(graph, features).backward()
        optimizer.step()
        yield step + 1


def fit_linear_probes(embeddings: Tensor, dataset: Dataset) -> Iterator[Predictions]:
    """Yield the predictions of a logistic regression for each of `INVERSE_PENALTIES`."""
    splits = (*dataset.train, dataset.val, dataset.test)
    rows = [F.normalize(embeddings.detach()[split.index].cpu().double()) for split in splits]
    # The penalized weights lie in the span of the training rows, so the fit in a basis of that
    # span is the same, with a column for each training node instead of `width` columns.
    basis = torch.linalg.qr(rows[0].T).Q
    inputs = [(z @ basis).numpy() for z in rows]
    return fit_logistic_regressions(dataset, inputs, INVERSE_PENALTIES)


def evaluate_linear_probe(embeddings: Tensor, dataset: Dataset) -> dict[str, float]:
    """Fit a logistic regression to the length-normalized embeddings of the training nodes.

    Args:
        embeddings: [num_nodes, width].
        dataset: A node classification task. Its validation nodes choose the L2 penalty.

    Returns:
        The accuracies "val" and "test", in percent.
    """
    return score_best(dataset, fit_linear_probes(embeddings, dataset))
