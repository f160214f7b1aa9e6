"""Synthetic node classification tasks: the only training data of the stacking model."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray as Array
from scipy.spatial import KDTree
from scipy.stats import rankdata
from torch import Tensor

from gcnpt_lib.graph import Graph

# What the classes depend on, and the probability of each kind.
KINDS = {
    "homophily": 0.31,  # edges mostly join nodes of one class
    "spatial": 0.18,  # the same, where a class is a Gaussian mixture in a latent space
    "heterophily": 0.11,  # each class links to certain others
    "shared-neighbours": 0.06,  # nodes of one class link to the same nodes
    "roles": 0.29,  # a node's centrality
    "random": 0.05,
}


@dataclass(frozen=True, eq=False)
class Task:
    """A graph, its classes, and the support and query nodes. Every class has a support node."""

    kind: str  # one of KINDS
    graph: Graph
    classes: Tensor  # [nodes]
    support_index: Tensor  # the labelled nodes
    query_index: Tensor  # unlabelled nodes, in random order


def sample_task(seed: int, kind: str | None = None, num_nodes: int | None = None) -> Task:
    """Generate the task of `seed`. `kind` and `num_nodes` are random unless given.

    Raises:
        ValueError: If `kind` is not a key of `KINDS`.
    """
    rng = np.random.default_rng(seed)
    kind = kind or str(rng.choice(list(KINDS), p=list(KINDS.values())))
    if kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, got {kind!r}")
    num_nodes = num_nodes or sample_num_nodes(rng, kind)
    frequencies = sample_class_frequencies(rng, kind, num_nodes)
    activity, num_edges = sample_activity(rng, kind, num_nodes)
    if kind == "spatial" or (
        kind in ("shared-neighbours", "roles", "random") and rng.random() < 0.3
    ):
        edges, groups = generate_spatial_graph(rng, activity, num_edges, frequencies)
    else:
        edges, groups = generate_block_graph(
            rng, activity, num_edges, frequencies, kind == "heterophily"
        )
    if kind == "shared-neighbours":  # a class keeps common targets, but of any class
        edges[1] = rng.permutation(num_nodes)[edges[1]]
    edges, eligible = perturb_edges(rng, edges, groups, activity)
    graph = Graph.from_edge_index(edges, num_nodes)

    classes = (
        sample_role_classes(rng, graph, activity, groups, frequencies)
        if kind == "roles"
        else groups
    )
    noise = 1.0 if kind == "random" else rng.choice([0, 0.1, 0.25, 0.6]) * rng.random()
    noise *= 0.3 if kind == "roles" else 1  # their scores are noisy already
    classes = np.where(rng.random(num_nodes) < noise, rng.permutation(classes), classes)

    support, query = split_support_query(rng, classes, rng.permutation(eligible))
    present = np.unique(classes[support])
    query = query[np.isin(classes[query], present)]
    if len(present) < 2 or len(query) == 0:
        return sample_task(int(rng.integers(2**32, 2**62)), kind, num_nodes)
    renumbered = np.searchsorted(present, classes)
    return Task(kind, graph, *map(torch.from_numpy, (renumbered, support, query)))


def sample_num_nodes(rng: Generator, kind: str) -> int:
    """The number of nodes."""
    if kind == "roles":
        return int(sample_log_uniform(rng, 40, 2000))
    low, high = rng.choice([(24, 400), (400, 3500), (3500, 9000)], p=[0.25, 0.69, 0.06])
    return int(sample_log_uniform(rng, low, high))


def sample_class_frequencies(rng: Generator, kind: str, num_nodes: int) -> Array:
    """[classes]: the class frequencies. Usually there are few classes, and sometimes equal ones."""
    max_classes = min(
        64 if rng.random() < 0.15 and num_nodes < 3500 else 9, max(num_nodes // 12, 3)
    )
    is_even = rng.random() < (0.55 if kind == "roles" else 0.15)
    concentration = 1000 if is_even else sample_log_uniform(rng, 0.8, 20)
    return rng.dirichlet(np.full(int(sample_log_uniform(rng, 2, max_classes + 1)), concentration))


def sample_activity(rng: Generator, kind: str, num_nodes: int) -> tuple[Array, int]:
    """Each node's relative expected degree, and the number of edges."""
    is_sparse = rng.random() < (0.25 if kind == "roles" else 0.55) or num_nodes > 3500
    degree = sample_log_uniform(rng, 2, 8) if is_sparse else sample_log_uniform(rng, 5, 70)
    sigma = rng.uniform(0.6, 1.9) if kind == "roles" else rng.uniform(0.1, 1.4)
    return rng.lognormal(0, sigma, num_nodes), int(num_nodes * min(degree, num_nodes / 4) / 2)


