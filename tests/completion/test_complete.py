"""`complete_labels` without features, on generated graphs."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close

from gcnpt_course.studies.completion import (
    KINDS,
    compute_calibration_error,
    compute_confidence_bins,
    sample_task,
)
from gcnpt_lib import Graph
from gcnpt_lib.completion import complete_labels

UNSEEN_SEED = 100_000  # the shipped model was trained on seeds far below this


def complete(graph, nodes, classes):
    return complete_labels(graph, nodes, classes[nodes], int(classes.max()) + 1, "cpu")


def generate_blocks(num_classes, size, inside, outside):
    """From networkx's generator, which pre-training never used."""
    network = nx.planted_partition_graph(num_classes, size, inside, outside, seed=0)
    return Graph.from_networkx(network), torch.arange(num_classes * size) // size


def generate_hubs():
    graph = Graph.from_networkx(nx.barabasi_albert_graph(600, 3, seed=0))
    return graph, torch.bucketize(graph.degree, torch.tensor([3, 6]))


def generate_half_isolated():
    graph, classes = generate_blocks(3, 100, 0.08, 0.005)
    return Graph.from_edge_index(graph.edges, 600), torch.cat([classes, torch.full((300,), 3)])


def generate_shared_neighbours():
    """The pages of each site link to the same few arbitrary pages, and the site sets the class."""
    rng = np.random.default_rng(0)
    site, site_targets = np.arange(800) // 10, rng.integers(800, size=(80, 8))
    targets = np.take_along_axis(site_targets[site], rng.integers(8, size=(800, 5)), 1)
    edges = np.stack([np.arange(800).repeat(5), targets.ravel()])
    return Graph.from_edge_index(edges, 800), torch.from_numpy(site % 4)


@pytest.mark.parametrize(
    ("problem", "labels_per_class", "floor"),
    [
        pytest.param(lambda: generate_blocks(4, 100, 0.06, 0.004), 5, 0.9, id="sparse"),
        pytest.param(lambda: generate_blocks(3, 100, 0.6, 0.35), 10, 0.9, id="dense"),
        pytest.param(lambda: generate_blocks(2, 150, 0.005, 0.06), 10, 0.9, id="heterophily"),
        pytest.param(lambda: generate_blocks(40, 25, 0.4, 0.008), 3, 0.9, id="forty classes"),
        pytest.param(lambda: generate_blocks(3, 60, 0.2, 0.01), 1, 0.9, id="one label a class"),
        pytest.param(
            lambda: generate_blocks(3, 200, 0.04, 0.005), 190, 0.9, id="nearly all labelled"
        ),
        pytest.param(generate_hubs, 15, 0.9, id="roles"),
        pytest.param(generate_half_isolated, 10, 0.9, id="half isolated"),
    ],
)
def test_complete_labels_graphs_of_many_kinds_reach_floor(problem, labels_per_class, floor):
    graph, classes = problem()
    shuffled = torch.randperm(len(classes), generator=torch.Generator().manual_seed(0))
    support = torch.cat(
        [shuffled[classes[shuffled] == c][:labels_per_class] for c in classes.unique()]
    )
    query = shuffled[~torch.isin(shuffled, support)]
    predictions = complete(graph, support, classes).probabilities.argmax(1)
    assert (predictions == classes)[query].float().mean() > floor


@pytest.mark.parametrize(
    "gap",
    [
        0.07,
        pytest.param(0.02, marks=pytest.mark.xfail(strict=True, reason="a limit: see chapter 19")),
    ],
)
def test_complete_labels_shared_neighbours_near_logistic_regression(gap):
    graph, classes = generate_shared_neighbours()
    support, query = torch.randperm(800, generator=torch.Generator().manual_seed(0)).chunk(2)
    A = graph.to_scipy().toarray()
    baseline = (
        LogisticRegression().fit(A[support], classes[support]).score(A[query], classes[query])
    )
    predictions = complete(graph, support, classes).probabilities.argmax(1)
    assert (predictions == classes)[query].float().mean() > baseline - gap > 0.6


def test_complete_labels_karate_club_two_labels_recover_factions():
    club = nx.karate_club_graph()
    faction = torch.tensor([club.nodes[v]["club"] == "Officer" for v in club]).long()
    predictions = complete(Graph.from_networkx(club), [0, 33], faction).probabilities.argmax(1)
    assert (predictions == faction).sum() >= 31


@pytest.mark.parametrize("kind", KINDS)
def test_complete_labels_permuted_classes_permutes_columns(kind):
    task = sample_task(UNSEEN_SEED + 1, kind, 300)
    new_index = torch.arange(int(task.classes.max()) + 1).flip(0)
    before = complete(task.graph, task.support_index, task.classes)
    after = complete(task.graph, task.support_index, new_index[task.classes])
    assert_close(after.probabilities[:, new_index], before.probabilities, atol=2e-3, rtol=0)
    assert after.accuracy == pytest.approx(before.accuracy)


