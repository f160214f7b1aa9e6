"""The study's encoders and its linear probe, against direct formulas."""

from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close

from gcnpt_course.studies.baselines import selection
from gcnpt_course.studies.baselines.selection import PROBE_INVERSE_PENALTIES, evaluate_linear_probe
from gcnpt_course.studies.self_supervised.models import ModelSettings, PygEncoder
from gcnpt_lib import Graph, data

GRAPH = Graph.from_networkx(nx.karate_club_graph())


def test_pyg_encoder_gcn_matches_the_dense_formula(dense_propagation, assert_same_function):
    encoder, x = PygEncoder(7, ModelSettings(8, activation="relu")), torch.randn(34, 7).relu()
    expected = x
    for conv in encoder.model.convs:
        expected = (dense_propagation(GRAPH) @ expected @ conv.lin.weight.T + conv.bias).relu()
    assert_same_function(encoder(x, GRAPH.edge_index), expected, encoder.parameters())


@pytest.mark.parametrize("options", [{"dropout": 0.5, "num_heads": 2}, {"normalize": True}])
def test_pyg_encoder_dropout_and_normalization_apply_in_training_only(options):
    settings, inputs = ModelSettings(8, **options), (torch.randn(34, 7), GRAPH.edge_index)
    encoder = PygEncoder(7, settings)
    plain = PygEncoder(7, replace(settings, dropout=0, normalize=False))
    plain.load_state_dict(encoder.state_dict())
    assert not torch.allclose(encoder(*inputs), plain(*inputs), atol=1e-3)
    assert_close(encoder.eval()(*inputs), plain(*inputs))


def test_evaluate_linear_probe_wide_embeddings_matches_the_unreduced_fit(monkeypatch):
    # At the default tolerance, the solver stops at a point that depends on the basis.
    exact_regression = partial(LogisticRegression, tol=1e-9)
    monkeypatch.setattr(selection, "LogisticRegression", exact_regression)
    dataset = data.load("demo-nodes")
    z = dataset.val.graph.propagate(data.node_features("demo-nodes"))
    [train], val, rows = dataset.train, dataset.val, F.normalize(z.double())
    models = [
        exact_regression(max_iter=1000).fit(rows[train.index], train.labels, np.full(80, weight))
        for weight in PROBE_INVERSE_PENALTIES  # a weight of C equals the penalty 1 / C
    ]
    expected = 100 * max(model.score(rows[val.index], val.labels) for model in models)
    assert evaluate_linear_probe(z, dataset)["val"] == pytest.approx(expected, abs=1e-3)


def test_evaluate_linear_probe_permuted_test_labels_change_only_the_test_score():
    dataset = data.load("demo-nodes")
    z = dataset.val.graph.propagate(data.node_features("demo-nodes"), 2)
    permuted = replace(dataset, test=replace(dataset.test, labels=dataset.test.labels.roll(1)))
    before, after = evaluate_linear_probe(z, dataset), evaluate_linear_probe(z, permuted)
    assert after["val"] == before["val"]
    assert after["test"] < 20 < 80 < before["test"]
