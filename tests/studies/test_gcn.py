"""The supervised GCN baseline."""

from dataclasses import replace

import pytest
from torch.testing import assert_close

from gcnpt_course.studies.baselines import gcn
from gcnpt_lib import data
from gcnpt_lib.utils import use_seed

SHORT = gcn.GcnSettings(epochs=10)


def train_with_seed(dataset, settings):
    with use_seed(0):
        return gcn.train_gcn(dataset, data.node_features("demo-nodes"), settings)


@pytest.mark.parametrize("skip_connections", [False, True])
def test_train_gcn_sparse_features_equal_dense_features(skip_connections):
    dataset, settings = data.load("demo-nodes"), replace(SHORT, skip_connections=skip_connections)
    expected = train_with_seed(dataset, replace(settings, sparse_features=False))
    assert_close(train_with_seed(dataset, settings), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "change", [{"input_dropout": 0.5}, {"feature_norm": 1}, {"skip_connections": True}], ids=str
)
def test_train_gcn_option_changes_predictions(change):
    dataset, base = data.load("demo-nodes"), replace(SHORT, dropout=0)
    difference = train_with_seed(dataset, replace(base, **change)) - train_with_seed(dataset, base)
    assert difference.abs().max() > 0.01


def test_train_gcn_returns_epoch_that_validates_best():
    dataset = data.load("demo-nodes")
    val = replace(dataset.val, labels=(dataset.val.labels + 1) % 4)  # training lowers this accuracy

    def count_correct(early_stopping_epochs):
        settings = replace(SHORT, epochs=40, early_stopping_epochs=early_stopping_epochs)
        probabilities = train_with_seed(replace(dataset, val=val), settings)
        return (probabilities[val.index].argmax(1) == val.labels).sum()

    assert count_correct(50) > count_correct(None)


def test_score_gcn_cora_reaches_kipf_and_welling(real_data):
    scores = gcn.score_gcn(data.load("cora"), data.node_features("cora"), [gcn.KIPF_WELLING])
    assert scores["test"] == pytest.approx(81.5, abs=2)
