"""Both adaptations' optimized paths against the plain formulas."""

from dataclasses import replace

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gcnpt_lib import Encoder, Graph, data
from gcnpt_lib.adapt import (
    ExtractionSettings,
    FeatureExtraction,
    FineTuning,
    FineTuningSettings,
    adapt,
)
from gcnpt_lib.adapt.model import prepare_batch
from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.adapt.prepared import compute_receptive_field
from gcnpt_lib.encoder import EncoderSettings


@pytest.fixture(scope="module")
def nodes():
    return data.load("demo-nodes")


def compute_logits(model, examples):
    batch = prepare_batch(model, examples)
    return model(batch.select_inputs(model.compute_inputs(batch.graph)), batch)


def select_few(examples, kind):
    """Few enough examples to leave much to prune. They come unsorted, and one comes twice."""
    positions = [7, 2, 11, 2]
    if kind == "graph":
        return examples
    return replace(
        examples, index=examples.index[..., positions], labels=examples.labels[positions]
    )


def apply_reference_head(head, h, examples, kind):
    if kind == "graph":
        members = [h[examples.index == index] for index in range(len(examples.labels))]
        return head.output(torch.stack([m.sum(0) / len(m) ** 0.5 for m in members]))
    if kind == "link":
        u, v = (h + head.hidden(h).relu())[examples.index]
        pair = torch.einsum("nr,cr,nr->nc", head.factors(u), head.interaction, head.factors(v))
        return head.bias(u) + head.bias(v) + pair
    return head.output(h[examples.index])


@given(st.integers(1, 30), st.integers(0, 40), st.integers(0, 3), st.data())
def test_compute_receptive_field_matches_nodes_within_depth(
    dense_propagation, size, edges, depth, data
):
    network = nx.gnm_random_graph(size, edges, seed=0)
    targets = data.draw(st.lists(st.integers(0, size - 1), min_size=1, max_size=4, unique=True))
    graph = Graph.from_networkx(network)
    input_nodes, parts = compute_receptive_field(graph, torch.tensor(targets), depth)
    reach = nx.multi_source_dijkstra_path_length(network, targets, cutoff=depth)
    assert sorted(input_nodes.tolist()) == sorted(reach)
    h = torch.eye(size)[input_nodes]
    for part in parts:
        h = part @ h
    assert_close(h, dense_propagation(graph).matrix_power(depth)[targets])


@pytest.mark.parametrize("skip", ["messages", "input"])
def test_fine_tuning_matches_encoder_with_output_layer(dataset, skip, assert_same_function):
    encoder = Encoder(EncoderSettings(depth=3, width=16, skip=skip))
    model = FineTuning(encoder, dataset.kind, dataset.num_classes, FineTuningSettings()).eval()
    for examples in (select_few(dataset.train[0], dataset.kind), dataset.val):
        expected = apply_reference_head(
            model.head, model.encoder(examples.graph)[-1], examples, dataset.kind
        )
        assert_same_function(compute_logits(model, examples), expected, model.parameters())


@pytest.mark.parametrize("skip", ["messages", "input", "none"])
def test_adapt_fine_tuning_first_loss_matches_plain_encoder(nodes, skip):
    """`adapt` computes the first layer's messages once, unless the layer reads its input too."""
    encoder = Encoder(EncoderSettings(depth=2, width=16, skip=skip))
    settings = FineTuningSettings(steps=1, learning_rate=0, encoder_rate=0, dropout=0)
    adapted, [train] = adapt(encoder, nodes, settings, device="cpu"), nodes.train
    logits = adapted.model.head.output(encoder(train.graph)[-1])[train.index]
    expected = F.cross_entropy(logits, train.labels).item()
    assert adapted.history["loss"][0] == pytest.approx(expected, rel=1e-5)


def test_prepare_batch_few_examples_are_pruned(nodes, encoder):
    model = FineTuning(encoder, "node", 4, FineTuningSettings())
    batch = prepare_batch(model, select_few(nodes.val, "node"))
    assert batch.propagations[-1].num_rows == 3 and batch.propagations[0].num_rows < 100


@pytest.mark.parametrize("hops", [1, 4])
def test_fine_tuning_whitening_and_hops_match_formula(
    nodes, encoder, hops, dense_propagation, assert_same_function
):
    settings = FineTuningSettings(normalise="whiten", floor=1e-2, hops=hops)
    model, graph = FineTuning(encoder, "node", 4, settings).eval(), nodes.val.graph
    model.fit_normalizers([graph])
    h = FeatureNormalizer(16, "whiten", 1e-2).fit(encoder(graph)[-1])(encoder(graph)[-1])
    expected = dense_propagation(graph).matrix_power(hops)[nodes.val.index] @ model.head.output(h)
    assert_same_function(compute_logits(model, nodes.val), expected, model.parameters())


def test_fine_tuning_hops_for_links_raises(encoder):
    with pytest.raises(ValueError, match="node tasks only, got hops=2 for links"):
        FineTuning(encoder, "link", 5, FineTuningSettings(hops=2))


def test_get_learning_rates_decay_by_layer(nodes, encoder):
    model = FineTuning(encoder, "node", 4, FineTuningSettings(encoder_rate=0.1, layer_decay=0.5))
    rate = {model.get_parameter(name): lr for name, lr in model.get_learning_rates().items()}
    assert rate.keys() == set(model.parameters())
    for part, expected in [(model.head, 0.01), (model.layers[1], 0.1), (model.layers[0], 0.05)]:
        assert {rate[parameter] for parameter in part.parameters()} == {expected}


@pytest.mark.parametrize("hops", [0, 2])
def test_feature_extraction_matches_formula(dataset, encoder, hops, assert_same_function):
    settings = ExtractionSettings(width=16, hops=hops, normalise="whiten", floor=1e-2)
    model = FeatureExtraction(encoder, dataset.kind, dataset.num_classes, settings).eval()
    model.fit_normalizers(dataset.train_graphs)
    trained = [model.get_parameter(name) for name in model.get_learning_rates()]
    model.layer_logits.data = torch.tensor([0.3, -0.8])
    seen = encoder(Graph.batch(dataset.train_graphs))
    normalizers = [FeatureNormalizer(16, "whiten", 1e-2).fit(h) for h in seen]
    for examples in (select_few(dataset.train[-1], dataset.kind), dataset.test):
        graph, mixed = examples.graph, 0
        for weight, normalise, h in zip(
            model.layer_logits.softmax(0), normalizers, encoder(graph), strict=True
        ):
            h = graph.propagate(normalise(h.detach()), hops)
            mixed = mixed + weight * (F.rms_norm(h, [16]) if hops else h)
        h = model.input_projection(mixed)
        for layer in model.layers:
            h = layer(graph.propagation, h)
        expected = apply_reference_head(model.head, h, examples, dataset.kind)
        assert_same_function(compute_logits(model, examples), expected, trained, 1e-3)
    assert not set(trained) & set(encoder.parameters())


def test_split_links_keeps_links_with_labels(encoder):
    links = data.load("demo-links")
    whole = prepare_batch(FineTuning(encoder, "link", 5, FineTuningSettings()), links.train[0])

    def list_ratings(batches):
        return sorted(row for b in batches for row in torch.vstack([b.index, b.labels]).T.tolist())

    assert list_ratings(whole.split_links(7)) == list_ratings([whole])
