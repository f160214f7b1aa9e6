"""DGI, GRACE and GraphMAE, against PyTorch Geometric and their papers' formulas."""

import networkx as nx
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cosine
from torch_geometric.nn import GAT, DeepGraphInfomax, GATConv

from gcnpt_lib import Graph
from gcnpt_lib.pretext import DGI, GRACE, GraphMAE, PretextBatch
from gcnpt_lib.pretext.grace import compute_info_nce
from gcnpt_lib.pretext.graphmae import compute_scaled_cosine_error
from gcnpt_lib.utils import use_seed


def create_batch(*sizes):
    """Random graphs, each with an isolated node, and 7 sparse features."""
    networks = [nx.gnp_random_graph(size - 1, 0.3, seed=size) for size in sizes]
    graphs = [Graph.from_networkx(nx.disjoint_union(n, nx.empty_graph(1))) for n in networks]
    graphs = [graph.with_features(torch.randn(graph.num_nodes, 7).relu()) for graph in graphs]
    return PretextBatch.batch([PretextBatch.from_graph(graph) for graph in graphs])


@pytest.fixture
def encoder():
    return GAT(7, 8, num_layers=2, heads=2)


@pytest.fixture
def assert_same_loss(encoder, assert_same_function):
    """Runs a task with seed 0, and compares its loss and all gradients with the expected ones."""

    def check(task, batch, expected):
        with use_seed(0):
            outcome = task(lambda graph: encoder(graph.x, graph.edge_index), batch)
        leaves = [*task.parameters(), *encoder.parameters()]
        assert_same_function(outcome.loss, expected, leaves, tolerance=1e-5)
        return outcome

    return check


@pytest.mark.parametrize("sizes", [[20], [12, 5, 9]])
def test_dgi_matches_pyg_with_a_summary_for_each_graph(sizes, encoder, assert_same_loss):
    batch, task, reference = create_batch(*sizes), DGI(8), DeepGraphInfomax(8, encoder, None, None)
    x, reference.weight = batch.graph.x, task.discriminator
    with use_seed(0):
        permuted = x[torch.randperm(len(x))]
    embeddings = [encoder(rows, batch.graph.edge_index).split(sizes) for rows in (x, permuted)]
    loss, correct_count = 0, 0
    for real, corrupted in zip(*embeddings, strict=True):
        summary = real.mean(0).sigmoid()
        loss = loss + reference.loss(real, corrupted, summary) * len(real) / len(x)
        correct_count += (reference.discriminate(real, summary) > 0.5).sum()
        correct_count += (reference.discriminate(corrupted, summary) < 0.5).sum()
    outcome = assert_same_loss(task, batch, loss)
    assert outcome.accuracy == pytest.approx(float(correct_count) / (2 * len(x)))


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


@given(st.sampled_from([1, 2, 9, 70]), st.floats(0.1, 2), st.integers(0, 99))
def test_compute_info_nce_matches_the_formula(num_nodes, temperature, seed):
    torch.manual_seed(seed)
    views = torch.randn(2, num_nodes, 5, requires_grad=True)
    losses = (
        compute_info_nce(*views, temperature).loss,
        compute_info_nce_by_node(*views, temperature),
    )
    torch.testing.assert_close(*losses)
    gradients = [torch.autograd.grad(loss.square(), views) for loss in losses]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


def test_compute_info_nce_accuracy_counts_the_matched_rows():
    assert compute_info_nce(torch.eye(4), torch.eye(4)[[0, 1, 3, 2]], 0.5).accuracy == 0.5


def test_grace_matches_dense_augmentation(encoder, assert_same_loss):
    batch, views = create_batch(20), []
    graph, task = batch.graph, GRACE(8, (0.2, 0.5), (0.6, 0.3), temperature=0.4, batch_size=12)
    with use_seed(0):
        for edge_rate, feature_rate in ((0.2, 0.6), (0.5, 0.3)):
            kept = torch.randperm(graph.num_edges)[: round((1 - edge_rate) * graph.num_edges)]
            edge_index = torch.cat([graph.edges[:, kept], graph.edges[:, kept].flip(0)], dim=1)
            views.append(encoder(graph.x * (torch.rand(7) >= feature_rate), edge_index))
        index = torch.randperm(20)[:12]
    outputs = [task.projection_head(h)[index] for h in views]
    assert_same_loss(task, batch, compute_info_nce_by_node(*outputs, 0.4))


@pytest.mark.parametrize("gamma", [1, 2.5])
def test_compute_scaled_cosine_error_random_rows_matches_scipy(gamma):
    predicted, target = torch.randn(2, 9, 4, generator=torch.Generator().manual_seed(0))
    expected = np.mean([cosine(a, b) ** gamma for a, b in zip(predicted, target, strict=True)])
    actual = compute_scaled_cosine_error(predicted, target, gamma).loss
    assert actual.item() == pytest.approx(expected, rel=1e-5)


def test_compute_scaled_cosine_error_zero_row_counts_as_one():
    rows = torch.tensor([[0.0, 0], [1, 2]])
    assert compute_scaled_cosine_error(rows, rows.flip(0), 3).loss == 1


def test_compute_scaled_cosine_error_accuracy_has_known_values():
    target = torch.eye(4)
    predictions = target, target.roll(1, 0), torch.ones(4, 4)
    assert [compute_scaled_cosine_error(p, target, 2).accuracy for p in predictions] == [1, 0, 0.5]


def test_graphmae_matches_dense_pyg_model(encoder, assert_same_loss):
    batch, task = create_batch(20), GraphMAE(8, 7, mask_rate=0.4, replace_rate=0.25, gamma=2)
    x, edge_index = batch.graph.x, batch.graph.edge_index
    torch.nn.init.normal_(task.mask_token)
    torch.nn.init.normal_(task.decoder.bias)
    with use_seed(0):
        masked, substitutes = torch.randperm(20)[:8], torch.randint(20, (2,))
    corrupted = x.clone()
    corrupted[masked[2:]], corrupted[masked[:2]] = task.mask_token, x[substitutes]
    code = task.encoder_to_decoder(encoder(corrupted, edge_index)).index_fill(0, masked, 0)
    parameters = {"lin.weight": task.decoder.weight, "bias": task.decoder.bias}
    parameters |= {"att_src": task.attention[None, :1], "att_dst": task.attention[None, 1:]}
    predicted = torch.func.functional_call(GATConv(8, 7), parameters, (code, edge_index))
    assert_same_loss(task, batch, (1 - F.cosine_similarity(predicted, x)[masked]).square().mean())


def test_graphmae_decode_large_scores_stay_finite():
    code = 1e4 * torch.randn(20, 8)
    assert GraphMAE(8, 7).decode(create_batch(20).graph, code, torch.arange(20)).isfinite().all()
