"""Node and edge features in a `Graph` and in the encoder."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.nn import SAGEConv
from torch_geometric.transforms import ToSparseTensor

from gcnpt_lib import Encoder, EncoderSettings, Graph
from gcnpt_lib.encoder import SAGELayer
from gcnpt_lib.preprocessing import FeatureCompressor
from gcnpt_lib.transforms import AddPretrainedEncoding

EDGES = torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])


def create_named_graph(size, num_edges):
    """Each node's feature is its index, and each edge's features are those of its endpoints."""
    edges = torch.randint(size, (2, num_edges))  # with repeats and self-loops
    x = torch.arange(size)[:, None]
    return Graph.from_edge_index(edges, size, x=x, edge_attr=edges.sort(0).values.T)


@given(st.integers(1, 12), st.integers(0, 30))
def test_graph_operations_keep_features_with_nodes_and_edges(size, num_edges):
    graph = create_named_graph(size, num_edges)
    nodes = torch.randperm(size)[: (size + 1) // 2].sort().values
    subgraph = graph.subgraph(nodes)
    assert subgraph.num_edges == graph.to_networkx().subgraph(nodes.tolist()).number_of_edges()
    assert subgraph.x[:, 0].tolist() == nodes.tolist()
    kept = graph.keep_edges(torch.arange(0, graph.num_edges, 2))
    for actual in (graph, subgraph, kept, Graph.batch([kept, subgraph])):
        assert_close(actual.edge_attr, actual.x[actual.edge_index, 0].sort(0).values.T)
    expected = torch.zeros(size, 2).index_add(0, graph.edge_index[0], graph.edge_attr)
    assert_close(graph.sum_edge_features(), expected)
    assert graph.to("meta").x.is_meta and graph.to("meta").edge_attr.is_meta


def test_batch_different_features_raise():
    with pytest.raises(ValueError, match="feature counts"):
        Graph.batch([create_named_graph(3, 2), Graph.from_networkx(nx.path_graph(3))])


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor, scipy.sparse.csr_array])
def test_read_matrix_keeps_values_and_imputes_median(convert):
    x = np.array([[1.0, 0], [np.nan, 5], [3, 0], [9, 0]])
    graph = Graph.read(nx.path_graph(4), features=convert(x))
    assert graph.x.tolist() == [[1, 0], [3, 5], [3, 0], [9, 0]]


def test_read_data_uses_features_only_on_request():
    data = Data(torch.randn(4, 2), EDGES, torch.randn(6, 3))
    assert Graph.read(data).feature_widths == (0, 0)
    graph = Graph.read(data, features="x")
    assert torch.equal(graph.x, data.x) and torch.equal(graph.edge_attr, data.edge_attr)


def test_zero_weight_is_no_edge_in_every_conversion():
    network = nx.path_graph(4)
    network.edges[1, 2]["weight"] = 0
    data = Data(edge_index=EDGES, edge_weight=torch.tensor([1.0, 1, 0, 0, 2, 2]), num_nodes=4)
    graphs = [Graph.read(network), Graph.from_networkx(network), Graph.read(data)]
    for graph in [*graphs, Graph.from_pyg(data)]:
        assert graph.edges.tolist() == [[0, 2], [1, 3]]
    assert_close(AddPretrainedEncoding()(data).pe, Encoder.pretrained("all", "cpu")(graphs[0])[-1])


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.filterwarnings("ignore:Sparse")
def test_data_with_adj_t_is_read_like_edge_index(layout):
    data = Data(edge_index=EDGES, num_nodes=5)
    sparse, encoder = ToSparseTensor(layout=layout)(data), Encoder.pretrained("all", "cpu")
    assert sparse.edge_index is None and torch.equal(Graph.read(sparse).edge_index, EDGES)
    assert_close(encoder(sparse), encoder(data))
    assert_close(AddPretrainedEncoding()(sparse).pe, encoder(data)[-1])


def test_sage_layer_matches_pyg(network, assert_same_function):
    graph, layer, reference = Graph.from_networkx(network), SAGELayer(6), SAGEConv(6, 6)
    reference.lin_l, reference.lin_r = layer.neighbors, layer.root
    h = torch.randn(graph.num_nodes, 6, requires_grad=True)
    expected = layer.norm(h + layer.linear(reference(h, graph.edge_index).relu()))
    assert_same_function(layer(graph.neighbor_mean, h), expected, [h, *layer.parameters()])


def test_encoder_reads_node_and_edge_features_of_data():
    encoder = Encoder(EncoderSettings(depth=1, num_features=2, num_edge_features=3))
    data = Data(torch.randn(4, 2), EDGES, torch.randn(6, 3))
    expected = encoder(Graph.read(data, features="x"))[-1]
    assert_close(encoder(data)[-1], expected)
    for name in ("x", "edge_attr"):
        assert not torch.allclose(encoder(data.clone().update({name: -data[name]}))[-1], expected)


def test_encoder_saves_and_applies_feature_encoding(tmp_path):
    table = pd.DataFrame({"node": [*"abcd"], "age": [20, 30, 40, 90], "city": [*"xxyy"]})
    graph = Graph.read(nx.empty_graph("abcd"), features=table)
    encoder = Encoder(EncoderSettings(num_features=3))
    encoder.feature_encoding = graph.feature_encoding
    encoder.save(tmp_path / "encoder")
    later = Graph.read(nx.empty_graph("cd"), features=table[2:])
    loaded = Encoder.pretrained(tmp_path / "encoder", "cpu")
    assert_close(loaded(later)[-1], encoder(graph)[-1][2:], atol=1e-5, rtol=0)


@pytest.mark.parametrize("num_words", [5, 400])
def test_feature_compressor_repeats_its_fitted_components(num_words):
    rng = np.random.default_rng(0)
    x = np.c_[rng.random((300, num_words)) < 0.1, np.ones(300), rng.normal(1e4, 10, (300, 3))]
    compressor, expected = FeatureCompressor.fit(x.astype(np.float32))
    assert_close(compressor(torch.from_numpy(x).float()), expected, atol=1e-3, rtol=0)
