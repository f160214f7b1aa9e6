"""GRACE (Zhu et al. 2020): match each node across two randomly augmented views of its graph."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.task import Encode, Outcome, PretextTask, get_features


def compute_info_nce(first: Tensor, second: Tensor, temperature: float) -> Outcome:
    """Compute InfoNCE on two [num_nodes, width] views. Only rows of equal index are positives."""
    z = F.normalize(torch.cat([first, second]))
    logits = F.linear(z / temperature, z)  # [2 * num_nodes, 2 * num_nodes]
    logits.diagonal().fill_(-torch.inf)  # a row is not its own negative sample
    positive = torch.arange(len(z), device=z.device).roll(len(first))
    accuracy = (logits.max(1).indices == positive).float().mean()
    return Outcome(F.cross_entropy(logits, positive), accuracy)


class GRACE(PretextTask):
    """View `i` drops `edge_rates[i]` of the edges and `feature_rates[i]` of the columns of `x`.

    The loss uses a sample of `batch_size` nodes, because its cost is quadratic in their number.
    """

    def __init__(
        self,
        width: int,
        edge_rates: tuple[float, float] = (0.3, 0.3),
        feature_rates: tuple[float, float] = (0.3, 0.3),
        temperature: float = 0.5,
        batch_size: int = 512,
    ) -> None:
        super().__init__()
        self.view_rates = list(zip(edge_rates, feature_rates, strict=True))
        self.temperature, self.batch_size = temperature, batch_size
        self.projection_head = nn.Sequential(
            nn.Linear(width, width), nn.ELU(), nn.Linear(width, width)
        )

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        graph, x, views = batch.graph, get_features(self, batch.graph), []
        for edge_rate, feature_rate in self.view_rates:
            num_kept = round((1 - edge_rate) * graph.num_edges)
            view = graph.keep_edges(torch.randperm(graph.num_edges, device=x.device)[:num_kept])
            column_mask = torch.rand(x.shape[1], device=x.device) >= feature_rate
            views.append(encode(view.with_features(x * column_mask)))
        index = torch.randperm(graph.num_nodes, device=x.device)[: self.batch_size]
        first, second = (self.projection_head(h.index_select(0, index)) for h in views)
        return compute_info_nce(first, second, self.temperature)

    def trivial_accuracy(self, batch: PretextBatch) -> Tensor:
        """Guess one of the other rows."""
        return torch.tensor(1 / (2 * min(self.batch_size, batch.graph.num_nodes) - 1))
