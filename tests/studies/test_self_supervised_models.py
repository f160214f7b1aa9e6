"""The self-supervised encoders and losses, against PyTorch Geometric and direct formulas."""

from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cosine
from sklearn.linear_model import LogisticRegression
from torch.testing import assert_close
from torch_geometric.nn import DeepGraphInfomax, GATConv, GCNConv

from gcnpt_course.studies.baselines import selection
from gcnpt_course.studies.self_supervised import (
    DGI,
    GRACE,
    FeatureEncoder,
    FeatureEncoderSettings,
    GraphMAE,
    WordSource,
    compute_info_nce,
    compute_scaled_cosine_error,
    evaluate_linear_probe,
    to_sparse_matrix,
)
from gcnpt_course.studies.self_supervised.encoder import aggregate_with_attention
from gcnpt_course.studies.self_supervised.training import (
    INVERSE_PENALTIES,
    RunSettings,
    run_training_steps,
)
from gcnpt_lib import Graph, data
from gcnpt_lib.utils import use_seed

quick = settings(max_examples=15, deadline=None, derandomize=True)


def create_inputs(num_nodes=20, seed=0, edge_probability=0.15):
    """A sparse random graph, which may have isolated nodes, and features with empty rows."""
    torch.manual_seed(seed)
    graph = Graph.from_networkx(nx.gnp_random_graph(num_nodes, edge_probability, seed=seed))
    return graph, torch.rand(num_nodes, 7) * (torch.rand(num_nodes, 7) < 0.3)


def create_encoder(**options):
    encoder = FeatureEncoder(7, FeatureEncoderSettings(width=8, **options))
    for layer in encoder.layers:
        torch.nn.init.normal_(layer.bias)
    return encoder


