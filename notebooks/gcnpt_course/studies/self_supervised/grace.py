"""GRACE (Zhu et al. 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_course.studies.self_supervised.encoder import FeatureEncoder
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.sparse import SparseMatrix


def compute_info_nce(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Return the InfoNCE loss of two views, averaged over the rows of both.

    Args:
        first: [num_nodes, width]. Row `i` and row `i` of `second` are a positive pair.
        second: [num_nodes, width]. All other rows of both views are negative samples.
        temperature: The divisor of the cosine similarities.
    """
    z = F.normalize(torch.cat([first, second]))
    logits = F.linear(z / temperature, z)  # [2 * num_nodes, 2 * num_nodes]
    logits.diagonal().fill_(-torch.inf)  # a row is not its own negative sample
    return F.cross_entropy(logits, torch.arange(len(z), device=z.device).roll(len(first)))


class GRACE(nn.Module):
    """Matches each node across two views of the graph, each with edges and features dropped.

    Args:
        encoder: The encoder to train.
        edge_rates: The fraction of edges that each view drops.
        feature_rates: The probability that each view zeroes a feature column.
        temperature: The temperature of the InfoNCE loss.
        batch_size: The number of nodes sampled for the loss, whose cost is quadratic in it.
    """

    def __init__(
        self,
        encoder: FeatureEncoder,
        edge_rates: tuple[float, float] = (0.3, 0.3),
        feature_rates: tuple[float, float] = (0.3, 0.3),
        temperature: float = 0.5,
        batch_size: int = 512,
    ) -> None:
        super().__init__()
        self.encoder, width = encoder, encoder.settings.width
        self.projection_head = nn.Sequential(
            nn.Linear(width, width), nn.ELU(), nn.Linear(width, width)
        )
        self.view_rates = list(zip(edge_rates, feature_rates, strict=True))
        self.temperature, self.batch_size = temperature, batch_size

    def forward(self, graph: Graph, features: SparseMatrix) -> Tensor:
        """Return the loss of one random pair of views."""
        views = [self._encode_view(graph, features, *rates) for rates in self.view_rates]
        index = torch.randperm(graph.num_nodes, device=graph.device)[: self.batch_size]
        first, second = (self.projection_head(h.index_select(0, index)) for h in views)
        return compute_info_nce(first, second, self.temperature)

    def _encode_view(
        self, graph: Graph, features: SparseMatrix, edge_rate: float, feature_rate: float
    ) -> Tensor:
        num_kept = round((1 - edge_rate) * graph.num_edges)
        view = graph.keep_edges(torch.randperm(graph.num_edges, device=graph.device)[:num_kept])
        column_mask = torch.rand(features.num_columns, device=graph.device) >= feature_rate
        projected = self.encoder.project_features(features, column_mask)
        return self.encoder.encode_projected(view, projected)
