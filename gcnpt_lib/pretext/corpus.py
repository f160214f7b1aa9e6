"""The pre-training corpus: Holme-Kim graphs, with targets that graph algorithms compute."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from gcnpt_lib.graph import Graph

if TYPE_CHECKING:
    import igraph

CENTRALITIES = ("pagerank", "betweenness", "closeness")
MAX_NODES_TIMES_EDGES = 10**10  # exact betweenness and closeness take time in proportion to this


@dataclass(frozen=True)
class CorpusSettings:
    num_graphs: int = 64
    sizes: tuple[int, ...] = (4096,)  # node counts, used in turn
    edges_per_node: tuple[int, ...] = (1, 1, 2, 2, 3)  # Holme-Kim's m is drawn from these
    triangle_probability: tuple[float, float] = (0.6, 1.0)  # drawn from this range
    seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= min(self.edges_per_node) <= max(self.edges_per_node) < min(self.sizes):
            raise ValueError(
                f"edges_per_node must be from 1 to min(sizes) - 1 = {min(self.sizes) - 1}, "
                f"got {self.edges_per_node}"
            )


@dataclass(frozen=True, eq=False)
class PretextBatch:
    """The disjoint union of one or more graphs. A target is computed when a task first reads it."""

    graph: Graph
    first_node: Tensor  # [num_nodes] the index of the first node of this node's graph
    graph_size: Tensor  # [num_nodes] the number of nodes in this node's graph
    parts: tuple[PretextBatch, ...] = ()  # the batches that this one joins; they hold its targets

    @classmethod
    def from_graph(cls, graph: Graph) -> PretextBatch:
        """Return the batch that holds only `graph`."""
        zeros = torch.zeros_like(graph.degree)
        return cls(graph, first_node=zeros, graph_size=zeros + graph.num_nodes)

    @classmethod
    def batch(cls, parts: Sequence[PretextBatch]) -> PretextBatch:
        """Return the disjoint union of `parts`."""
        graphs = [part.graph for part in parts]
        first_node = _concatenate_indices(
            [part.first_node for part in parts], [graph.num_nodes for graph in graphs]
        )
        graph_size = torch.cat([part.graph_size for part in parts])
        return cls(Graph.batch(graphs), first_node, graph_size, tuple(parts))

    def to(self, device: torch.device | str) -> PretextBatch:
        first_node, graph_size = self.first_node.to(device), self.graph_size.to(device)
        return PretextBatch(self.graph.to(device), first_node, graph_size, parts=(self,))

    @cached_property
    def centrality(self) -> Tensor:
        """[num_nodes, 3]: the rank by each centrality within its graph. Ties share a rank."""
        if self.parts:
            return torch.cat([part.centrality for part in self.parts]).to(self.graph.device)
        ranks = [compute_dense_ranks(scores) for scores in compute_centralities(self.graph).T]
        return torch.as_tensor(np.stack(ranks, axis=1), device=self.graph.device)

    @cached_property
    def cluster(self) -> Tensor:
        """[num_nodes]: the cluster index. No two graphs share one."""
        if self.parts:
            counts = [part.num_clusters for part in self.parts]
            cluster = _concatenate_indices([part.cluster for part in self.parts], counts)
            return cluster.to(self.graph.device)
        return torch.as_tensor(detect_clusters(self.graph), device=self.graph.device)

    @cached_property
    def num_clusters(self) -> int:
        return sum(part.num_clusters for part in self.parts) or int(self.cluster.max()) + 1

    @property
    def has_targets(self) -> bool:
        """Whether `centrality` or `cluster` has been read."""
        return "centrality" in vars(self) or "cluster" in vars(self)

    def sample_same_graph_nodes(self, nodes: Tensor) -> Tensor:
        """For each of `nodes`, sample a node of the same graph uniformly."""
        return sample_range(self.first_node[nodes], self.graph_size[nodes])

    def sample_nodes_by_degree(self, nodes: Tensor) -> Tensor:
        """For each of `nodes`, sample a node of the same graph in proportion to its degree.

        Each of `nodes` must be in a graph that has an edge.
        """
        first_node, row_start = self.first_node[nodes], self.graph.row_start
        start, end = row_start[first_node], row_start[first_node + self.graph_size[nodes]]
        return self.graph.edge_index[0, sample_range(start, end - start)]  # a random edge's end


def build_corpus(settings: CorpusSettings) -> list[PretextBatch]:
    """Generate `settings.num_graphs` graphs, each with its pretext targets. Requires igraph."""
    graphs = (generate_corpus_graph(settings, index) for index in range(settings.num_graphs))
    return [compute_pretext_targets(graph) for graph in graphs]


def generate_corpus_graph(settings: CorpusSettings, index: int) -> Graph:
    """Generate graph `index` of the corpus. Each has its own seed, so it needs no other."""
    rng = np.random.default_rng([settings.seed, index])
    network = nx.powerlaw_cluster_graph(
        n=settings.sizes[index % len(settings.sizes)],
        m=int(rng.choice(settings.edges_per_node)),
        p=rng.uniform(*settings.triangle_probability),
        seed=int(rng.integers(2**31)),
    )
    return Graph.from_networkx(network)


def compute_pretext_targets(graph: Graph) -> PretextBatch:
    """Compute the centrality ranks and the clusters of `graph`, on the CPU. Requires igraph."""
    batch = PretextBatch.from_graph(graph.to("cpu"))
    _ = batch.centrality, batch.cluster  # reading a target computes and stores it
    return batch


def compute_centralities(graph: Graph) -> np.ndarray:
    """[num_nodes, 3]: PageRank, betweenness and closeness, as Eqs. 6 to 8 define them.

    Raises:
        ValueError: If the number of nodes times the number of edges exceeds 10^10.
    """
    if graph.num_nodes * graph.num_edges > MAX_NODES_TIMES_EDGES:
        raise ValueError(
            f"exact centralities need nodes times edges <= {MAX_NODES_TIMES_EDGES:,}, "
            f"got {graph!r}: pass it to `pretrain` with a lower `max_nodes` in the settings"
        )
    network, n = _to_igraph(graph), graph.num_nodes
    pagerank = network.pagerank(damping=0.85)
    # igraph counts each pair of nodes once, and Eq. 7 counts it in both orders.
    betweenness = 2 * np.array(network.betweenness()) / max(n * (n - 1), 1)
    closeness = np.nan_to_num(network.closeness(normalized=False))  # NaN for an isolated node
    return np.stack([pagerank, betweenness, closeness], axis=1)


def detect_clusters(graph: Graph) -> np.ndarray:
    """[num_nodes]: each node's Clauset-Newman-Moore cluster, at the highest modularity."""
    return np.array(_to_igraph(graph).community_fastgreedy().as_clustering().membership)


