"""GraphMAE (Hou et al. 2022)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_course.studies.self_supervised.encoder import (
    FeatureEncoder,
    aggregate_with_attention,
)
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.dropout import dropout
from gcnpt_lib.utils.sparse import SparseMatrix


def compute_scaled_cosine_error(predicted: Tensor, target: Tensor, gamma: float) -> Tensor:
    """Return the mean of (1 - cosine similarity) ** `gamma` over the rows of two matrices."""
    cosine = (predicted * F.normalize(target)).sum(dim=1) / predicted.norm(dim=1).clamp(min=1e-12)
    return (1 - cosine).clamp(min=0).pow(gamma).mean()


class GraphMAE(nn.Module):
    """Reconstructs the features of masked nodes with a one-head GAT decoder.

    Args:
        encoder: The encoder to train. The decoder uses its dropout rates.
        mask_rate: The fraction of nodes that are masked.
        replace_rate: The fraction of masked nodes that get the features of a random node
            instead of the mask token.
        gamma: The exponent of the scaled cosine error.
    """

    def __init__(
        self,
        encoder: FeatureEncoder,
        mask_rate: float = 0.5,
        replace_rate: float = 0.0,
        gamma: float = 3.0,
    ) -> None:
        super().__init__()
        num_features, width = encoder.input_weight.shape
        self.encoder = encoder
        self.mask_rate, self.replace_rate, self.gamma = mask_rate, replace_rate, gamma
        self.mask_token = nn.Parameter(torch.zeros(num_features))
        self.encoder_to_decoder = nn.Linear(width, width, bias=False)
        self.decoder = nn.Linear(width, num_features)
        self.attention = nn.Parameter(torch.randn(2, num_features) * (2 / num_features) ** 0.5)
        nn.init.xavier_uniform_(self.decoder.weight)
        nn.init.zeros_(self.decoder.bias)

    def forward(self, graph: Graph, features: SparseMatrix) -> Tensor:
        """Return the loss of one random mask."""
        num_masked = round(self.mask_rate * graph.num_nodes)
        masked = torch.randperm(graph.num_nodes, device=graph.device)[:num_masked]
        predicted = self.reconstruct_features(graph, features, masked, index=masked)
        target = features.select_rows(masked).to_dense()
        return compute_scaled_cosine_error(predicted, target, self.gamma)

    def reconstruct_features(
        self, graph: Graph, features: SparseMatrix, masked: Tensor, index: Tensor
    ) -> Tensor:
        """Predict the features of the nodes `index`, with those of the nodes `masked` hidden.

        Args:
            graph: The graph.
            features: [num_nodes, num_features].
            masked: Distinct nodes in random order. The first `replace_rate` of them get the
                features of a random node, and the others the mask token.
            index: The nodes to predict.

        Returns:
            [len(index), num_features].
        """
        projected = self.encoder.project_features(features)
        corrupted = projected.index_put((masked,), self.mask_token @ self.encoder.input_weight)
        if num_replaced := round(self.replace_rate * len(masked)):
            replaced = masked[:num_replaced]
            corrupted[replaced] = projected[torch.randint_like(replaced, graph.num_nodes)]
        h = self.encoder.encode_projected(graph, corrupted)

        settings = self.encoder.settings
        is_visible = torch.ones_like(graph.degree, dtype=torch.bool).index_fill(0, masked, False)
        visible = torch.nonzero_static(is_visible, size=graph.num_nodes - len(masked))[:, 0]
        code = self.encoder_to_decoder(h.index_select(0, visible))
        code = dropout(code, settings.dropout * self.training)
        code = torch.zeros_like(h).index_copy(0, visible, code)  # re-masking
        # With one head, the decoder's weight matrix commutes with its average. Applying the matrix
        # last, to the rows `index` only, avoids a [num_nodes, num_features] tensor.
        scores = (self.attention @ self.decoder.weight @ code.T)[:, None]
        rate = settings.attention_dropout * self.training
        messages = aggregate_with_attention(graph, code[:, None], scores, rate)
        return self.decoder(messages.index_select(0, index))
