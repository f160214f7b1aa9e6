import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from torch.testing import assert_close
from torch_geometric.nn import APPNP

from gcnpt_course.studies.alignment import (
    compute_structural_embeddings,
    diffuse_and_normalize,
    diffuse_features,
    find_anchors,
    solve_procrustes,
)
from gcnpt_lib import Encoder, Graph
from gcnpt_lib.utils import use_seed


@pytest.fixture(scope="module")
def graph():
    return Graph.from_networkx(nx.gnm_random_graph(200, 700, seed=0))


@pytest.fixture(scope="module")
def encoder():
    return Encoder.pretrained("all", "cpu")


@given(st.integers(1, 20), st.floats(0, 1), st.integers(0, 6), st.integers(0, 1000))
def test_diffuse_features_random_graph_equals_appnp(num_nodes, restart, hops, seed):
    graph = Graph.from_networkx(nx.gnp_random_graph(num_nodes, 0.2, seed=seed))
    with use_seed(seed):
        x = torch.randn(num_nodes, 3)
    original = x.clone()
    expected = APPNP(hops, restart)(x.clone(), graph.edge_index)
    assert_close(diffuse_features(graph, x, restart, hops), expected)
    assert torch.equal(x, original)


def test_diffuse_and_normalize_rescaled_rows_give_same_unit_rows(graph):
    x, scale = torch.randn(200, 5), 100 * torch.rand(200, 1) + 0.1
    x[0] = 0  # a node with no features
    z = diffuse_and_normalize(graph, x, 0.1)
    assert_close(z.norm(dim=1), torch.ones(200))
    assert_close(diffuse_and_normalize(graph, scale * x, 0.1), z)


@given(st.integers(1, 6), st.integers(0, 1000))
def test_solve_procrustes_random_matrices_equals_scipy(width, seed):
    with use_seed(seed):
        source, target = torch.randn(2, 12, width, dtype=torch.float64)
    expected, _ = orthogonal_procrustes(source.numpy(), target.numpy())
    assert_close(solve_procrustes(source, target), torch.from_numpy(expected))


def test_compute_structural_embeddings_two_graphs_fits_whitening_to_first(graph, encoder):
    other = Graph.from_networkx(nx.karate_club_graph())
    first, second = compute_structural_embeddings(encoder, graph, other)
    assert torch.equal(first, compute_structural_embeddings(encoder, graph)[0])
    assert not torch.allclose(second, compute_structural_embeddings(encoder, other)[0], atol=0.05)


def test_find_anchors_permuted_copy_recovers_permutation(graph, encoder):
    new_index = torch.randperm(200)
    permuted = Graph.from_edge_index(new_index[graph.edges], 200)
    old_anchors, new_anchors = find_anchors(encoder, graph, permuted)
    assert len(old_anchors) > 190
    assert torch.equal(new_index[old_anchors], new_anchors)


def test_find_anchors_few_candidates_matches_highest_degrees_one_to_one(graph, encoder):
    other = Graph.from_networkx(nx.gnm_random_graph(90, 300, seed=1))
    anchors = find_anchors(encoder, graph, other, num_candidates=30)
    for degree, nodes in zip((graph.degree, other.degree), anchors, strict=True):
        assert 0 < len(nodes) == len(nodes.unique()) <= 30
        assert degree[nodes].min() >= degree.topk(30).values[-1]
