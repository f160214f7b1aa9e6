import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

from gcnpt_lib import data

KINDS = {
    "demo-nodes": "node",
    "demo-graphs": "multilabel",
    "demo-links": "link",
    "demo-molecules": "graph",
}


def compute_degree_features(examples, kind):
    degree = examples.graph.degree.numpy()
    neighbor_degree = examples.graph.to_scipy() @ degree / degree.clip(min=1)
    features, index = np.stack([degree, neighbor_degree], axis=1), examples.index.numpy()
    if kind == "graph":
        return np.array([features[index == i].mean(axis=0) for i in range(len(examples.labels))])
    return np.hstack(features[index]) if kind == "link" else features[index]


@pytest.mark.parametrize(("name", "kind"), KINDS.items())
def test_load_built_in_set_degrees_beat_best_constant(name, kind):
    dataset = data.load(name)
    assert (dataset.name, dataset.kind) == (name, kind)
    model = RandomForestClassifier(20, min_samples_leaf=5, random_state=0).fit(
        np.concatenate([compute_degree_features(examples, kind) for examples in dataset.train]),
        torch.cat([examples.labels for examples in dataset.train]).numpy(),
    )
    labels = dataset.test.labels.numpy()
    score = f1_score(
        labels, model.predict(compute_degree_features(dataset.test, kind)), average="micro"
    )
    if kind == "multilabel":
        frequencies = labels.mean(axis=0)
        constants = [
            np.broadcast_to(frequencies >= threshold, labels.shape) for threshold in frequencies
        ]
    else:
        constants = [np.full_like(labels, label) for label in range(dataset.num_classes)]
    assert score > max(f1_score(labels, constant, average="micro") for constant in constants) + 0.1


@pytest.mark.parametrize("name", KINDS)
def test_load_built_in_set_ignores_seed(name):
    assert data.content_hash(data.load(name)) == data.content_hash(data.load(name, seed=5))


def test_load_demo_nodes_sparse_and_homophilous():
    graph, field = data.load("demo-nodes").test.graph, data.node_labels("demo-nodes")
    u, v = graph.edges
    assert 3 < graph.degree.float().mean() < 5
    assert 0.75 < (field[u] == field[v]).float().mean() < 0.95


def test_load_demo_links_bipartite_without_held_out_edges():
    dataset = data.load("demo-links")
    (train,), graph = dataset.train, dataset.test.graph
    assert train.index[0].max() < train.index[1].min()
    assert torch.equal(graph.edges, train.index)
    for held_out in (dataset.val, dataset.test):
        assert not graph.has_edge(*held_out.index).any()
        assert not graph.has_edge(*held_out.index.flip(0)).any()
