"""Link tasks: fair negative samples, hidden edges, and the features of a pair."""

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close

from gcnpt_lib import Graph
from gcnpt_lib.adapt import Adapted, ExtractionSettings, adapt, create_link_task
from gcnpt_lib.adapt.pairs import compute_pair_features, count_walks

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
CLUSTERED = nx.powerlaw_cluster_graph(400, 3, 0.7, seed=0)


def list_pairs(part):
    return [(part.graph.ids[u], part.graph.ids[v]) for u, v in part.index.T.tolist()]


@given(st.integers(10, 60), st.integers(0, 99), st.booleans())
def test_create_link_task_bipartite_negatives_join_both_sides(num_edges, seed, is_table):
    rng = np.random.default_rng(seed)  # the sparse ones have many components
    edges = [(f"user{u}", f"item{v}") for u, v in rng.integers(25, size=(num_edges, 2))]
    task = create_link_task(edges if is_table else nx.Graph(edges), seed=seed)
    for part in (*task.train, task.val, task.test):
        assert all({u[:4], v[:4]} == {"user", "item"} for u, v in list_pairs(part))


def test_adapt_random_bipartite_graph_scores_chance(encoder):
    task = create_link_task(nx.bipartite.random_graph(200, 150, 0.06, seed=0))
    assert adapt(encoder, task).score(task.test)["test_auc"] == pytest.approx(50, abs=5)


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_without_settings_beats_resource_allocation(encoder, device):
    task = create_link_task(CLUSTERED)
    index = nx.resource_allocation_index(task.test.graph.to_networkx(), list_pairs(task.test))
    expected = 100 * roc_auc_score(task.test.labels, [score for *_, score in index])
    assert adapt(encoder, task, device=device).score(task.test)["test_auc"] > expected


def test_adapt_training_and_held_out_edges_get_similar_probabilities(encoder):
    task = create_link_task(CLUSTERED)
    adapted = adapt(encoder, task, ExtractionSettings(steps=60))
    train, test = (
        float(adapted.predict(part)[part.labels == 1, 1].mean())
        for part in (task.train[0], task.test)
    )
    assert train == pytest.approx(test, abs=0.12)


def test_create_link_task_split_of_future_links():
    edges = [*CLUSTERED.edges]
    past = CLUSTERED.copy()
    past.remove_edges_from(edges[:20])
    task = create_link_task(past, split=(edges[60:], edges[20:60], edges[:20]))
    pairs = zip(list_pairs(task.test), task.test.labels, strict=True)
    assert {pair for pair, label in pairs if label} == {*edges[:20]}
    assert task.test.graph.num_edges == len(edges) - 60
    for part in (*task.train, task.val, task.test):
        assert [CLUSTERED.has_edge(*pair) for pair in list_pairs(part)] == part.labels.tolist()
    assert task.val.labels.bincount().tolist() == [40, 40]


def test_count_walks_matches_dense_formula(network):
    graph = Graph.from_networkx(network)
    nodes = torch.arange(graph.num_nodes)
    A = torch.from_numpy(graph.to_scipy().toarray())
    M = A / graph.degree.clamp(min=1)[:, None]
    expected = torch.stack([A @ A, A @ A @ A, 10 * A @ M, 100 * A @ M @ M]).log1p().flatten(1)
    assert_close(count_walks(graph, torch.cartesian_prod(nodes, nodes).T), expected)


def test_compute_pair_features_ignore_node_and_endpoint_order():
    reordered = nx.empty_graph(reversed(range(400)))
    reordered.add_edges_from(CLUSTERED.edges)
    pairs = torch.randint(400, (2, 50))
    expected = compute_pair_features(Graph.from_networkx(CLUSTERED), pairs, None)
    actual = compute_pair_features(Graph.from_networkx(reordered), 399 - pairs.flip(0), None)
    assert_close(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("case", ["stray edge", "shuffled"])
def test_create_link_task_finds_sides_of_imperfect_graph(case):
    generated = nx.bipartite.gnmk_random_graph(200, 50, 1500 if case == "stray edge" else 120, 0)
    network = nx.empty_graph(np.random.default_rng(0).permutation(250).tolist())
    network.add_edges_from(generated.edges)
    if case == "stray edge":
        network.add_edge(0, 1)
    else:  # its many components have sides only by this attribute
        nx.set_node_attributes(network, dict(generated.nodes(data="bipartite")), "bipartite")
    test = create_link_task(network).test
    negatives = [
        pair for pair, label in zip(list_pairs(test), test.labels, strict=True) if not label
    ]
    assert all((u < 200) != (v < 200) for u, v in negatives)


def test_predict_hides_edge_of_requested_pair(encoder, tmp_path):
    settings = ExtractionSettings(steps=20, pair_features=True)
    adapt(encoder, create_link_task(CLUSTERED), settings).save(tmp_path / "model")
    adapted, [edge] = Adapted.load(tmp_path / "model"), [*CLUSTERED.edges][:1]
    non_edge, without = next(nx.non_edges(CLUSTERED)), CLUSTERED.copy()
    without.remove_edge(*edge)
    hidden, other = adapted.predict(without, [edge])[0], adapted.predict(CLUSTERED, [non_edge])[0]
    actual = adapted.predict(CLUSTERED, [edge, non_edge, edge[::-1]])
    assert_close(actual, torch.stack([hidden, other, hidden]))