@pytest.mark.parametrize("kind", KINDS)
def test_complete_labels_permuted_nodes_and_labels_permutes_rows(kind):
    task = sample_task(UNSEEN_SEED + 2, kind, 300)
    new_index = torch.randperm(300, generator=torch.Generator().manual_seed(0))
    renumbered = Graph.from_edge_index(new_index[task.graph.edges], 300)
    before = complete(task.graph, task.support_index, task.classes)
    after = complete(
        renumbered, new_index[task.support_index].flip(0), task.classes[new_index.argsort()]
    )
    assert_close(after.probabilities[new_index], before.probabilities, atol=2e-3, rtol=0)
    assert after.accuracy == pytest.approx(before.accuracy)


@given(st.data())
def test_complete_labels_any_small_graph_gives_probabilities_and_reached(data):
    size = data.draw(st.integers(1, 12))
    node = st.integers(0, size - 1)
    network = nx.empty_graph(size)
    network.add_edges_from(data.draw(st.lists(st.tuples(node, node), max_size=25)))
    labels = data.draw(st.dictionaries(node, st.integers(0, 3), min_size=1))
    nodes, classes = [*labels], [*labels.values()]

    result = complete_labels(Graph.from_networkx(network), nodes, classes, 4, "cpu")

    assert_close(result.probabilities.sum(1), torch.ones(size))
    assert (result.probabilities[nodes, classes] == 1).all()
    assert (result.probabilities[:, [c for c in range(4) if c not in classes]] == 0).all()
    assert result.reached.tolist() == [
        any(nx.has_path(network, v, u) for u in nodes) for v in network
    ]
    assert result.majority_accuracy == max(map(classes.count, classes)) / len(classes)
    has_estimate = len(set(classes)) < len(classes)
    assert 0 <= result.accuracy <= 1 if has_estimate else np.isnan(result.accuracy)


def test_complete_labels_unreached_nodes_low_confidence():
    graph, classes = generate_blocks(3, 100, 0.08, 0.005)
    disconnected = Graph.batch([graph, Graph.from_networkx(nx.cycle_graph(8))])
    result = complete(disconnected, torch.arange(0, 300, 10), classes)
    assert not result.reached[300:].any()
    assert result.probabilities[300:].max() < 0.6


def test_complete_labels_unseen_tasks_confidence_and_estimate_match_accuracy():
    bins, gaps = [], []
    for seed in range(UNSEEN_SEED, UNSEEN_SEED + 60):
        task = sample_task(seed, num_nodes=400)
        result, query = (
            complete(task.graph, task.support_index, task.classes),
            task.query_index[:100],
        )
        bins.append(compute_confidence_bins(result.probabilities[query], task.classes[query]))
        if len(task.support_index) >= 40:
            gaps.append(result.accuracy - bins[-1]["correct"].sum() / len(query))
    assert compute_calibration_error(pd.concat(bins)) < 0.04
    assert abs(np.mean(gaps)) < 0.04


def test_complete_labels_random_labels_low_confidence():
    graph, classes = generate_blocks(2, 150, 0.06, 0.005)
    results = [
        complete(graph, torch.arange(0, 300, 3), classes[torch.randperm(300)]) for _ in range(12)
    ]
    assert np.mean([result.probabilities[1::3].amax(1).mean() for result in results]) < 0.62


@pytest.mark.parametrize(
    ("nodes", "classes", "message"),
    [
        ([], [], "at least one"),
        ([0, 1], [0], "one length"),
        ([0, 5], [0, 1], "nodes must lie between 0 and 4"),
        ([0, -1], [0, 1], "nodes must lie"),
        ([0, 1], [0, 2], "classes must lie between 0 and 1"),
        ([0, 1], [0.5, 1], "must be integers"),
        ([1, 1], [0, 1], "more than once"),
    ],
)
def test_complete_labels_invalid_labels_raises_value_error(nodes, classes, message):
    with pytest.raises(ValueError, match=message):
        complete_labels(Graph.from_networkx(nx.path_graph(5)), nodes, classes, 2)


def test_complete_labels_recall_and_auc_agree_with_accuracy():
    graph, classes = generate_blocks(2, 150, 0.03, 0.012)
    nodes = torch.cat([torch.arange(0, 150, 2), torch.arange(150, 300, 6)])
    result = complete_labels(graph, nodes, 2 * classes[nodes], 3, "cpu")
    assert np.isnan(result.recall[1]) and result.recall[0] > result.recall[2]
    assert 0.75 * result.recall[0] + 0.25 * result.recall[2] == pytest.approx(result.accuracy)
    separated = complete(generate_blocks(2, 150, 0.2, 0.001)[0], nodes, classes)
    assert (separated.auc, separated.recall, separated.has_signal) == (1, (1, 1), True)


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.4, 0.3, 0.2, 0.1]])
def test_complete_labels_random_labels_rarely_have_signal(shares):
    graph, rng = generate_blocks(2, 150, 0.06, 0.005)[0], np.random.default_rng(0)
    labels = [torch.from_numpy(rng.choice(len(shares), 300, p=shares)) for _ in range(25)]
    results = [complete(graph, torch.arange(0, 300, 2), classes) for classes in labels]
    assert sum(result.has_signal for result in results) <= 2
    assert np.isnan(results[0].auc) == (len(shares) > 2)
