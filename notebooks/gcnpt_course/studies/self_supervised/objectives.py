"""The paper's pretext tasks and the supervised loss, as objectives of a `FeatureEncoder`."""

from collections.abc import Sequence
from functools import cache

import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_course.studies.self_supervised.encoder import FeatureEncoder
from gcnpt_lib.data.dataset import Examples
from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext import TASKS, PretextBatch
from gcnpt_lib.utils.sparse import SparseMatrix


class PretextObjective(nn.Module):
    """The summed losses of the pretext tasks `task_names`, on the graph of `targets`."""

    def __init__(
        self, encoder: FeatureEncoder, task_names: Sequence[str], targets: PretextBatch
    ) -> None:
        super().__init__()
        self.encoder, self.targets = encoder, targets
        self.tasks = nn.ModuleList(TASKS[name](encoder.settings.width) for name in task_names)

    def forward(self, graph: Graph, features: SparseMatrix) -> Tensor:
        projected = self.encoder.project_features(features)

        @cache  # two of the tasks encode the same graph
        def encode(view: Graph) -> Tensor:
            h = self.encoder.encode_projected(view, projected)
            return F.layer_norm(h, h.shape[1:])  # the scale that the tasks' decoders expect

        return sum(task(encode, self.targets).loss for task in self.tasks)  # type: ignore[return-value]


class SupervisedGCN(nn.Module):
    """The encoder and one more GCN layer, trained by cross-entropy on the labels of `train`."""

    def __init__(self, encoder: FeatureEncoder, train: Examples, num_classes: int) -> None:
        super().__init__()
        self.encoder = encoder
        self.dropout = nn.Dropout(encoder.settings.dropout)
        self.output = nn.Linear(encoder.settings.width, num_classes, bias=False)
        nn.init.xavier_uniform_(self.output.weight)
        self.index, self.labels = nn.Buffer(train.index), nn.Buffer(train.labels)

    def compute_logits(self, graph: Graph, features: SparseMatrix) -> Tensor:
        """Return [num_nodes, num_classes] logits."""
        return graph.propagate(self.output(self.dropout(self.encoder(graph, features))))

    def forward(self, graph: Graph, features: SparseMatrix) -> Tensor:
        return F.cross_entropy(self.compute_logits(graph, features)[self.index], self.labels)