def encode_with_pyg(encoder, graph, x):
    weights = [encoder.input_weight.T, *(linear.weight for linear in encoder.linears)]
    num_heads = encoder.settings.num_heads
    for weight, layer in zip(weights, encoder.layers, strict=True):
        parameters = {"lin.weight": weight, "bias": layer.bias}
        if num_heads:
            conv = GATConv(x.shape[1], len(weight) // num_heads, num_heads)
            parameters |= {"att_src": layer.attention[:1], "att_dst": layer.attention[1:]}
        else:
            conv = GCNConv(x.shape[1], len(weight))
        x = layer.activation(torch.func.functional_call(conv, parameters, (x, graph.edge_index)))
    return x


def assert_same_values_and_gradients(actual, expected, model):
    assert_close(actual, expected)
    gradients = [
        torch.autograd.grad(output.square().mean(), [*model.parameters()], retain_graph=True)
        for output in (actual, expected)
    ]
    assert_close(*gradients, rtol=1e-4, atol=1e-5)


@quick
@given(st.integers(1, 30), st.sampled_from([0, 1, 4]), st.integers(1, 3), st.integers(0, 99))
def test_feature_encoder_random_graph_matches_pyg(num_nodes, num_heads, depth, seed):
    graph, x = create_inputs(num_nodes, seed)
    encoder = create_encoder(depth=depth, num_heads=num_heads)
    actual = encoder(graph, to_sparse_matrix(x))
    assert_same_values_and_gradients(actual, encode_with_pyg(encoder, graph, x), encoder)


@pytest.mark.parametrize("rates", [{"dropout": 0.5}, {"attention_dropout": 0.5}])
def test_feature_encoder_dropout_applies_in_training_only(rates):
    graph, x = create_inputs()
    encoder, features = create_encoder(num_heads=2, **rates), to_sparse_matrix(x)
    expected = encode_with_pyg(encoder, graph, x)
    assert not torch.allclose(encoder(graph, features), expected, atol=1e-3)
    assert_close(encoder.eval()(graph, features), expected)


@pytest.mark.parametrize(
    ("options", "message"), [({"depth": 0}, "depth"), ({"width": 10, "num_heads": 4}, "num_heads")]
)
def test_feature_encoder_settings_invalid_value_raises(options, message):
    with pytest.raises(ValueError, match=message):
        FeatureEncoderSettings(**options)


def test_aggregate_with_attention_large_scores_stay_finite():
    graph, x = create_inputs()
    assert aggregate_with_attention(graph, x[:, None], 1e4 * torch.randn(2, 1, 20)).isfinite().all()


def test_dgi_same_permutation_matches_pyg():
    graph, x = create_inputs()
    model = DGI(create_encoder(depth=1))
    reference = DeepGraphInfomax(8, torch.nn.Identity(), None, None)
    reference.weight = model.discriminator
    with use_seed(0):
        permutation = torch.randperm(len(x))
    real, corrupted = (encode_with_pyg(model.encoder, graph, z) for z in (x, x[permutation]))
    with use_seed(0):
        actual = model(graph, to_sparse_matrix(x))
    expected = reference.loss(real, corrupted, real.mean(dim=0).sigmoid())
    assert_same_values_and_gradients(actual, expected, model)


def compute_info_nce_by_node(first, second, temperature):
    """Eqs. 1 and 2 of Zhu et al. 2020."""
    losses = []
    for anchors, others in ((first, second), (second, first)):
        for index, anchor in enumerate(anchors):
            inter = (F.cosine_similarity(anchor[None], others) / temperature).exp()
            intra = (F.cosine_similarity(anchor[None], anchors) / temperature).exp()
            denominator = inter.sum() + intra[:index].sum() + intra[index + 1 :].sum()
            losses.append(-(inter[index] / denominator).log())
    return torch.stack(losses).mean()


@quick
@given(st.sampled_from([1, 2, 9, 70]), st.floats(0.1, 2), st.integers(0, 99))
def test_compute_info_nce_random_views_matches_the_formula(num_nodes, temperature, seed):
    torch.manual_seed(seed)
    views = torch.nn.ParameterList(torch.randn(2, num_nodes, 5).unbind())
    actual = compute_info_nce(*views, temperature)
    assert_same_values_and_gradients(actual, compute_info_nce_by_node(*views, temperature), views)


def test_grace_same_draws_matches_dense_augmentation():
    graph, x = create_inputs(edge_probability=0.3)
    model = GRACE(create_encoder(), (0.2, 0.5), (0.6, 0.3), temperature=0.4, batch_size=12)
    views = []
    with use_seed(0):
        for edge_rate, feature_rate in ((0.2, 0.6), (0.5, 0.3)):
            kept = torch.randperm(graph.num_edges)[: round((1 - edge_rate) * graph.num_edges)]
            view = Graph.from_edge_index(graph.edges[:, kept], len(x))
            views.append((view, x * (torch.rand(7) >= feature_rate)))
        batch = torch.randperm(len(x))[:12]
    outputs = [model.projection_head(encode_with_pyg(model.encoder, *v))[batch] for v in views]
    with use_seed(0):
        actual = model(graph, to_sparse_matrix(x))
    assert_same_values_and_gradients(actual, compute_info_nce_by_node(*outputs, 0.4), model)


@pytest.mark.parametrize("gamma", [1, 2.5])
def test_compute_scaled_cosine_error_random_rows_matches_scipy(gamma):
    predicted, target = torch.randn(2, 9, 4, generator=torch.Generator().manual_seed(0))
    expected = np.mean([cosine(a, b) ** gamma for a, b in zip(predicted, target, strict=True)])
    actual = compute_scaled_cosine_error(predicted, target, gamma)
    assert actual.item() == pytest.approx(expected, rel=1e-5)


def test_compute_scaled_cosine_error_zero_row_counts_as_one():
    rows = torch.tensor([[0.0, 0], [1, 2]])
    assert compute_scaled_cosine_error(rows, rows.flip(0), 3) == 1


def test_graphmae_same_mask_matches_dense_pyg_model():
    graph, x = create_inputs(edge_probability=0.3)
    model = GraphMAE(create_encoder(num_heads=2), mask_rate=0.4, replace_rate=0.25, gamma=2)
    torch.nn.init.normal_(model.mask_token)
    torch.nn.init.normal_(model.decoder.bias)
    with use_seed(0):
        masked, substitutes = torch.randperm(20)[:8], torch.randint(20, (2,))
    corrupted = x.clone()
    corrupted[masked[2:]], corrupted[masked[:2]] = model.mask_token, x[substitutes]
    code = model.encoder_to_decoder(encode_with_pyg(model.encoder, graph, corrupted))
    parameters = {"lin.weight": model.decoder.weight, "bias": model.decoder.bias}
    parameters |= {"att_src": model.attention[None, :1], "att_dst": model.attention[None, 1:]}
    inputs = (code.index_fill(0, masked, 0), graph.edge_index)
    predicted = torch.func.functional_call(GATConv(8, 7), parameters, inputs)
    expected = (1 - F.cosine_similarity(predicted, x)[masked]).square().mean()
    with use_seed(0):
        actual = model(graph, to_sparse_matrix(x))
    assert_same_values_and_gradients(actual, expected, model)


def test_reconstruct_features_changed_masked_rows_give_the_same_output():
    graph, x = create_inputs(edge_probability=0.3)
    model, masked = GraphMAE(create_encoder(num_heads=2)), torch.tensor([7, 2, 11])

    def reconstruct(x):
        return model.reconstruct_features(graph, to_sparse_matrix(x), masked, masked)

    assert_close(reconstruct(x.index_fill(0, masked, 9)), reconstruct(x))
    assert not torch.allclose(reconstruct(x + 1), reconstruct(x))


def test_run_training_steps_cosine_decay_matches_pytorch_scheduler():
    class Quadratic(torch.nn.Linear):
        def forward(self, graph, features):
            return (self.weight - 3).square().sum() + self.bias.sum()

    actual, expected = Quadratic(2, 2), Quadratic(2, 2)
    expected.load_state_dict(actual.state_dict())
    schedule = RunSettings(steps=6, learning_rate=0.1, weight_decay=0.5, cosine_decay=True)
    assert [*run_training_steps(actual, None, None, schedule)] == [1, 2, 3, 4, 5, 6]
    optimizer = torch.optim.Adam(expected.parameters(), 0.1, weight_decay=0.5)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 6)
    for _ in range(6):
        optimizer.zero_grad()
        expected(None, None).backward()
        optimizer.step()
        scheduler.step()
    assert_close(actual.state_dict(), expected.state_dict())


