import networkx as nx
import pytest
import torch
import torch.nn.functional as F

from gcnpt_course.studies.baselines import fit_embedding_classifiers, score_best
from gcnpt_lib import Graph, data
from gcnpt_lib.baselines import WalkSettings, node2vec
from gcnpt_lib.baselines.skip_gram import ContextSampler, compute_negative_gradient
from gcnpt_lib.utils.runtime import use_seed

KARATE = Graph.from_networkx(nx.karate_club_graph())


def test_compute_negative_gradient_matches_autograd():
    with use_seed(0):
        z, contexts, negatives = torch.randn(7, 4), torch.randn(7, 6, 4), torch.randn(5, 4)
        weight = 3 * torch.rand(7, 1)
    z.requires_grad_()
    attraction = F.logsigmoid(torch.einsum("bd,bcd->bc", z, contexts)).sum()
    repulsion = (weight * F.logsigmoid(-z @ negatives.T)).mean(1).sum()
    [expected] = torch.autograd.grad(attraction + repulsion, z)
    torch.testing.assert_close(compute_negative_gradient(z, contexts, negatives, weight), expected)


def test_context_sampler_samples_every_window():
    contexts = ContextSampler(torch.tensor([[0, 1, 2, 1], [3, 0, 1, 0]]), num_nodes=4, window=1)
    with use_seed(0):
        samples = torch.stack([contexts.sample() for _ in range(60)], dim=1).tolist()
    windows = [{(4, 1), (3, 1), (1, 4)}, {(0, 2), (2, 4), (0, 0)}, {(1, 1)}, {(4, 0)}]
    assert [set(map(tuple, of_node)) for of_node in samples] == windows


def test_node2vec_long_training_reaches_minimum_loss():
    """Autograd on the exact expected loss is the reference. Uniform negatives would miss it."""
    settings = WalkSettings(window=2, width=8, negatives=2, steps=1500, walks_per_node=100)
    degree = KARATE.degree.float()
    step = torch.tensor(KARATE.to_scipy().toarray()) / degree[:, None]
    stationary = degree / degree.sum()
    positive_weight = stationary[:, None] * (step + step @ step) / 2

    def compute_loss(z):
        scores = z @ z.T
        negative_weight = 2 * stationary[:, None] * stationary
        return -(
            positive_weight * F.logsigmoid(scores) + negative_weight * F.logsigmoid(-scores)
        ).sum()

    with use_seed(0):
        best = (0.1 * torch.randn(34, 8)).requires_grad_()
    optimizer = torch.optim.Adam([best], lr=0.05)
    for _ in range(300):
        optimizer.zero_grad()
        compute_loss(best).backward()
        optimizer.step()
    minimum, untrained = compute_loss(best).item(), compute_loss(torch.zeros(34, 8)).item()
    assert compute_loss(node2vec(KARATE, settings, device="cpu")) - minimum < 0.02 * (
        untrained - minimum
    )


def test_node2vec_same_seed_repeats_and_keeps_global_state():
    state = torch.get_rng_state()
    first, repeated, other = (node2vec(KARATE, seed=seed, device="cpu") for seed in (1, 1, 2))
    assert torch.equal(first, repeated)
    assert not torch.allclose(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_node2vec_separates_components_and_zeroes_isolated_nodes(device):
    parts = [nx.empty_graph(1), nx.complete_graph(5), nx.star_graph(4), nx.empty_graph(1)]
    graph = Graph.from_networkx(nx.disjoint_union_all(parts))
    z = node2vec(graph, WalkSettings(p=2, q=0.5), device=device)
    assert z.device.type == device
    assert not z[[0, -1]].any()
    assert (z[1:6] @ z[1:6].T).min() > 0 > (z[1:6] @ z[6:11].T).max()


def test_node2vec_edgeless_graph_returns_zeros():
    z = node2vec(Graph.from_networkx(nx.empty_graph(3)), device="cpu")
    assert torch.equal(z, torch.zeros(3, 128))


def test_node2vec_invalid_settings_or_divergence_raises():
    with pytest.raises(ValueError, match="window must be positive"):
        WalkSettings(window=0)
    with pytest.raises(ValueError, match="diverged"):
        node2vec(KARATE, WalkSettings(learning_rate=100))


def test_node2vec_cora_validation_above_floor(real_data):
    cora = data.load("cora")
    vectors = node2vec(cora.val.graph, device="cpu")
    assert score_best(cora, fit_embedding_classifiers(cora, vectors))["val"] > 70
