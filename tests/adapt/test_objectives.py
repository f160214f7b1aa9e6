"""Regression, several labels, the user's own split, and scores beside their baselines."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import f1_score, r2_score, roc_auc_score, root_mean_squared_error
from torch.testing import assert_close

from gcnpt_lib.adapt import (
    Adapted,
    ExtractionSettings,
    FineTuningSettings,
    adapt,
    create_graph_task,
    create_link_task,
    create_node_task,
    scoring,
)
from gcnpt_lib.adapt import adapted as adapted_module
from gcnpt_lib.adapt.prepared import split_graphs

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
NETWORK = nx.gnm_random_graph(300, 450, seed=0)
X = np.random.default_rng(0).normal(size=(300, 3))
LINEAR = ExtractionSettings(steps=80, depth=0, dropout=0, encoder_weight=0.1)
PATHS = [nx.path_graph(size) for size in range(2, 42)]


def add_gaps(values):
    return np.where(np.random.default_rng(1).random(values.shape) < 0.3, np.nan, values)


@pytest.mark.parametrize("device", DEVICES)
def test_regression_with_gaps_predicts_in_label_units(encoder, device, tmp_path, caplog):
    values = X[:, :2] * [1000, 0.01] + [5e4, -3]
    task = create_node_task(NETWORK, add_gaps(values), features=X, regression=True)
    adapt(encoder, task, LINEAR, device=device).save(tmp_path / "model")
    adapted = Adapted.load(tmp_path / "model", device)
    assert r2_score(values, adapted.predict(NETWORK, features=X).cpu()) > 0.95

    scores, predictions = adapted.score(task.test), adapted.predict(task.test).cpu()
    columns = zip(task.test.labels.T, predictions.T, strict=True)
    pairs = [(y[~y.isnan()], p[~y.isnan()]) for y, p in columns]
    expected = {
        "test": 100 * np.mean([r2_score(*pair) for pair in pairs]),
        "test_rmse": np.mean([root_mean_squared_error(*pair) for pair in pairs]),
        "baseline_rmse": np.mean([y.std(correction=0) for y, _ in pairs]),
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected, rel=1e-3)
    assert "no better" not in caplog.text


@pytest.mark.parametrize("device", DEVICES)
def test_several_labels_with_gaps_score_known_entries(encoder, device):
    task = create_node_task(NETWORK, add_gaps((X > 0.3).astype(float)), features=X)
    adapted = adapt(encoder, task, LINEAR, device=device)
    scores, predictions = adapted.score(task.test), adapted.predict(task.test).cpu()
    labels, is_known = task.test.labels, ~task.test.labels.isnan()
    areas = [roc_auc_score(labels[k, i], predictions[k, i]) for i, k in enumerate(is_known.T)]
    f1 = f1_score(labels[is_known], predictions[is_known] >= adapted.threshold)
    assert (scores["test_auc"], scores["test"]) == pytest.approx((100 * np.mean(areas), 100 * f1))
    assert scores["test_auc"] > 95 and scores["baseline_auc"] == 50


def test_graph_regression_without_settings_predicts_size(encoder):
    task = create_graph_task(PATHS, [len(path) + 0.5 for path in PATHS], regression=True)
    scores = adapt(encoder, task).score(task.test)
    assert scores["test_rmse"] < scores["baseline_rmse"] / 3


def test_link_regression_predicts_sum_of_endpoint_features(encoder):
    weights = {(u, v): X[u, 0] + X[v, 0] for u, v in NETWORK.edges}
    task = create_link_task(NETWORK, weights, features=X, regression=True)
    assert adapt(encoder, task, LINEAR).score(task.test)["test"] > 90


@pytest.mark.parametrize("regression", [False, True])
def test_score_unpredictable_labels_warns(encoder, regression, caplog):
    labels = np.random.default_rng(2).integers(3, size=300)
    task = create_node_task(NETWORK, labels, features=X, regression=regression)
    adapted = adapt(encoder, task, LINEAR)
    adapted.score(task.test, warn=False)
    assert "no better" not in caplog.text
    adapted.score(task.test)
    assert "no better than a constant" in caplog.text


def test_describe_weakness_rare_class_is_judged_by_auc():
    labels = (torch.arange(1000) < 30).long()
    positive = (torch.randn(1000) + 1.2 * labels - 6).sigmoid()  # never the predicted class
    arguments = "node", torch.stack([1 - positive, positive], 1), labels
    scores = scoring.compute_test_scores(*arguments, 0.5, False)
    scores |= scoring.compute_baseline_scores(*arguments, False)
    assert scores["test"] == scores["baseline"] == 97
    assert scores["test_auc"] == pytest.approx(100 * roc_auc_score(labels, positive))
    assert not scoring.describe_weakness(*arguments, scores)


@pytest.mark.parametrize("num_classes", [2, 5])
def test_is_above_baseline_chance_passes_about_one_time_in_twenty(num_classes):
    draws = [
        (torch.randn(100, num_classes), torch.randint(num_classes, (100,))) for _ in range(400)
    ]
    passes = [scoring.is_above_baseline("node", z.softmax(1), labels) for z, labels in draws]
    assert 0.01 < np.mean(passes) < 0.11


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda ids: [str(node) for node in ids],
        lambda ids: torch.isin(torch.arange(12), torch.tensor(ids)),
        lambda ids: pd.Series({node: node in ids for node in reversed(range(12))}),
    ],
)
def test_create_node_task_uses_given_split(convert):
    split = [0, 1, 2, 3, 11], [4, 5], [9, 8]
    task = create_node_task(nx.path_graph(12), [0, 1] * 5 + [0, None], split=[*map(convert, split)])
    indices = [part.index.tolist() for part in (*task.train, task.val, task.test)]
    assert indices == [[0, 1, 2, 3], [4, 5], [8, 9]]


@pytest.mark.parametrize(
    ("split", "message"),
    [
        (([0, 1], [2], [1]), "training and test sets share"),
        (([0, 1], [2]), "split must be"),
        (([0, 1], [], [3]), "none may be empty"),
        (([0, 1], [2], [99]), "99"),
        (([0, 1], [2], [5]), "test set has no labelled example"),
        (([0, 1], [2], [True, False]), "mask must have 6 entries"),
    ],
)
def test_create_node_task_invalid_split_raises(split, message):
    with pytest.raises(ValueError, match=message):
        create_node_task(nx.path_graph(6), [0, 1, 0, 1, 0, None], split=split)


def test_split_graphs_keeps_each_graph_with_its_label():
    split = range(30), range(30, 35), range(35, 40)
    [train] = create_graph_task(PATHS, [*map(len, PATHS)], regression=True, split=split).train
    batches = split_graphs(train, torch.randperm(30), 8)
    assert [len(batch.labels) for batch in batches] == [8, 8, 7, 7]
    for batch in batches:
        assert batch.index.bincount().tolist() == batch.labels[:, 0].tolist()
        assert batch.graph.num_edges == (batch.labels - 1).sum()
    assert sorted(torch.cat([b.labels[:, 0] for b in batches]).tolist()) == [*range(2, 32)]


def test_predict_many_graphs_in_passes_keeps_order(encoder, monkeypatch):
    adapted = adapt(encoder, create_graph_task(PATHS, [0, 1] * 20), FineTuningSettings(steps=2))
    expected = adapted.predict(PATHS)
    monkeypatch.setattr(adapted_module, "GRAPHS_PER_PASS", 7)
    assert_close(adapted.predict(PATHS), expected)


def test_load_keeps_tuple_class_names(encoder, tmp_path):
    task = create_node_task(nx.path_graph(8), {node: ("a", (node % 2,)) for node in range(8)})
    adapt(encoder, task, ExtractionSettings(steps=1)).save(tmp_path / "model")
    assert Adapted.load(tmp_path / "model").class_names == (("a", (0,)), ("a", (1,)))


def test_create_node_task_ambiguous_masks_raise():
    table = pd.DataFrame({"node": [3, 1, 0, 5, 4, 2], "label": [0, 1] * 3})
    masks = [table.index // 2 == part for part in range(3)]
    with pytest.raises(ValueError, match="ambiguous"):
        create_node_task(nx.path_graph(table.node), table, split=masks)
    with pytest.raises(ValueError, match="row numbers"):
        create_node_task(nx.path_graph(6), table, split=[*map(pd.Series, masks)])


def test_create_node_task_target_below_float32_resolution_raises():
    with pytest.raises(ValueError, match="subtract its mean"):
        create_node_task(NETWORK, 1.7e9 + 15 * X[:, 0], regression=True)