def compute_dense_ranks(scores: np.ndarray) -> np.ndarray:
    """Rank `scores` upwards from 0. Scores that differ only by rounding error share a rank."""
    order = scores.argsort()
    ascending = scores[order]
    is_higher = np.diff(ascending, prepend=ascending[0]) > 1e-9 * np.abs(ascending)
    ranks = np.empty(len(scores), dtype=np.int64)
    ranks[order] = is_higher.cumsum()
    return ranks


def sample_range(start: Tensor, length: Tensor) -> Tensor:
    """Sample one integer uniformly from each range of `length` integers from `start`."""
    return start + torch.randint_like(start, 2**31) % length


def _concatenate_indices(indices: Sequence[Tensor], counts: Sequence[int]) -> Tensor:
    """Concatenate `indices`, each shifted by the sum of the earlier `counts`."""
    offsets = accumulate(counts[:-1], initial=0)
    return torch.cat([index + offset for index, offset in zip(indices, offsets, strict=True)])


def _to_igraph(graph: Graph) -> igraph.Graph:
    try:
        import igraph  # under the GPL, so the library does not depend on it
    except ImportError as error:
        raise ImportError("pretext targets require igraph: run `pip install igraph`") from error
    return igraph.Graph(n=graph.num_nodes, edges=graph.edges.T.tolist())
