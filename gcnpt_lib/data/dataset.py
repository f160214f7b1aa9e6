"""A downstream task: labelled nodes, links or graphs, in three splits."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from gcnpt_lib.graph import Graph

Kind = Literal["node", "multilabel", "link", "graph"]
Objective = Kind | Literal["regression"]  # selects the loss and the metrics


@dataclass(frozen=True, eq=False)
class Examples:
    """The n labelled examples in one graph. `index` and `labels` depend on the kind of task:

    | kind       | index                                               | labels                  |
    |------------|-----------------------------------------------------|-------------------------|
    | node       | [n] node indices                                    | [n] classes             |
    | multilabel | [n] node indices                                    | [n, classes] 0.0 or 1.0 |
    | link       | [2, n] the node indices of both endpoints           | [n] classes             |
    | graph      | [num_nodes] which of the n batched graphs holds it  | [n] classes             |

    In any kind, `labels` may instead be [n, k] floats, with NaN for a gap: several labels of 0 or
    1, or the targets of a regression.
    """

    graph: Graph
    index: Tensor
    labels: Tensor


@dataclass(frozen=True, eq=False)
class Dataset:
    """A downstream task. Each training step uses one element of `train`, in turn.

    In a transductive task the splits share one `Graph` object, unless they hide different edges.
    """

    name: str
    kind: Kind
    num_classes: int
    train: tuple[Examples, ...]
    val: Examples
    test: Examples
    class_names: tuple[Hashable, ...] = ()  # the user's label for each class index, if any
    is_rating: bool = False  # whether classes 0 to 4 are ratings of one to five stars
    is_regression: bool = False  # if so, `num_classes` and `class_names` describe the targets

    @property
    def objective(self) -> Objective:
        if self.is_regression:
            return "regression"
        return "multilabel" if self.val.labels.dim() == 2 else self.kind

    @property
    def train_graphs(self) -> list[Graph]:
        """The distinct graphs of the training split."""
        return list(dict.fromkeys(examples.graph for examples in self.train))
