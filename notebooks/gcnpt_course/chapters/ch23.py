"""Figures and exercise checks for chapter 23, on contrastive learning."""

from collections.abc import Mapping

import networkx as nx
import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from torch import Tensor

from gcnpt_course import compute_layout, create_panels, draw_graph, plot_matrix
from gcnpt_course.exercise import Answer, assert_matches, check
from gcnpt_lib.graph import Graph


def draw_views(views: Mapping[str, tuple[Tensor, Tensor]], node: int) -> Axes:
    """Draw each (x, edge_index) as a graph above a matrix, in one layout, circling `node`."""
    axes = create_panels(len(views), height=3.8, rows=2)
    graphs = [Graph.from_edge_index(edge_index, len(x), x=x) for x, edge_index in views.values()]
    positions = compute_layout(graphs[0])
    for column, (title, graph) in enumerate(zip(views, graphs, strict=True)):
        draw_graph(graph, labels=True, pos=positions, ring=[node], title=title, ax=axes[column])
        axes[column].margins(0.22)
        plot_matrix(
            graph.x,
            xlabel="Word",
            ylabel="" if column else "Node",
            yticks=range(graph.num_nodes),
            ax=axes[len(views) + column],
        )
    return axes[0]


def draw_similarities(matrices: Mapping[str, Tensor]) -> Axes:
    """Draw matrices of cosine similarities side by side, on one colour scale."""
    axes = create_panels(len(matrices), height=2.5, sharey=True)
    for ax, (title, matrix) in zip(axes, matrices.items(), strict=True):
        plot_matrix(
            matrix,
            xlabel="Paper, by class",
            ylabel="Paper, by class" if ax is axes[0] else "",
            colorbar="Cosine similarity" if ax is axes[-1] else "",
            limits=(0, 1),
            title=title,
            ax=ax,
        )
    return axes[0]


@check
def check_effective_rank(compute_effective_rank: Answer) -> None:
    def compute_perplexity(weights: Tensor) -> Tensor:
        return torch.special.entr(weights / weights.sum()).sum().exp()

    generator = torch.Generator().manual_seed(0)
    for scales in ([3.0, 1, 0.2], [1.0, 1, 1, 1, 1], [2.0, 1, 0, 0]):
        z = (torch.randn(20, len(scales), generator=generator) + 2) * torch.tensor(scales)
        values = torch.linalg.svdvals(z - z.mean(dim=0))
        mistakes = {
            "centre the columns first": compute_perplexity(torch.linalg.svdvals(z)),
            "use the singular values, not their squares": compute_perplexity(values.square()),
            "that is the entropy: take its exponential": compute_perplexity(values).log(),
            "a singular value of zero gave NaN; 0 log 0 counts as 0": torch.nan,
        }
        expected = compute_perplexity(values)
        assert_matches(compute_effective_rank(z), expected, "the effective rank", mistakes)


@check
def check_cca_loss(compute_cca_loss: Answer) -> None:
    def compute_loss(views: Tensor, weight: float, dim: int = 1) -> Tensor:
        z = F.normalize(views, dim=dim)
        return (z[0] - z[1]).square().sum() + weight * (
            z.mT @ z - torch.eye(z.shape[2])
        ).square().sum()

    generator = torch.Generator().manual_seed(0)
    for num_nodes, width, weight in ((12, 4, 0.5), (5, 7, 2.0), (30, 3, 0.0)):
        views = torch.randn(2, num_nodes, width, generator=generator) + 1
        centred = views - views.mean(dim=1, keepdim=True)
        mistakes = {
            "centre each column before you scale it": compute_loss(views, weight),
            "you scaled the rows; scale the columns": compute_loss(centred, weight, dim=2),
            "the decorrelation terms are missing": compute_loss(centred, 0),
        }
        actual = compute_cca_loss(*views.clone(), weight)
        assert_matches(actual, compute_loss(centred, weight), "the loss", mistakes)


@check
def check_masked_info_nce(compute_masked_info_nce: Answer) -> None:
    def compute_loss(views: Tensor, nodes: list[int], network: nx.Graph, tau: float) -> Tensor:
        z, losses = F.normalize(views, dim=2), []
        for row, node in enumerate(nodes):
            negatives = [i for i, u in enumerate(nodes) if i != row and u not in network[node]]
            for anchor, positive in (z[:, row], z[:, row].flip(0)):
                logits = torch.cat([positive[None], *z[:, negatives]]) @ anchor / tau
                losses.append(logits.logsumexp(0) - logits[0])
        return torch.stack(losses).mean()

    generator = torch.Generator().manual_seed(0)
    for num_nodes, batch_size, tau in ((9, 6, 0.5), (14, 14, 0.2), (20, 8, 1.0)):
        network = nx.gnp_random_graph(num_nodes, 0.4, seed=num_nodes)
        batch = torch.randperm(num_nodes, generator=generator)[:batch_size]
        views, nodes = torch.randn(2, batch_size, 5, generator=generator), batch.tolist()
        mistakes = {
            "neighbours are still negative samples": compute_loss(
                views, nodes, nx.empty_graph(num_nodes), tau
            ),
            "row i belongs to node batch[i], not to node i": compute_loss(
                views, [*range(batch_size)], network, tau
            ),
        }
        actual = compute_masked_info_nce(*views.clone(), Graph.from_networkx(network), batch, tau)
        assert_matches(actual, compute_loss(views, nodes, network, tau), "the loss", mistakes)
