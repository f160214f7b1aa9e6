"""GraphMAE (Hou et al. 2022): mask the features of some nodes, then reconstruct them."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.task import NO_FEATURES, Encode, Outcome, PretextTask, get_features


def compute_scaled_cosine_error(predicted: Tensor, target: Tensor, gamma: float) -> Outcome:
    """Average (1 - cosine similarity) ** `gamma` over the rows of two matrices.

    A prediction is correct if it is more similar to its own target than to the previous row's.
    """
    target, norm = F.normalize(target), predicted.norm(dim=1).clamp(min=1e-12)
    cosine = (predicted * target).sum(1) / norm
    margin = cosine - (predicted.detach() * target.roll(1, 0)).sum(1) / norm
    return Outcome((1 - cosine).clamp(min=0).pow(gamma).mean(), (margin.sign().mean() + 1) / 2)


class GraphMAE(PretextTask):
    """Masks a fraction `mask_rate` of the nodes, and decodes them with a one-head GAT layer.

    A fraction `replace_rate` of those get a random node's features instead of the mask token.
    """

    def __init__(
        self,
        width: int,
        num_features: int,
        mask_rate: float = 0.5,
        replace_rate: float = 0.0,
        gamma: float = 3.0,
    ) -> None:
        super().__init__()
        if num_features < 1:
            raise ValueError(NO_FEATURES.format("GraphMAE"))
        self.mask_rate, self.replace_rate, self.gamma = mask_rate, replace_rate, gamma
        self.mask_token = nn.Parameter(torch.zeros(num_features))
        self.encoder_to_decoder = nn.Linear(width, width, bias=False)
        self.decoder = nn.Linear(width, num_features)
        self.attention = nn.Parameter(torch.randn(2, num_features) * (2 / num_features) ** 0.5)
        nn.init.xavier_uniform_(self.decoder.weight)
        nn.init.zeros_(self.decoder.bias)

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        graph, x = batch.graph, get_features(self, batch.graph)
        num_masked = max(1, round(self.mask_rate * graph.num_nodes))
        masked = torch.randperm(graph.num_nodes, device=graph.device)[:num_masked]
        corrupted = x.index_put((masked,), self.mask_token)
        replaced = masked[: round(self.replace_rate * num_masked)]
        corrupted[replaced] = x[torch.randint_like(replaced, graph.num_nodes)]
        h = encode(graph.with_features(corrupted))
        code = self.encoder_to_decoder(h).index_fill(0, masked, 0)  # re-masking
        return compute_scaled_cosine_error(self.decode(graph, code, masked), x[masked], self.gamma)

    def decode(self, graph: Graph, code: Tensor, index: Tensor) -> Tensor:
        """[len(index), num_features]: the rows `index` of a GAT layer's output on `code`."""
        # With one head, the weight matrix commutes with the average over the neighbors. Applying
        # it last, to the rows `index` only, avoids a [num_nodes, num_features] tensor.
        pattern = graph.propagation.select_rows(index)  # the entries of A + I in those rows
        source, row = pattern.columns, pattern.rows
        source_score, target_score = self.attention @ self.decoder.weight @ code.T
        logits = source_score.index_select(0, source) + target_score.index_select(0, index[row])
        logits, zeros = F.leaky_relu(logits, 0.2), code.new_zeros(len(index))
        maxima = zeros.scatter_reduce(0, row, logits.detach(), "amax", include_self=False)
        weights = (logits - maxima[row]).exp()  # the numerators of a softmax over each row
        messages = F.embedding_bag(
            source, code, pattern.row_start[:-1], mode="sum", per_sample_weights=weights
        )
        return self.decoder(messages / zeros.index_add(0, row, weights)[:, None])

    def trivial_accuracy(self, batch: PretextBatch) -> Tensor:
        """Predict the same row for every node."""
        return torch.tensor(0.5)
