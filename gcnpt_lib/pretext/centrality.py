"""Task 2, centrality ranking: predict which of two nodes is more central (Eq. 2)."""

import torch
from torch import Tensor, nn

from gcnpt_lib.pretext.corpus import CENTRALITIES, PretextBatch
from gcnpt_lib.pretext.task import Encode, Outcome, PretextTask, compute_binary_loss
from gcnpt_lib.utils.sparse import gather_rows


def compute_ranking_loss(scores: Tensor, ranks: Tensor, u: Tensor, v: Tensor) -> Outcome:
    """Compute the pairwise ranking loss. Tied pairs have no order, so they are masked out.

    Args:
        scores: [num_nodes, k] predictions.
        ranks: [num_nodes, k] targets, of which only the order matters.
        u: [num_pairs] the first node of each pair.
        v: [num_pairs] the second node.
    """
    first, second = gather_rows(scores, torch.stack([u, v]))
    true_margin = ranks.index_select(0, u) - ranks.index_select(0, v)
    # The sigmoid of the margin is the probability that u ranks above v.
    return compute_binary_loss(first - second, true_margin > 0, valid_mask=true_margin != 0)


class CentralityRanking(PretextTask):
    """One small decoder for each centrality. Each node is compared with `pairs_per_node` others."""

    def __init__(self, width: int, pairs_per_node: int = 2) -> None:
        super().__init__()
        self.pairs_per_node = pairs_per_node
        self.decoders = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 1, bias=False))
            for _ in CENTRALITIES
        )

    def compute_scores(self, h: Tensor) -> Tensor:
        """[num_nodes, width] -> [num_nodes, 3]: one score from each decoder."""
        return torch.cat([decoder(h) for decoder in self.decoders], dim=1)

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        return self._rank_pairs(self.compute_scores(encode(batch.graph)), batch)

    def trivial_accuracy(self, batch: PretextBatch) -> Tensor:
        """Rank by degree."""
        return self._rank_pairs(batch.graph.degree[:, None].float().expand(-1, 3), batch).accuracy

    def _rank_pairs(self, scores: Tensor, batch: PretextBatch) -> Outcome:
        u = torch.arange(len(scores), device=scores.device).repeat(self.pairs_per_node)
        return compute_ranking_loss(scores, batch.centrality, u, batch.sample_same_graph_nodes(u))
