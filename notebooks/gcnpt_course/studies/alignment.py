"""The paper's future work: join structure with other inputs, and align two graphs' embeddings."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.graph import Graph

__all__ = [
    "compute_structural_embeddings",
    "diffuse_and_normalize",
    "diffuse_features",
    "find_anchors",
    "solve_procrustes",
]


@torch.no_grad()
def compute_structural_embeddings(encoder: Encoder, *graphs: Graph) -> list[Tensor]:
    """Sum the encoder's whitened layer outputs, and scale each row to length one.

    Args:
        encoder: A pre-trained or a random encoder.
        graphs: The graphs. Whitening is fitted to the first only, so that all share one space.

    Returns:
        [num_nodes, width] for each graph.
    """
    outputs = [encoder(graph) for graph in graphs]
    normalizers = [FeatureNormalizer(h.shape[1], "whiten").fit(h) for h in outputs[0]]
    embeddings = []
    for layers in outputs:
        whitened = [whiten(h) for whiten, h in zip(normalizers, layers, strict=True)]
        embeddings.append(F.normalize(torch.stack(whitened).sum(0)))
    return embeddings


def diffuse_features(graph: Graph, x: Tensor, restart: float, hops: int = 16) -> Tensor:
    """Iterate personalized PageRank, Z <- (1 - restart) P Z + restart X, from Z = X.

    Args:
        graph: The graph that supplies P.
        x: [num_nodes, width] node features.
        restart: The restart probability, from 0 to 1.
        hops: The number of iterations.

    Returns:
        [num_nodes, width].
    """
    z = x
    for _ in range(hops):
        z = graph.propagate(z).lerp_(x, restart)
    return z


def diffuse_and_normalize(graph: Graph, x: Tensor, restart: float) -> Tensor:
    """Diffuse any node vectors and put them on a common scale, ready for concatenation.

    Args:
        graph: The graph that supplies P.
        x: [num_nodes, width] node vectors. The length of a row has no effect.
        restart: The restart probability of `diffuse_features`.

    Returns:
        [num_nodes, width]: the diffused vectors, centred and then scaled to length one.
    """
    z = diffuse_features(graph, F.normalize(x), restart)
    return F.normalize(z - z.mean(0))


def solve_procrustes(source: Tensor, target: Tensor) -> Tensor:
    """Find the orthogonal matrix R that minimizes the Frobenius norm of `source @ R - target`.

    Args:
        source: [num_anchors, width] vectors to rotate.
        target: [num_anchors, width] vectors, matched to those of `source` row by row.

    Returns:
        [width, width].
    """
    u, _, vh = torch.linalg.svd(source.T @ target)
    return u @ vh


def find_anchors(encoder: Encoder, old: Graph, new: Graph, num_candidates: int = 1500) -> Tensor:
    """Match the nodes whose structural embeddings are mutual nearest neighbours.

    Args:
        encoder: The encoder that embeds both graphs.
        old: The first graph.
        new: The second graph.
        num_candidates: How many nodes of highest degree take part, in each graph. They are the
            most distinctive, and comparing all pairs would take quadratic memory.

    Returns:
        [2, num_anchors]: node indices in `old`, and their matches in `new`.
    """
    old_index, new_index = (
        graph.degree.argsort(descending=True, stable=True)[:num_candidates] for graph in (old, new)
    )
    old_z, new_z = compute_structural_embeddings(encoder, old, new)
    similarity = old_z[old_index] @ new_z[new_index].T
    nearest = similarity.argmax(1)
    is_mutual = similarity.argmax(0)[nearest] == torch.arange(len(nearest), device=nearest.device)
    return torch.stack([old_index[is_mutual], new_index[nearest[is_mutual]]])
