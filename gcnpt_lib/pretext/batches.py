"""From a corpus to batches: small graphs are joined, and large ones are sampled."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from gcnpt_lib.encoder import Encoder
from gcnpt_lib.features import list_graphs, read_graphs
from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext.corpus import PretextBatch, sample_range
from gcnpt_lib.utils.conversion import is_pyg_data

log = logging.getLogger(__name__)
Part = PretextBatch | Graph  # a graph of the corpus; only a `Graph` may be sampled

MANY_GRAPHS = 32  # a corpus of this many small graphs is batched by its number of nodes
FANOUT = 10  # the neighbors that each node of a frontier samples, with replacement
POOL_SIZE = 64  # the subgraphs of one graph for which centralities or clusters are computed


def read_corpus(corpus: Any, features: Any, encoder: nn.Module | None) -> list[Part]:
    """Read `corpus` as the input of `encoder`, which is None if it will be built to fit."""
    items = list_graphs(corpus)
    takes_features = encoder is not None and getattr(encoder, "has_features", True)
    if features is None and takes_features and any(map(is_pyg_data, items)):
        features = "x"
    inputs = [item.graph if isinstance(item, PretextBatch) else item for item in items]
    graphs = read_graphs(inputs, features, getattr(encoder, "feature_encoding", None))
    has_x = any(graph.x is not None for graph in graphs)
    if has_x and isinstance(encoder, Encoder) and not encoder.settings.num_features:
        log.warning("corpus: its node features are not used: the encoder has num_features=0")
        graphs = [graph.with_features(None) for graph in graphs]
    return [
        replace(item, graph=graph, parts=(item,)) if isinstance(item, PretextBatch) else graph
        for item, graph in zip(items, graphs, strict=True)
    ]


def sample_subgraph(graph: Graph, num_nodes: int) -> Graph:
    """Return the subgraph on `num_nodes` nodes that neighbor sampling reaches from random roots."""
    nodes = frontier = graph.edge_index.new_empty(0)
    while len(nodes) < min(num_nodes, graph.num_nodes):
        sources = frontier[graph.degree[frontier] > 0].repeat(FANOUT)
        entries = sample_range(graph.row_start[sources], graph.degree[sources])
        roots = torch.randint(graph.num_nodes, (1 + num_nodes // 256,))
        reached = torch.cat([graph.edge_index[1, entries], roots]).unique()
        reached = reached[~torch.isin(reached, nodes)]
        frontier = reached[torch.randperm(len(reached))[: num_nodes - len(nodes)]]
        nodes = torch.cat([nodes, frontier])
    return graph.subgraph(nodes.sort().values)


class SubgraphSampler:
    """Samples subgraphs of `num_nodes` nodes from a `graph` that stays on the CPU.

    A subgraph's centralities cost as much as dozens of steps. So the subgraphs whose targets a
    task has read are kept, and once there are `POOL_SIZE` of them, they are reused.
    """

    def __init__(self, graph: Graph, num_nodes: int, device: torch.device) -> None:
        self.graph, self.num_nodes, self.device = graph, num_nodes, device
        self.pool: list[PretextBatch] = []

    def sample(self) -> PretextBatch:
        self.pool = [batch for batch in self.pool if batch.has_targets]
        if len(self.pool) == POOL_SIZE:
            return self.pool[int(torch.randint(POOL_SIZE, ()))]
        subgraph = sample_subgraph(self.graph, self.num_nodes).to(self.device)
        self.pool.append(PretextBatch.from_graph(subgraph))
        return self.pool[-1]


def create_batches(
    corpus: Sequence[Part], group_size: int, min_nodes: int, max_nodes: int | None, device: Any
) -> list[PretextBatch | SubgraphSampler]:
    """List one epoch's batches of `group_size` graphs. `PretrainSettings` describes the limits."""
    parts, samplers = [], []
    for item in corpus:
        if isinstance(item, PretextBatch):
            parts.append(item)
        elif max_nodes is None or item.num_nodes <= max_nodes:
            parts.append(PretextBatch.from_graph(item.to("cpu")))
        else:  # an epoch samples about as many nodes as the graph has
            sampler = SubgraphSampler(item.to("cpu"), max_nodes, device)
            samplers += [sampler] * round(item.num_nodes / max_nodes)
    is_users_corpus = all(isinstance(item, Graph) for item in corpus)
    if is_users_corpus and group_size == 1 and min_nodes and len(parts) >= MANY_GRAPHS:
        group_size = max(1, min_nodes * len(parts) // sum(p.graph.num_nodes for p in parts))
        parts = [parts[i] for i in torch.randperm(len(parts))]  # a data set may be sorted by class
    # The graphs are grouped once. Each batch then stays on `device` and keeps its P.
    groups = (parts[i : i + group_size] for i in range(0, len(parts), group_size))
    return [*(PretextBatch.batch(group).to(device) for group in groups), *samplers]


def cycle_batches(batches: Sequence[PretextBatch | SubgraphSampler]) -> Iterator[PretextBatch]:
    """Yield batches indefinitely, in a new order for each epoch."""
    while True:
        for index in torch.randperm(len(batches)).tolist():
            batch = batches[index]
            yield batch.sample() if isinstance(batch, SubgraphSampler) else batch
