"""The interface of a pretext task. To add a task, write one subclass."""

from collections.abc import Callable
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext.corpus import PretextBatch

Encode = Callable[[Graph], Tensor]  # a graph -> the encoder's last layer, [num_nodes, width]
NO_FEATURES = (
    "{} needs node features: use Graph.read(data, features=...), or features='x' for a PyG Data, "
    "with a PyG model or an encoder with num_features > 0"
)


class Outcome(NamedTuple):
    """A task's scalar loss on one batch, and its accuracy from 0 to 1."""

    loss: Tensor
    accuracy: Tensor


class PretextTask(nn.Module):
    """A decoder with its loss. It is built as `Task(width)` and discarded after pre-training.

    A constructor that also requires `num_features` gets the number of columns of `graph.x`.
    """

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        """Compute the loss on `batch`. `encode(graph)` gives [num_nodes, width] embeddings."""
        raise NotImplementedError

    def trivial_accuracy(self, batch: PretextBatch) -> Tensor:
        """Return the accuracy on `batch` of a baseline with no encoder, or NaN if there is none."""
        return torch.tensor(torch.nan)


def compute_binary_loss(logits: Tensor, targets: Tensor, valid_mask: Tensor) -> Outcome:
    """Average binary cross-entropy and accuracy over the entries where `valid_mask` is true.

    All three arguments have one shape, and `targets` is Boolean. Weighting by zero keeps that
    shape fixed; selecting the valid entries would synchronize a GPU with the host.
    """
    weight = valid_mask / valid_mask.sum().clamp(min=1)
    losses = F.binary_cross_entropy_with_logits(logits, targets.to(logits.dtype), reduction="none")
    correct = ((logits > 0) == targets).float().masked_fill(logits == 0, 0.5)  # a tie counts half
    return Outcome((weight * losses).sum(), (weight * correct).sum())


def get_features(task: PretextTask, graph: Graph) -> Tensor:
    """Return `graph.x`, or raise a ValueError that names `task` if there is none."""
    if graph.x is None:
        raise ValueError(NO_FEATURES.format(type(task).__name__))
    return graph.x
