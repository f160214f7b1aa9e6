"""The adaptation loop: it learns, it repeats, and held-out data does not leak."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from torch.testing import assert_close

from gcnpt_lib import Encoder, Graph, data
from gcnpt_lib.adapt import ExtractionSettings, FineTuningSettings, adapt, adapt_stacked, metrics
from gcnpt_lib.adapt.prepared import PreparedExamples
from gcnpt_lib.data.dataset import Dataset, Examples
from gcnpt_lib.utils.checkpoint import compute_weights_hash

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]


def change_labels(examples, dataset):
    """Every label is now another."""
    if dataset.kind == "multilabel":
        return replace(examples, labels=1 - examples.labels)
    return replace(examples, labels=(examples.labels + 1) % dataset.num_classes)


def drop_half_of_edges(examples):
    """The same nodes with half the edges."""
    graph = examples.graph
    return replace(examples, graph=graph.keep_edges(torch.arange(0, graph.num_edges, 2)))


def score_best_constant(dataset):
    labels = dataset.test.labels
    if dataset.kind == "multilabel":
        return float(metrics.find_best_threshold(labels.mean(0).expand_as(labels), labels)[1])
    return 100 * float(labels.bincount().max()) / len(labels)


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_learns_every_kind_of_task(dataset, settings, encoder, device):
    settings = replace(settings, steps=40, validate_every=10, learning_rate=0.02, dropout=0.1)
    adapted = adapt(encoder, dataset, settings, device=device)
    assert adapted.predict(dataset.test).device.type == device
    assert adapted.score(dataset.test)["test"] > score_best_constant(dataset) + 15


def test_adapt_test_labels_affect_only_test_scores(dataset, settings, encoder):
    other = replace(dataset, test=change_labels(dataset.test, dataset))
    first, second = (adapt(encoder, d, settings, device="cpu") for d in (dataset, other))
    assert compute_weights_hash(first.model) == compute_weights_hash(second.model)
    assert first.history.equals(second.history)
    assert torch.equal(first.predict(dataset.test), second.predict(other.test))
    scores, other_scores = first.score(dataset.test), second.score(other.test)
    changed = {name for name in scores if scores[name] != other_scores[name]}
    assert all(name.startswith(("test", "baseline")) for name in changed)
    assert changed or scores["test"] == 50  # with two classes, 50 is its own opposite


def test_adapt_validation_labels_only_select_step(dataset, settings, encoder):
    settings = replace(settings, validate_every=100)  # which leaves only the last to choose
    other = replace(dataset, val=change_labels(dataset.val, dataset))
    first, second = (adapt(encoder, d, settings, device="cpu") for d in (dataset, other))
    assert compute_weights_hash(first.model) == compute_weights_hash(second.model)


@pytest.mark.parametrize("name", ["demo-graphs", "demo-molecules"])
def test_adapt_fits_nothing_on_held_out_graphs(name, settings, encoder):
    dataset, settings = data.load(name), replace(settings, validate_every=100)
    other = replace(
        dataset, val=drop_half_of_edges(dataset.val), test=drop_half_of_edges(dataset.test)
    )
    first, second = (adapt(encoder, d, settings, device="cpu") for d in (dataset, other))
    assert not torch.equal(first.predict(dataset.val), second.predict(other.val))
    assert compute_weights_hash(first.model) == compute_weights_hash(second.model)
    assert torch.equal(first.predict(dataset.test), second.predict(dataset.test))


def test_link_dataset_held_out_links_are_not_in_graph():
    links = data.load("demo-links")
    [graph], [train] = links.train_graphs, links.train
    assert links.val.graph is links.test.graph is graph
    held_out = torch.cat([links.val.index, links.test.index], dim=1)
    propagation = graph.propagation.to_dense()
    assert not propagation[tuple(held_out)].any() and not propagation.T[tuple(held_out)].any()
    assert propagation[tuple(train.index)].all()
    assert held_out.unique(dim=1).shape == held_out.shape


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_same_seed_repeats(dataset, settings, encoder, device):
    def run(seed):
        torch.rand(1)  # the caller's own draws must not matter, nor be used up
        state = torch.get_rng_state()
        adapted = adapt(encoder, dataset, settings, seed, device)
        assert torch.equal(torch.get_rng_state(), state)
        return compute_weights_hash(adapted.model), adapted.score(dataset.test)

    assert run(0) == run(0) != run(1)


def test_adapt_only_fine_tuning_trains_encoder_copy(encoder):
    dataset, before = data.load("demo-nodes"), compute_weights_hash(encoder)
    tuned = adapt(encoder.requires_grad_(False), dataset, FineTuningSettings(steps=2), device="cpu")
    pairs = zip(tuned.model.encoder.parameters(), encoder.parameters(), strict=True)
    assert not any(torch.equal(*pair) for pair in pairs)
    extracted = adapt(encoder.requires_grad_(), dataset, ExtractionSettings(steps=2), device="cpu")
    assert extracted.model.layer_logits.any()
    assert compute_weights_hash(extracted.model.encoder) == compute_weights_hash(encoder) == before


def test_adapt_keeps_best_validation_weights(settings, encoder, monkeypatch):
    dataset, scripted, seen = data.load("demo-nodes"), [30.0, 60.0, 50.0, 40.0], []

    def compute_validation_score(kind, probability, labels):
        seen.append(probability.clone())
        return torch.tensor(scripted[len(seen) - 1])

    monkeypatch.setattr(metrics, "compute_validation_score", compute_validation_score)
    adapted = adapt(encoder, dataset, replace(settings, steps=7), device="cpu")
    assert adapted.history["step"].tolist() == [2, 4, 6, 7]
    assert adapted.history["val"].tolist() == scripted and adapted.val == 60
    assert_close(adapted.predict(dataset.val), seen[1])  # also: no dropout outside training
    assert not torch.allclose(seen[1], seen[3])


@pytest.mark.parametrize(("name", "steps"), [("demo-graphs", 6), ("demo-links", 4)])
def test_adapt_one_epoch_uses_every_label_once(name, steps, settings, encoder, monkeypatch):
    dataset, seen, compute_loss = data.load(name), [], metrics.compute_loss
    monkeypatch.setattr(
        metrics,
        "compute_loss",
        lambda *args: seen.append(args[-1]) or compute_loss(*args),
    )
    labels = torch.cat([examples.labels for examples in dataset.train])
    settings = replace(settings, steps=steps, links_per_step=len(labels) // steps + 1)
    adapt(encoder, dataset, settings, device="cpu")
    assert sorted(torch.cat(seen).tolist()) == sorted(labels.tolist())


def test_adapt_edge_case_graphs_predict_every_node(network, settings, encoder):
    graph, nodes = Graph.from_networkx(network), torch.arange(len(network))
    ends, all_nodes = (Examples(graph, index, index % 2) for index in (nodes[[0, -1]], nodes))
    dataset = Dataset("edge case", "node", 2, (ends,), all_nodes, all_nodes)
    adapted = adapt(encoder, dataset, replace(settings, steps=2), device="cpu")
    assert_close(adapted.predict(all_nodes).sum(1), torch.ones(len(network)))
    assert np.isfinite(adapted.history).all(axis=None)


def test_adapt_permuted_nodes_give_same_predictions(settings, encoder):
    graph = Graph.from_networkx(nx.karate_club_graph())

    def predict(permutation):
        permuted = Graph.from_edge_index(permutation[graph.edge_index], 34)
        train = Examples(permuted, permutation[[0, 33]], torch.tensor([0, 1]))
        test = Examples(permuted, permutation, torch.zeros_like(permutation))
        dataset = Dataset("karate", "node", 2, (train,), train, test)
        return adapt(encoder, dataset, replace(settings, dropout=0, steps=2), 0, "cpu").predict(
            test
        )

    assert_close(predict(torch.randperm(34)), predict(torch.arange(34)), rtol=0, atol=5e-3)


@pytest.mark.parametrize(
    "changes",
    [
        {"steps": 0},
        {"validate_every": 0},
        {"links_per_step": 0},
        {"dropout": 1},
        {"hops": -1},
        {"normalise": "whitened"},
    ],
    ids=str,
)
def test_settings_invalid_value_raises(settings, changes):
    with pytest.raises(ValueError, match=next(iter(changes))):
        replace(settings, **changes)


def test_adapt_step_never_reads_from_device(dataset, settings, encoder, meta_steps, monkeypatch):
    monkeypatch.setattr(
        PreparedExamples, "prune", lambda batch: batch
    )  # it needs values, but only once
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta"):  # for the history
        adapt(encoder, dataset, replace(settings, steps=2, validate_every=1), device="meta")
    assert meta_steps == [1, 2]


def test_score_creates_tensors_on_data_device(dataset, settings, encoder):
    """These need values, so here the roles are swapped: a stray tensor lands on `meta`."""
    adapted = adapt(encoder, dataset, replace(settings, steps=1), device="cpu")
    expected = adapted.score(dataset.val)  # few enough nodes to be pruned
    with torch.device("meta"):
        assert adapted.score(dataset.val) == expected


@pytest.mark.cuda
def test_adapt_cuda_matches_cpu(dataset, settings, encoder):
    settings = replace(settings, dropout=0, validate_every=100)  # each device draws its own masks
    on_gpu, on_cpu = (adapt(encoder, dataset, settings, device=d) for d in ("cuda", "cpu"))
    assert_close(
        on_gpu.predict(dataset.test).cpu(), on_cpu.predict(dataset.test), rtol=0, atol=0.02
    )
    assert on_gpu.score(dataset.test).keys() == on_cpu.score(dataset.test).keys()


def test_extraction_settings_unknown_skip_raises():
    with pytest.raises(ValueError, match=r"skip must be one of .* got 'message'"):
        ExtractionSettings(skip="message")


def test_adapt_weight_scale_multiplies_encoder_matrices(encoder):
    settings = ExtractionSettings(steps=1, weight_scale=3)
    scaled = adapt(encoder, data.load("demo-nodes"), settings, device="cpu").model.encoder
    assert_close(scaled.layers[1].linear.weight, 3 * encoder.layers[1].linear.weight)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("muon_rate", [None, 0.02])
def test_adapt_stacked_matches_separate_runs(dataset, settings, encoder, device, muon_rate):
    encoders = [encoder, Encoder(encoder.settings)]
    settings = replace(settings, dropout=0, muon_rate=muon_rate)
    stacked = adapt_stacked(encoders, dataset, settings, [3, 4], device)
    for actual, initial, seed in zip(stacked, encoders, [3, 4], strict=True):
        expected = adapt(initial, dataset, settings, seed, device)
        np.testing.assert_allclose(actual.history["loss"], expected.history["loss"], rtol=2e-3)
        assert_close(actual.predict(dataset.val), expected.predict(dataset.val), rtol=0, atol=0.01)


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_stacked_runs_have_own_dropout_and_best_step(settings, encoder, device):
    dataset = data.load("demo-nodes")
    settings = replace(settings, steps=30, validate_every=1, dropout=0.7, learning_rate=0.2)
    stacked = adapt_stacked([encoder] * 4, dataset, settings, [0] * 4, device)
    assert len({adapted.history["loss"][0] for adapted in stacked}) == 4
    assert len({adapted.history["val"].idxmax() for adapted in stacked}) > 1
    for adapted in stacked:
        assert adapted.score(dataset.val)["test"] == pytest.approx(adapted.val)


@pytest.mark.parametrize("muon_rate", [None, 0.02])
def test_adapt_zero_encoder_rate_freezes_encoder(encoder, muon_rate):
    settings = FineTuningSettings(steps=5, encoder_rate=0, muon_rate=muon_rate)
    adapted = adapt(encoder, data.load("demo-nodes"), settings, device="cpu")
    assert compute_weights_hash(adapted.model.encoder) == compute_weights_hash(encoder)


def test_adapt_layer_decay_scales_muon_updates(encoder):
    def compute_updates(layer_decay):
        settings = FineTuningSettings(steps=1, muon_rate=0.02, layer_decay=layer_decay)
        tuned = adapt(encoder, data.load("demo-nodes"), settings, device="cpu").model.encoder
        pairs = zip(tuned.layers, encoder.layers, strict=True)
        return [after.linear.weight - before.linear.weight for after, before in pairs]

    (first, last), (decayed_first, decayed_last) = compute_updates(1), compute_updates(0.25)
    assert_close(decayed_first, 0.25 * first)
    assert_close(decayed_last, last)
    assert torch.linalg.matrix_norm(last, 2).item() == pytest.approx(0.02, rel=0.25)


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_hook_that_reads_values_runs_in_every_step(encoder, device):
    values = []
    encoder.layers[1].register_forward_hook(lambda *args: values.append(args[-1].sum().item()))
    settings = FineTuningSettings(steps=6, validate_every=6)
    adapt_stacked([encoder] * 2, data.load("demo-nodes"), settings, [0, 1], device)
    assert len(values) == 2 * (6 + 1)


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_stacked_acceleration_off_gives_separate_runs(settings, encoder, device, monkeypatch):
    monkeypatch.setenv("GCNPT_ACCELERATE", "0")
    monkeypatch.setattr(torch.cuda, "CUDAGraph", None)
    monkeypatch.setattr("gcnpt_lib.utils.sparse.has_triton", None)
    dataset = data.load("demo-nodes")
    _, second = adapt_stacked([encoder] * 2, dataset, settings, [0, 1], device)
    expected = adapt(encoder, dataset, settings, 1, device)  # a stack draws other dropout masks
    assert_close(second.predict(dataset.val), expected.predict(dataset.val))
