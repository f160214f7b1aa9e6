"""Small generated sets, one for each kind of task, which need no download.

Their labels are built to depend on structure, so a good score on them shows that code works.
It says nothing about real graphs.
"""

from collections.abc import Callable

import numpy as np
import torch

from gcnpt_lib.data.dataset import Kind
from gcnpt_lib.data.readers import Arrays


def generate_citation_graph(rng: np.random.Generator) -> Arrays:
    """Generate 600 papers in four fields by preferential attachment, mostly within a field."""
    field = np.arange(600) % 4
    extra_references = np.array([0.2, 0.7, 1.4, 2.4])  # Poisson mean, by field
    attachment_weight = np.ones(len(field))
    edges = []
    for paper in range(4, len(field)):
        weights = attachment_weight[:paper] * np.where(field[:paper] == field[paper], 1, 0.04)
        num_references = 1 + rng.poisson(extra_references[field[paper]])
        cited = rng.choice(paper, num_references, p=weights / weights.sum())
        attachment_weight[cited] += 0.5
        edges += [(paper, other) for other in cited]
    # Four consecutive papers have one of each field, so splitting such groups stratifies.
    groups = rng.permutation(np.arange(len(field)).reshape(-1, 4))
    train, val, test = (np.sort(part.ravel()) for part in np.split(groups, [20, 50]))
    return {"edges": np.array(edges).T, "labels": field, "train": train, "val": val, "test": test}


def generate_multilabel_graphs(rng: np.random.Generator) -> Arrays:
    """Generate ten graphs whose 12 node labels depend on degrees and clustering."""
    num_graphs, size = 10, 150
    edges, statistics = [], []
    for graph_index in range(num_graphs):
        # A random geometric graph in the unit square, with a radius for each node.
        positions, radius = rng.random((size, 2)), rng.lognormal(-2.2, 0.4, size)
        distance = np.linalg.norm(positions[:, None] - positions, axis=2)
        adjacency = (distance < (radius[:, None] + radius) / 2) - np.eye(size)
        degree = adjacency.sum(axis=1).clip(min=1)
        clustering = (adjacency @ adjacency * adjacency).sum(axis=1) / degree**2
        neighbor_degree = adjacency @ degree / degree
        statistics.append(np.stack([np.log(degree), neighbor_degree, clustering], axis=1))
        edges.append(np.stack(adjacency.nonzero()) + graph_index * size)
    scores = _standardize(_standardize(np.concatenate(statistics)) @ rng.normal(size=(3, 12)))
    return {
        "edges": np.concatenate(edges, axis=1),
        "labels": (scores + rng.normal(0, 0.4, scores.shape) > 0.6).astype(np.int8),
        "graph_of_node": np.repeat(np.arange(num_graphs), size),
    }


def generate_rating_graph(rng: np.random.Generator) -> Arrays:
    """Generate ratings of 200 items by 150 users: higher if popular, lower if active."""
    activity, popularity = rng.normal(0, 0.6, 150), rng.normal(0, 0.8, 200)
    probability = 0.1 * np.exp(activity[:, None] + popularity)
    users, items = (rng.random(probability.shape) < probability).nonzero()
    scores = _standardize(popularity[items] - activity[users] + rng.normal(0, 0.4, len(users)))
    return {
        "edges": np.stack([users, len(activity) + items]),
        "labels": np.digitize(scores, [-1.3, -0.5, 0.3, 1.1]),
        "test": np.sort(rng.permutation(len(users))[: len(users) // 5]),
    }


def generate_molecule_graphs(rng: np.random.Generator) -> Arrays:
    """Generate 200 branched chains with a few rings. Class 1 tends to have more rings."""
    labels = np.arange(200) % 2
    sizes = rng.integers(14, 25, len(labels))
    edges = []
    for label, size, offset in zip(labels, sizes, sizes.cumsum() - sizes, strict=True):
        atoms = np.arange(offset + 1, offset + size)
        parent_distance = rng.choice([1, 2], len(atoms), p=[0.75, 0.25])  # 2 starts a branch
        edges.append([atoms, np.maximum(atoms - parent_distance, offset)])
        ring_atoms = rng.choice(atoms[4:], rng.binomial(5, 0.7 if label else 0.25), replace=False)
        edges.append([ring_atoms, ring_atoms - 5])
    train, val, test = np.split(np.arange(len(labels)), [120, 160])
    return {
        "edges": np.concatenate(edges, axis=1),
        "labels": labels,
        "graph_of_node": np.repeat(np.arange(len(labels)), sizes),
        "train": train,
        "val": val,
        "test": test,
    }


def generate_word_features(labels: np.ndarray) -> np.ndarray:
    """Generate [num_nodes, 200] bags of words. Each of four classes favours a quarter of them."""
    is_typical = torch.from_numpy(np.arange(200) % 4 == labels[:, None])
    uniform = torch.rand(is_typical.shape, generator=torch.Generator().manual_seed(0))
    return (uniform < torch.where(is_typical, 0.11, 0.04)).float().numpy()


def _standardize(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(axis=0)) / values.std(axis=0)


BUILT_IN: dict[str, tuple[Kind, Callable[[np.random.Generator], Arrays]]] = {
    "demo-nodes": ("node", generate_citation_graph),
    "demo-graphs": ("multilabel", generate_multilabel_graphs),
    "demo-links": ("link", generate_rating_graph),
    "demo-molecules": ("graph", generate_molecule_graphs),
}
