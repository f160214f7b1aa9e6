"""Classification with node features: preprocessing, ridge regression, pooling and the whole."""

import networkx as nx
import numpy as np
import pytest
import scipy.sparse
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.integrate import trapezoid
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge
from torch.testing import assert_close

from gcnpt_lib import Graph
from gcnpt_lib.completion import FoldMasks, complete_labels
from gcnpt_lib.completion.pooling import fit_pool
from gcnpt_lib.completion.ridge import predict_by_ridge
from gcnpt_lib.preprocessing import compute_principal_components, preprocess_features

RANDOM_GRAPH = Graph.from_networkx(nx.gnm_random_graph(600, 1800, seed=0))
COMMUNITIES = Graph.from_networkx(nx.planted_partition_graph(3, 200, 0.02, 0.003, seed=0))
CLASSES = torch.arange(600) // 200
TRAIN = torch.arange(0, 600, 5)
Z = np.random.default_rng(0).normal(size=(600, 8))
WORDS = np.random.default_rng(1).poisson(0.05, (600, 300))


def predict(graph, features, classes=CLASSES):
    return complete_labels(graph, TRAIN, classes[TRAIN], 3, "cpu", features=features).probabilities


def compute_accuracy(graph, features, classes=CLASSES):
    classes = torch.as_tensor(classes).long()
    is_correct = predict(graph, features, classes).argmax(1) == classes
    return float(is_correct[torch.arange(600) % 5 > 0].float().mean())


@pytest.mark.parametrize(
    ("features", "classes", "floor"),
    [
        pytest.param(Z + 2.5 * np.eye(8)[CLASSES], CLASSES, 0.88, id="linear"),
        pytest.param(Z[:, :1], Z[:, 0] > 0, 0.9, id="one column"),
        pytest.param(Z[:, :2], Z[:, 0] * Z[:, 1] > 0, 0.8, id="xor"),
        pytest.param(np.c_[np.eye(3)[CLASSES], 1e9 * Z], CLASSES, 0.99, id="category"),
        pytest.param(Z, RANDOM_GRAPH.to_scipy() @ Z[:, 0] > 0, 0.8, id="neighbours' features"),
    ],
)
def test_complete_labels_informative_features_on_random_graph_reach_floor(features, classes, floor):
    assert compute_accuracy(RANDOM_GRAPH, None, classes) < 0.7
    assert compute_accuracy(RANDOM_GRAPH, features, classes) > floor


def test_complete_labels_weak_features_and_weak_structure_beat_each_alone():
    x = Z + 1.2 * np.eye(8)[CLASSES]
    features_alone = LogisticRegression().fit(x[TRAIN], CLASSES[TRAIN]).score(x, CLASSES)
    structure_alone = compute_accuracy(COMMUNITIES, None)
    assert compute_accuracy(COMMUNITIES, x) > max(features_alone, structure_alone) + 0.04


@pytest.mark.parametrize("features", [Z, WORDS, np.eye(600)], ids=["noise", "words", "identity"])
def test_complete_labels_useless_features_lose_under_a_point(features):
    assert compute_accuracy(COMMUNITIES, features) > compute_accuracy(COMMUNITIES, None) - 0.01


@pytest.mark.parametrize(
    "features",
    [
        np.ones((600, 3)),
        np.full((600, 2), np.nan),
        np.zeros((600, 0)),
        scipy.sparse.csr_array((600, 9)),
    ],
)
def test_complete_labels_constant_features_equal_no_features(features):
    assert torch.equal(predict(COMMUNITIES, features), predict(COMMUNITIES, None))


def test_complete_labels_missing_values_and_outlier_lose_little():
    x = Z + 3 * np.eye(8)[CLASSES]
    x[np.random.default_rng(2).random(x.shape) < 0.1] = np.nan
    x[1], x[:, 7], x[5, :3] = np.nan, np.nan, 1e9
    assert compute_accuracy(RANDOM_GRAPH, x) > 0.85


def test_complete_labels_permuted_nodes_permutes_probabilities():
    x, order = np.c_[Z + np.eye(8)[CLASSES], WORDS], torch.randperm(600)
    graph = Graph.from_edge_index(order[COMMUNITIES.edges], 600)
    after = complete_labels(graph, order[TRAIN], CLASSES[TRAIN], 3, features=x[order.argsort()])
    assert_close(after.probabilities[order], predict(COMMUNITIES, x), atol=0.01, rtol=0)


@pytest.mark.parametrize(
    "convert",
    [
        scipy.sparse.csr_array,
        scipy.sparse.coo_matrix,
        np.asfortranarray,
        np.ndarray.tolist,
        lambda x: torch.tensor(x, requires_grad=True),
        lambda x: torch.tensor(x).to_sparse(),
    ],
)
def test_preprocess_features_any_container_same_result_and_input_unchanged(convert):
    x = np.c_[Z, WORDS[:, :20]].astype(np.float32)
    x[3, 2] = x[4, 12] = np.nan
    original, converted = x.copy(), convert(x)
    expected = preprocess_features(x, 600)
    assert_close(preprocess_features(converted, 600), expected, atol=2e-3, rtol=0)
    np.testing.assert_array_equal(x, original)
    if scipy.sparse.issparse(converted):
        np.testing.assert_array_equal(converted.toarray(), original)