def generate_block_graph(
    rng: Generator, activity: Array, num_edges: int, frequencies: Array, is_heterophilous: bool
) -> tuple[Array, Array]:
    """The edges and classes of a nested block model: groups within blocks within classes."""
    num_nodes, num_classes = len(activity), len(frequencies)
    classes = np.sort(rng.choice(num_classes, num_nodes, p=frequencies))
    weight = activity * rng.lognormal(0, rng.choice([0, 0.2, 0.7]), num_classes)[classes]
    source = sample_edge_sources(rng, weight, num_edges)

    # Each block is a range of nodes. Edges between classes follow a random affinity matrix.
    affinity = rng.gamma(sample_log_uniform(rng, 0.15, 3), size=(num_classes, num_classes)) + 1e-6
    affinity = (affinity + affinity.T) * np.bincount(classes, weight, num_classes)
    np.fill_diagonal(affinity, affinity.diagonal() * (rng.random() if is_heterophilous else 1))
    thresholds = affinity.cumsum(1) / affinity.sum(1, keepdims=True)
    target_class = (rng.random((num_edges, 1)) > thresholds[classes[source], :-1]).sum(1)
    low, high = np.searchsorted(classes, [target_class, target_class + 1])

    starts = np.diff(classes, prepend=-1) > 0
    inside = rng.uniform(0, 0.15) if is_heterophilous else rng.beta(4, 1.2)
    level = rng.choice(4, num_edges, p=[*inside * rng.dirichlet([1, 1, 1]), 1 - inside])
    block_ids = []
    for depth, size in enumerate(
        [np.inf, sample_log_uniform(rng, 25, 250), sample_log_uniform(rng, 4, 25)]
    ):
        starts = starts | (rng.random(num_nodes) < 1 / size)
        block_ids.append(starts.cumsum())
        own = block_ids[-1][source[level == depth]]
        low[level == depth], high[level == depth] = np.searchsorted(block_ids[-1], [own, own + 1])
    cumulative = np.append(0, weight.cumsum())
    target = np.searchsorted(cumulative, rng.uniform(cumulative[low], cumulative[high])) - 1

    # Whole groups may be relabelled, or disconnected from the rest.
    group = block_ids[-1]
    is_relabelled = rng.random(group[-1] + 1) < rng.choice([0, 0.3]) * rng.random()
    classes = np.where(
        is_relabelled[group], rng.choice(classes, len(is_relabelled))[group], classes
    )
    disconnect_rate = rng.choice([0, 0, 0.05, 0.2, 0.5]) * rng.uniform(rng.random(), 1, num_classes)
    is_disconnected = rng.random(num_nodes) < disconnect_rate[classes]
    component = np.where(is_disconnected[np.searchsorted(group, group)], group, 0)
    target = target.clip(0, num_nodes - 1)
    return np.stack([source, target])[:, component[source] == component[target]], classes


def generate_spatial_graph(
    rng: Generator, activity: Array, num_edges: int, frequencies: Array
) -> tuple[Array, Array]:
    """The edges and classes of a nearest-neighbour graph on a Gaussian mixture for each class."""
    num_nodes, num_classes = len(activity), len(frequencies)
    classes = rng.choice(num_classes, num_nodes, p=frequencies)
    dimensions, num_components = rng.integers(2, 7), rng.integers(1, 8)
    centres = rng.normal(size=(num_classes, 1, dimensions))
    centres = centres + rng.normal(
        0, rng.uniform(0.2, 1), (num_classes, num_components, dimensions)
    )
    sigma = sample_log_uniform(rng, 0.25, 1.1) * (num_classes * num_components) ** (
        -0.7 / dimensions
    )
    points = rng.normal(centres[classes, rng.integers(num_components, size=num_nodes)], sigma)
    num_neighbours = min(
        int(num_edges / num_nodes * sample_log_uniform(rng, 2, 8)) + 3, num_nodes - 1, 60
    )
    nearest = KDTree(points).query(points, num_neighbours + 1)[1][:, 1:]
    source = sample_edge_sources(rng, activity, num_edges)
    # The target is one of three neighbours, favouring high activity. A few edges are random.
    candidates = nearest[source[:, None], rng.integers(num_neighbours, size=(num_edges, 3))]
    choice = (activity[candidates] * rng.random(candidates.shape)).argmax(1)
    target = candidates[np.arange(num_edges), choice]
    is_random = rng.random(num_edges) < rng.choice([0.02, 0.15, 0.5]) * rng.random()
    return np.stack([source, np.where(is_random, rng.permutation(source), target)]), classes


