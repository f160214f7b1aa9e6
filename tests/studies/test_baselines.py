from dataclasses import replace
from itertools import product

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from torch_geometric.nn import LabelPropagation

from gcnpt_course.studies.baselines import BASELINES, fit_logistic_regressions
from gcnpt_course.studies.baselines.degree import compute_degree_statistics
from gcnpt_course.studies.baselines.label_propagation import propagate_labels
from gcnpt_course.studies.baselines.selection import score_best
from gcnpt_lib import Graph
from gcnpt_lib.data.dataset import Dataset, Examples

CLUB = nx.disjoint_union(nx.karate_club_graph(), nx.empty_graph(1))  # and an isolated node
GRAPH = Graph.from_networkx(CLUB)


def split_round_robin(kind, num_classes, graph, index, labels):
    """Assign the examples to the three splits round-robin."""
    train, val, test = (Examples(graph, index[..., i::3], labels[i::3]) for i in range(3))
    return Dataset("toy", kind, num_classes, (train,), val, test, is_rating=kind == "link")


def create_node_task():
    """A large community and a small, sparser one. Class 1 has no member."""
    graph = nx.stochastic_block_model([36, 18], [[0.6, 0.01], [0.01, 0.4]], seed=0)
    labels = torch.tensor([2] * 36 + [0] * 18)
    return split_round_robin("node", 3, Graph.from_networkx(graph), torch.arange(54), labels)


def create_multilabel_task():
    graph = Graph.from_networkx(nx.barabasi_albert_graph(150, 2, seed=0))
    labels = (graph.degree[:, None] > torch.tensor([2, 3, 5])).float()
    return split_round_robin("multilabel", 3, graph, torch.arange(150), labels)


def create_link_task():
    """A rating is a user's bias plus an item's, and both biases raise the edge probability."""
    rng = np.random.default_rng(0)
    pairs = np.array(list(product(range(60), range(60, 120))))
    pairs = pairs[rng.random(len(pairs)) < (1 + pairs % 3).prod(1) / 9]
    index = torch.from_numpy(rng.permutation(pairs).T)
    return split_round_robin(
        "link", 5, Graph.from_edge_index(index[:, ::3], 120), index, (index % 3).sum(0)
    )


def create_graph_task():
    def create_examples(sizes):
        shapes = [shape(n) for n in sizes for shape in (nx.star_graph, nx.cycle_graph)]
        index = torch.repeat_interleave(torch.tensor([len(shape) for shape in shapes]))
        graph = Graph.batch([Graph.from_networkx(shape) for shape in shapes])
        return Examples(graph, index, torch.tensor([0, 1] * len(sizes)))

    return Dataset(
        "toy",
        "graph",
        2,
        (create_examples([4, 7, 9]),),
        create_examples([5]),
        create_examples([6, 8]),
    )


TASKS = {
    t.kind: t
    for t in (create_node_task(), create_multilabel_task(), create_link_task(), create_graph_task())
}
PAIRS = [(name, kind) for name, baseline in BASELINES.items() for kind in baseline.kinds]


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_baseline_any_task_beats_constant_without_test_labels(name, kind):
    task = TASKS[kind]
    without_test_labels = replace(
        task, test=replace(task.test, labels=torch.zeros_like(task.test.labels))
    )
    candidates = list(BASELINES[name].predict_candidates(task, 0))
    torch.testing.assert_close(
        candidates, list(BASELINES[name].predict_candidates(without_test_labels, 0))
    )
    scores, constant = score_best(task, candidates), BASELINES["constant"](task)
    assert scores.keys() == constant.keys()
    assert name == "constant" or scores["test"] > constant["test"] + 10


@pytest.mark.filterwarnings("ignore:'C' was deprecated")
@pytest.mark.parametrize("kind", ["node", "multilabel"])
def test_fit_logistic_regressions_grid_value_equals_scikit_learn_c(kind):
    task = TASKS[kind]
    splits = *task.train, task.val, task.test
    train, val, test = (compute_degree_statistics(s.graph)[s.index].numpy() for s in splits)
    [(actual, _)] = fit_logistic_regressions(task, [train, val, test], grid=[0.1])
    labels = splits[0].labels if kind == "node" else splits[0].labels[:, -1]
    expected = LogisticRegression(C=0.1, tol=1e-8).fit(train, labels.numpy()).predict_proba(val)
    np.testing.assert_allclose(actual[:, -1], expected[:, -1], atol=5e-3)


def test_score_best_selects_on_validation():
    task = TASKS["node"]
    val, test = (F.one_hot(split.labels, 3).float() for split in (task.val, task.test))
    assert score_best(task, [(1 - val, test), (val, 1 - test)]) == {"val": 100, "test": 0}


def test_constant_node_task_predicts_majority_class():
    assert BASELINES["constant"](TASKS["node"])["test"] == pytest.approx(100 * 36 / 54)


def test_constant_multilabel_task_matches_exhaustive_search():
    labels = TASKS["multilabel"].val.labels.numpy()
    sets = (np.tile(label_set, (len(labels), 1)) for label_set in product([0, 1], repeat=3))
    best = max(f1_score(labels, prediction, average="micro") for prediction in sets)
    assert BASELINES["constant"](TASKS["multilabel"])["val"] == pytest.approx(100 * best)


def test_constant_link_task_predicts_mode_majority_and_mean():
    task = TASKS["link"]
    train, test = task.train[0].labels.numpy(), task.test.labels.numpy()
    scores = BASELINES["constant"](task)
    assert scores["test"] == pytest.approx(100 * np.mean(test == np.bincount(train).argmax()))
    likes = np.mean(train >= 3) > 0.5
    assert scores["test_like"] == pytest.approx(100 * np.mean((test >= 3) == likes))
    assert scores["test_rmse"] == pytest.approx(np.mean((test - train.mean()) ** 2) ** 0.5)


def test_biases_additive_ratings_recovered():
    scores = BASELINES["biases"](TASKS["link"])
    assert scores["test_like"] > 90
    assert scores["test_rmse"] < 0.4


def test_compute_degree_statistics_matches_networkx():
    for node, row in enumerate(compute_degree_statistics(GRAPH)):
        degrees = np.log1p([CLUB.degree(other) for other in CLUB[node]] or [0])
        expected = [
            np.log1p(CLUB.degree(node)),
            degrees.min(),
            degrees.max(),
            degrees.mean(),
            degrees.std(),
        ]
        assert row.tolist() == pytest.approx(expected)


@pytest.mark.parametrize(("alpha", "hops"), [(0.5, 1), (0.9, 10), (0.99, 50)])
def test_propagate_labels_matches_pyg(alpha, hops):
    one_hot = F.one_hot(torch.arange(35) // 30).float() * (torch.arange(35) % 11 != 10)[:, None]
    expected = LabelPropagation(hops, alpha)(one_hot, GRAPH.edge_index)
    torch.testing.assert_close(propagate_labels(GRAPH, one_hot, alpha, hops), expected)


def test_label_propagation_unreached_node_gets_majority_class():
    train = Examples(GRAPH, torch.tensor([0, 32, 33]), torch.tensor([0, 1, 1]))
    isolated = Examples(GRAPH, torch.tensor([34]), torch.tensor([1]))
    task = Dataset("toy", "node", 2, (train,), isolated, isolated)
    assert BASELINES["label-propagation"](task)["test"] == 100


def test_baseline_unsupported_kind_raises():
    with pytest.raises(ValueError, match="toy is a link task, but this baseline is for node tasks"):
        BASELINES["deepwalk"](TASKS["link"])
