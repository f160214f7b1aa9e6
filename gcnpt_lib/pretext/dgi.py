"""Deep Graph Infomax (Veličković et al. 2019): tell real nodes from those of a corrupted graph."""

import torch
from torch import nn

from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.task import Encode, Outcome, PretextTask, compute_binary_loss, get_features
from gcnpt_lib.utils.sparse import SparseMatrix


class DGI(PretextTask):
    """Permutes the rows of `x`, and scores each embedding against the summary of its graph."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.discriminator = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, width)))

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        graph, x = batch.graph, get_features(self, batch.graph)
        permutation = torch.randperm(graph.num_nodes, device=graph.device)
        real, corrupted = encode(graph), encode(graph.with_features(x[permutation]))
        first_nodes, graph_index = batch.first_node.unique(return_inverse=True)
        membership = SparseMatrix.from_index(graph_index, len(first_nodes))  # [num_nodes, graphs]
        summary = (membership.transpose() @ real / batch.graph_size[first_nodes, None]).sigmoid()
        query = membership @ (summary @ self.discriminator.T)  # [num_nodes, width]
        logits = torch.stack([(real * query).sum(1), (corrupted * query).sum(1)], dim=1)
        is_real = torch.tensor([True, False], device=graph.device).expand_as(logits)
        loss, accuracy = compute_binary_loss(logits, is_real, torch.ones_like(is_real))
        return Outcome(2 * loss, accuracy)  # the sum of the two means, as in PyG

    def trivial_accuracy(self, batch: PretextBatch) -> torch.Tensor:
        """Guess."""
        return torch.tensor(0.5)
