from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gcnpt_lib import data
from gcnpt_lib.data.assemble import unbatch_graphs
from gcnpt_lib.graph import Graph


def get_nodes(examples):
    return set(examples.index.tolist())


def test_folds_nodes_stratified_and_tested_once():
    labels, folds = data.node_labels("demo-nodes"), data.folds("demo-nodes")
    assert sorted(node for fold in folds for node in get_nodes(fold.test)) == list(range(600))
    for fold in folds:
        splits = (*fold.train, fold.val, fold.test)
        assert sorted(node for examples in splits for node in get_nodes(examples)) == list(
            range(600)
        )
        assert fold.test.labels.bincount().tolist() == [15] * 4
        assert sorted(fold.val.labels.bincount().tolist()) == [13, 13, 14, 14]
        assert all(torch.equal(examples.labels, labels[examples.index]) for examples in splits)


def test_folds_graphs_partition_data_set():
    def list_graphs(*splits):
        return sorted(
            (graph.edges.tolist(), label)
            for examples in splits
            for graph, label in zip(
                unbatch_graphs(examples.graph.edge_index.numpy(), examples.index.numpy()),
                examples.labels.tolist(),
                strict=True,
            )
        )

    dataset, folds = data.load("demo-molecules"), data.folds("demo-molecules")
    all_graphs = list_graphs(*dataset.train, dataset.val, dataset.test)
    assert list_graphs(*(fold.test for fold in folds)) == all_graphs
    for fold in folds:
        assert list_graphs(*fold.train, fold.val, fold.test) == all_graphs
        assert fold.test.labels.bincount().tolist() == [10, 10]
        assert fold.val.labels.bincount().tolist() == [9, 9]


def test_folds_same_seed_same_split():
    first, repeated, other = (data.content_hash(data.folds("demo-nodes", s)[3]) for s in (1, 1, 2))
    assert first == repeated != other


def test_splits_unlabelled_nodes_excluded(real_data):
    for fold in [*data.folds("citeseer"), data.with_labels_per_class("citeseer", 100)]:
        assert min(examples.labels.min() for examples in (*fold.train, fold.val, fold.test)) == 0


@settings(max_examples=8)
@given(k=st.integers(1, 19), seed=st.integers(0, 2**32 - 1))
def test_with_labels_per_class_any_k_balanced_nested_and_disjoint(k, seed):
    default = data.load("demo-nodes")
    few, more = (data.with_labels_per_class("demo-nodes", n, seed) for n in (k, k + 1))
    (train,) = few.train
    assert train.labels.bincount().tolist() == [k] * 4
    assert torch.equal(train.labels, data.node_labels("demo-nodes")[train.index])
    assert get_nodes(train) < get_nodes(more.train[0])
    assert (get_nodes(few.val), get_nodes(few.test)) == (
        get_nodes(default.val),
        get_nodes(default.test),
    )
    assert get_nodes(train).isdisjoint(get_nodes(few.val) | get_nodes(few.test))


def test_with_labels_per_class_other_seed_other_nodes():
    first, other = (data.with_labels_per_class("demo-nodes", 5, seed) for seed in (0, 1))
    assert get_nodes(first.train[0]) != get_nodes(other.train[0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: data.load("corra"), "one of cora, .* got 'corra'"),
        (lambda: data.folds("demo-links"), "one of .*mutag.* got 'demo-links'"),
        (lambda: data.node_labels("demo-molecules"), "one of .*usa"),
        (lambda: data.node_features("usa"), "only cora, .* have node features, got 'usa'"),
        (lambda: data.with_labels_per_class("demo-nodes", 0), "from 1 to 20"),
        (lambda: data.with_labels_per_class("demo-nodes", 21), "from 1 to 20"),
    ],
)
def test_loaders_invalid_argument_raise_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(sizes=st.lists(st.integers(1, 6), min_size=1, max_size=5), seed=st.integers(0, 99))
def test_unbatch_graphs_random_batch_inverts_batch(sizes, seed):
    rng = np.random.default_rng(seed)
    graphs = [Graph.from_edge_index(rng.integers(n, size=(2, n)), n) for n in sizes]
    parts = unbatch_graphs(Graph.batch(graphs).edges.numpy(), np.repeat(range(len(sizes)), sizes))
    for part, graph in zip(parts, graphs, strict=True):
        assert torch.equal(part.edge_index, graph.edge_index)
        assert (part.num_nodes, part.degree_bound) == (graph.num_nodes, graph.degree_bound)


def test_content_hash_any_change_except_name_differs():
    dataset = data.load("demo-graphs")
    test = dataset.test
    variants = [
        dataset,
        replace(dataset, kind="node"),
        replace(dataset, num_classes=13),
        replace(dataset, train=dataset.train[::-1]),
        replace(dataset, val=test, test=dataset.val),
        replace(dataset, test=replace(test, labels=1 - test.labels)),
        replace(dataset, test=replace(test, labels=test.labels + 0.5)),
        replace(dataset, test=replace(test, labels=test.labels * torch.nan)),
        replace(dataset, test=replace(test, graph=replace(test.graph, x=torch.zeros(300, 2)))),
        replace(dataset, test=replace(test, graph=replace(test.graph, x=torch.ones(300, 2) / 2))),
        replace(dataset, test=replace(test, index=test.index.flip(0))),
        replace(dataset, test=replace(test, graph=test.graph.keep_edges(torch.arange(9)))),
        replace(dataset, test=replace(test, graph=Graph.from_edge_index(test.graph.edges, 999))),
    ]
    assert len(set(map(data.content_hash, variants))) == len(variants)
    assert data.content_hash(replace(dataset, name="other")) == data.content_hash(dataset)


def test_content_hash_built_in_set_is_stable():
    # Recorded runs are matched to their data by this hash: if it changes, they all run again.
    assert data.content_hash(data.load("demo-nodes")).startswith("3fc5910253d6")