def sample_edge_sources(rng: Generator, weight: Array, num_edges: int) -> Array:
    """One end of each edge, in proportion to weight. Often every node gets at least one."""
    source = rng.choice(len(weight), num_edges, p=weight / weight.sum())
    if rng.random() < 0.7:
        source[: len(weight)] = rng.permutation(len(weight))[:num_edges]
    return source


def perturb_edges(
    rng: Generator, edges: Array, classes: Array, activity: Array
) -> tuple[Array, Array]:
    """Add triangles, bipartiteness or isolated nodes. Returns the edges and the eligible nodes."""
    num_nodes = len(classes)
    eligible = np.arange(num_nodes)
    if rng.random() < 0.3:  # join two neighbours of one node
        middle, end = edges[:, np.lexsort((rng.random(edges.shape[1]), edges[1]))][::-1]
        closed = (middle[1:] == middle[:-1]) & (rng.random(len(middle[1:])) < rng.random() / 2)
        edges = np.hstack([edges, np.stack([end[1:], end[:-1]])[:, closed]])
    if rng.random() < 0.1:  # bipartite: the sides may be classes, or only one may have labels
        style = rng.integers(4)
        side = classes % 2 == 0 if style == 0 else rng.random(num_nodes) < rng.uniform(0.3, 0.7)
        edges = edges[:, side[edges[0]] != side[edges[1]]]
        eligible = eligible[side] if style == 1 and side.any() else eligible
    if rng.random() < 0.12:
        isolated = rng.random(num_nodes) < rng.uniform(0, 0.6) / (1 + activity)
        edges = edges[:, ~isolated[edges].any(0)]
    return edges, eligible


def sample_role_classes(
    rng: Generator, graph: Graph, activity: Array, groups: Array, frequencies: Array
) -> Array:
    """Classes that depend on centrality: usually the quantiles of one noisy score."""
    adjacency, degree = graph.to_scipy(), graph.degree.numpy()
    two_hop = adjacency @ degree
    measures = [degree, activity, two_hop, adjacency @ two_hop, adjacency @ (1 / degree.clip(1))]
    scores = np.log(np.stack([*measures, two_hop / degree.clip(1)], 1) + 0.3)
    scores = np.column_stack([scores, rng.normal(size=len(frequencies))[groups]])
    scores = (scores - scores.mean(0)) / (scores.std(0) + 1e-6)
    noise = sample_log_uniform(rng, 0.12, 1.0)
    if rng.random() < 0.2:  # unordered classes, each with its own linear score
        logits = scores @ rng.normal(size=(scores.shape[1], len(frequencies))) / 2
        return (logits + np.log(frequencies) + 2 * noise * rng.gumbel(size=logits.shape)).argmax(1)
    score = scores @ rng.dirichlet([1, 1, 0.6, 0.3, 0.4, 0.15, 0.3])
    # The score is often less noisy at hubs, whose many edges measure it better.
    noise = noise * np.exp(-rng.uniform(0, 0.6) * scores[:, 0])
    quantile = rankdata(score + rng.normal(0, noise)) / (len(score) + 1)
    return np.searchsorted(frequencies.cumsum()[:-1], quantile)


def split_support_query(rng: Generator, classes: Array, shuffled: Array) -> tuple[Array, Array]:
    """Split `shuffled` into support and query nodes, at random or with equal class counts."""
    num_classes = classes.max() + 1
    min_fraction = 0.003 if len(shuffled) > 3500 else 0.01
    fraction = (
        rng.uniform(0.2, 0.95)
        if rng.random() < 0.2
        else sample_log_uniform(rng, min_fraction, 0.25)
    )
    count = max(fraction * len(shuffled), num_classes * rng.uniform(1, 4))
    count = min(count, 0.95 * len(shuffled))
    is_support = np.arange(len(shuffled)) < count
    if rng.random() < 0.33:
        per_class = 1 if rng.random() < 0.1 else np.ceil(count / num_classes)
        member = np.eye(num_classes, dtype=int)[classes[shuffled]]
        quota = np.minimum(per_class, np.ceil(0.85 * member.sum(0)))
        is_support = (member * (member.cumsum(0) <= quota)).any(1)
    return shuffled[is_support], shuffled[~is_support]


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    """A number between `low` and `high` whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