def test_evaluate_linear_probe_wide_embeddings_matches_the_unreduced_fit(monkeypatch):
    # At the default tolerance, the solver stops at a point that depends on the basis.
    exact_regression = partial(LogisticRegression, tol=1e-9)
    monkeypatch.setattr(selection, "LogisticRegression", exact_regression)
    dataset = data.load("demo-nodes")
    z = dataset.val.graph.propagate(WordSource("demo-nodes").load())
    [train], val, rows = dataset.train, dataset.val, F.normalize(z.double())
    models = [
        exact_regression(max_iter=1000).fit(rows[train.index], train.labels, np.full(80, weight))
        for weight in INVERSE_PENALTIES  # weighting every example by C equals the penalty 1 / C
    ]
    expected = 100 * max(model.score(rows[val.index], val.labels) for model in models)
    assert evaluate_linear_probe(z, dataset)["val"] == pytest.approx(expected, abs=1e-3)


def test_evaluate_linear_probe_permuted_test_labels_change_only_the_test_score():
    dataset = data.load("demo-nodes")
    z = dataset.val.graph.propagate(WordSource("demo-nodes").load(), 2)
    permuted = replace(dataset, test=replace(dataset.test, labels=dataset.test.labels.roll(1)))
    before, after = evaluate_linear_probe(z, dataset), evaluate_linear_probe(z, permuted)
    assert after["val"] == before["val"]
    assert after["test"] < 20 < 80 < before["test"]
