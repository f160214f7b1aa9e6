"""Tasks from a user's own graphs and labels."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gcnpt_lib.adapt import (
    FineTuningSettings,
    adapt,
    create_graph_task,
    create_link_task,
    create_node_task,
)

KARATE = nx.relabel_nodes(nx.karate_club_graph(), lambda node: f"member {33 - node}")
CLUBS = dict(KARATE.nodes(data="club"))


def get_splits(task):
    return [*task.train, task.val, task.test]


@pytest.mark.parametrize(
    "labels", [dict(reversed(CLUBS.items())), pd.Series(CLUBS).sort_index(), [*CLUBS.values()]]
)
def test_create_node_task_matches_labels_by_id(labels):
    task = create_node_task(KARATE, labels)
    actual = [
        (part.graph.ids[node], task.class_names[label])
        for part in get_splits(task)
        for node, label in zip(part.index.tolist(), part.labels.tolist(), strict=True)
    ]
    assert sorted(actual) == sorted(CLUBS.items())
    assert [part.labels.bincount().tolist() for part in get_splits(task)] == [
        [12, 12],
        [2, 2],
        [3, 3],
    ]


def test_create_node_task_list_for_permuted_integer_ids_raises():
    with pytest.raises(ValueError, match="order of its rows is ambiguous"):
        create_node_task(nx.path_graph([3, 1, 0, 5, 4, 2]), [0, 0, 0, 1, 1, 1])


def test_create_node_task_missing_labels_and_tensors():
    task = create_node_task(nx.path_graph(9), [0, 0, 0, None, np.nan, *torch.tensor([1, 1, 1, 2])])
    assert task.class_names == (0, 1, 2)
    assert sorted(torch.cat([part.index for part in get_splits(task)]).tolist()) == [
        0,
        1,
        2,
        5,
        6,
        7,
        8,
    ]
    assert task.train[0].labels.unique().tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({0: "a", 1: "b", "17": "a"}, "'17' is not in the graph"),
        ({0: "a", 1: "a"}, "a single class"),
        ({0: "a", 1: "b"}, "at least three labels"),
        (["a", "b"], "expected 9 labels, got 2"),
        ([0, 1, -1] * 3, "could be a class or mean unknown"),
        (pd.Series([*"aba"], [0, 1, 1]), "conflicting labels"),
    ],
)
def test_create_node_task_invalid_labels_raise(labels, message):
    with pytest.raises(ValueError, match=message):
        create_node_task(nx.path_graph(9), labels)


@given(st.integers(8, 20), st.floats(0.3, 0.7), st.integers(0, 99))
def test_create_link_task_splits_are_disjoint_and_hidden(size, density, seed):
    network = nx.gnm_random_graph(size, int(density * size * (size - 1) / 2), seed)
    task, seen = create_link_task(network, seed=seed), set()
    for part in get_splits(task):
        for (u, v), label in zip(part.index.T.tolist(), part.labels.tolist(), strict=True):
            assert task.class_names[label] == network.has_edge(u, v) and u != v
            assert frozenset((u, v)) not in seen
            seen.add(frozenset((u, v)))
    for part in get_splits(task):
        assert not part.graph.has_edge(*part.index).any()
    assert task.test.graph.num_edges == sum(part.labels.sum() for part in task.train)


def test_create_link_task_invalid_input_raises():
    with pytest.raises(ValueError, match="three non-edges"):
        create_link_task(nx.complete_graph(6))
    with pytest.raises(ValueError, match="same link"):
        create_link_task(nx.path_graph(4), {(0, 1): "friend", (1, 0): "foe"})


def test_create_link_task_two_classes_report_auc_only(encoder):
    signs = {(u, v): CLUBS[u] == CLUBS[v] for u, v in KARATE.edges}
    task = create_link_task(KARATE, signs)
    scores = adapt(encoder, task, FineTuningSettings(steps=2), device="cpu").score(task.test)
    assert scores.keys() == {"val", "test", "test_auc", "baseline", "baseline_auc"}


def test_create_graph_task_learns_and_names_classes(encoder):
    graphs = [create(n) for n in range(5, 15) for create in (nx.star_graph, nx.cycle_graph)]
    task = create_graph_task(graphs, ["star", "cycle"] * 10)
    adapted = adapt(encoder, task, FineTuningSettings(steps=30), device="cpu")
    classes = adapted.predict([nx.cycle_graph(20), nx.star_graph(9)]).argmax(1)
    assert [adapted.class_names[index] for index in classes] == ["cycle", "star"]
