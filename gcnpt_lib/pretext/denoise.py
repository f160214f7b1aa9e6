"""Task 1, denoising: mask some edges, then distinguish them from negative samples (Eq. 1)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.task import Encode, Outcome, PretextTask, compute_binary_loss
from gcnpt_lib.utils.sparse import gather_rows


class MaskedEdgeBatch(NamedTuple):
    """Row 0 of `v` completes the masked edges, and row 1 their negative samples."""

    noised: Graph
    u: Tensor  # [num_masked] one endpoint of each masked edge
    v: Tensor  # [2, num_masked]
    is_edge: Tensor  # [2, num_masked] the targets
    valid_mask: Tensor  # [2, num_masked] false for a negative sample that is an edge or a self-loop


def mask_edges(batch: PretextBatch, mask_rate: float) -> MaskedEdgeBatch:
    """Remove a fraction `mask_rate` of the edges of `batch`, and sample a negative for each.

    A negative keeps one endpoint and samples the other in proportion to degree. Both kinds of pair
    then have the same degree distribution, so degree alone hardly separates them.
    """
    graph = batch.graph
    order = torch.rand(graph.num_edges, device=graph.device).argsort(stable=True)
    num_masked = round(mask_rate * graph.num_edges)
    masked = graph.edges[:, order[:num_masked]]
    # `edges` lists the older node first, which tends to have the higher degree: shuffle the ends.
    u, positive = masked.where(torch.rand(num_masked, device=graph.device) < 0.5, masked.flip(0))
    negative = batch.sample_nodes_by_degree(u)
    is_non_edge = (u != negative) & ~graph.has_edge(u, negative)
    true = torch.ones_like(is_non_edge)
    return MaskedEdgeBatch(
        graph.keep_edges(order[num_masked:]),
        u,
        v=torch.stack([positive, negative]),
        is_edge=torch.stack([true, ~true]),
        valid_mask=torch.stack([true, is_non_edge]),
    )


class NeuralTensorNetwork(nn.Module):
    """Socher et al. 2013: score(a, b) = w . tanh(a^T W[1..k] b + V [a; b] + c).

    It starts as the dot product of a and b, compared with k thresholds. From a random start it
    learns slowly and lets the encoder's outputs collapse into a few directions.
    """

    def __init__(self, width: int, slices: int = 4) -> None:
        super().__init__()
        self.bilinear = nn.Linear(width, slices * width, bias=False)  # the k matrices W, stacked
        self.linear_a = nn.Linear(width, slices)  # V's left half, and c
        self.linear_b = nn.Linear(width, slices, bias=False)
        self.output = nn.Linear(slices, 1)
        self.scale = 2 / width  # after layer normalization, a . b is about width times a cosine
        with torch.no_grad():
            self.bilinear.weight.copy_(torch.eye(width).repeat(slices, 1))
            self.linear_a.weight.zero_()
            self.linear_b.weight.zero_()
            self.linear_a.bias.copy_(-torch.linspace(0.2, 1.4, slices))
            self.output.weight.fill_(1)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        """[num_pairs, width] and [..., num_pairs, width] -> [..., num_pairs] logits."""
        transformed = self.bilinear(a).unflatten(1, (-1, a.shape[1]))  # [num_pairs, slices, width]
        products = (transformed * b[..., None, :]).sum(-1) * self.scale  # [..., num_pairs, slices]
        return self.output((products + self.linear_a(a) + self.linear_b(b)).tanh())[..., 0]


class Denoising(PretextTask):
    """Masks a fraction `mask_rate` of the edges, and scores pairs with a tensor network."""

    def __init__(self, width: int, mask_rate: float = 0.2) -> None:
        super().__init__()
        self.mask_rate = mask_rate
        self.decoder = NeuralTensorNetwork(width)

    def forward(self, encode: Encode, batch: PretextBatch) -> Outcome:
        masked = mask_edges(batch, self.mask_rate)
        h = encode(masked.noised)  # the degrees and P both come from the noised graph
        a, b = gather_rows(h, torch.cat([masked.u[None], masked.v])).split([1, 2])
        return compute_binary_loss(self.decoder(a[0], b), masked.is_edge, masked.valid_mask)

    def trivial_accuracy(self, batch: PretextBatch) -> Tensor:
        """Predict an edge where the product of the two degrees is above its graph's median."""
        masked = mask_edges(batch, self.mask_rate)
        degree = masked.noised.degree + 1.0
        product, graph_id = degree[masked.u] * degree[masked.v], batch.first_node[masked.u]
        for value in graph_id.unique():
            product[:, graph_id == value] -= product[:, graph_id == value].median()
        return compute_binary_loss(product, masked.is_edge, masked.valid_mask).accuracy