def test_preprocess_features_changed_units_same_result():
    rescaled = (Z + 1e6) * 10.0 ** np.arange(-12, 20, 4)
    assert_close(preprocess_features(rescaled, 600), preprocess_features(Z, 600), atol=5e-3, rtol=0)


@pytest.mark.parametrize("num_words", [20, 300])
def test_compute_principal_components_leading_columns_equal_scikit_learn(num_words):
    dense, words = (Z * np.arange(1, 9)).astype(np.float32), WORDS[:, :num_words].astype(np.float32)
    actual, _, _ = compute_principal_components(dense, scipy.sparse.csr_array(words))
    expected = PCA(8, svd_solver="full").fit_transform(np.c_[dense, words])
    assert actual.shape == (600, min(8 + num_words, 256))
    np.testing.assert_allclose(actual[:, :8].abs(), np.abs(expected), atol=0.02)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (Z[1:], r"shape \[600, features\], got \[599, 8\]"),
        (Z[:, 0], r"shape \[600, features\], got \[600\]"),
        (np.where(Z > 2, -np.inf, Z), "finite"),
        (scipy.sparse.csr_array(np.where(Z > 2, np.inf, 0)), "finite"),
        (Z.astype(str), "real numbers"),
    ],
)
def test_complete_labels_invalid_features_raises_value_error(features, message):
    with pytest.raises(ValueError, match=message):
        predict(COMMUNITIES, features)


@given(st.data())
def test_complete_labels_any_small_features_gives_probabilities(data):
    size = data.draw(st.integers(1, 10))
    values = st.sampled_from([0, 0, 1, -1, 0.5, 1e30, 1e-30, 1e-44, np.nan])
    x = data.draw(arrays(np.float64, (size, data.draw(st.integers(1, 4))), elements=values))
    graph = Graph.from_networkx(nx.gnm_random_graph(size, data.draw(st.integers(0, 12)), seed=0))
    labels = data.draw(st.dictionaries(st.integers(0, size - 1), st.integers(0, 2), min_size=1))
    result = complete_labels(graph, [*labels], [*labels.values()], 3, "cpu", features=x)
    assert_close(result.probabilities.sum(1), torch.ones(size))
    assert not preprocess_features(x, size).isnan().any()


def test_predict_by_ridge_every_kind_of_row_equals_scikit_learn():
    masks, h = FoldMasks(RANDOM_GRAPH, TRAIN, CLASSES[TRAIN], nested=True), torch.tensor(Z).float()
    scores, Y = predict_by_ridge(masks, h, 2.0), F.one_hot(CLASSES).double()
    for split in masks.splits[0], masks.splits[3]:
        train = masks.nodes[split.train_mask]
        for row in [1, *split.validation.index[:3], *split.test.index[:3]]:
            node = split.nodes[row]
            others = train[train != node]
            fitted = Ridge(alpha=2).fit(Z[others], Y[others]).predict(Z[[int(node)]])[0]
            expected = torch.tensor(fitted) - Y[others].mean(0)
            assert_close(scores[split.rows][row], expected.float())


def test_fit_pool_unit_prior_equals_logistic_regression_with_non_negative_weights():
    y = (Z[:, 0] + 0.5 * Z[:, 1] - Z[:, 2] + Z[:, 3] > 0).astype(int)
    weights, _ = fit_pool(np.stack([0 * Z[:, :3], Z[:, :3]], 1), y, [(0, 1)] * 3)
    expected = LogisticRegression(fit_intercept=False).fit(Z[:, :2], y).coef_[0]
    np.testing.assert_allclose(weights, [*expected, 0], atol=2e-3)


def test_fit_pool_one_input_evidence_equals_numerical_integral():
    x, y = (Z[:, :3] + np.eye(3)[CLASSES])[::10, :, None], CLASSES[::10].numpy()
    grid = np.linspace(-1, 3, 400)
    likelihood = np.exp(log_softmax(x * grid, axis=1)[np.arange(60), y].sum(0))
    expected = np.log(trapezoid(likelihood * norm.pdf(grid, 0.8, 0.4), grid))
    assert fit_pool(x, y, [(0.8, 0.4)])[1] == pytest.approx(expected, abs=0.02)


@pytest.mark.cuda
def test_complete_labels_on_cuda_equals_cpu():
    x = Z + np.eye(8)[CLASSES]
    on_cuda = complete_labels(COMMUNITIES, TRAIN, CLASSES[TRAIN], 3, "cuda", features=x)
    assert_close(on_cuda.probabilities, predict(COMMUNITIES, x), atol=0.01, rtol=0)
