"""Adaptation with node and edge features, and their encoding in a saved model."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GCN

from gcnpt_lib import Encoder, EncoderSettings, Graph
from gcnpt_lib.adapt import (
    Adapted,
    ExtractionSettings,
    FineTuningSettings,
    adapt,
    create_graph_task,
    create_link_task,
    create_node_task,
    prepare_batch,
)
from gcnpt_lib.pretext import DGI, PretrainSettings, pretrain

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)]
SETTINGS = {
    "fe": ExtractionSettings(60, depth=1, layer="sage", encoder_weight=0.1, select_by="error"),
    "ft": FineTuningSettings(60, encoder_rate=0.01, select_by="error"),
}


@pytest.fixture(params=SETTINGS)
def settings(request):
    return SETTINGS[request.param]


def create_month(seed, size=200):
    """A sparse graph, a feature table, and labels that depend on a number and on a category."""
    rng, ids = np.random.default_rng(seed), [f"n{i}" for i in range(size)]
    network = nx.relabel_nodes(nx.gnm_random_graph(size, size // 10, seed), dict(enumerate(ids)))
    table = pd.DataFrame(
        {"node": ids, "income": rng.normal(5e4, 1e4, size), "city": rng.choice([*"abc"], size)}
    )
    return network, table, pd.Series(((table.income > 5e4) & (table.city != "a")).to_numpy(), ids)


def create_data(seed, size=8):
    """A cycle whose class is the sign of its edge features. Its node features are noise."""
    generator = torch.Generator().manual_seed(seed)
    edge_index = Graph.from_networkx(nx.cycle_graph(size)).edge_index
    edge_attr = torch.full((2 * size, 1), seed % 2 - 0.5)
    return Data(torch.randn(size, 3, generator=generator), edge_index, edge_attr)


@pytest.mark.parametrize("device", DEVICES)
def test_saved_model_predicts_next_month_from_its_table(settings, encoder, device, tmp_path):
    network, table, labels = create_month(0)
    task = create_node_task(network, labels, features=table)
    adapt(encoder, task, settings, device=device).save(tmp_path / "model")
    adapted = Adapted.load(tmp_path / "model", device)
    network, table, labels = create_month(1)
    expected = adapted.predict(network, features=table).cpu()
    assert (expected.argmax(1).numpy() == labels).mean() > 0.85

    reordered = table.sample(frac=1, random_state=0)[["city", "node", "income"]].assign(extra=1)
    assert_close(adapted.predict(network, features=reordered).cpu(), expected)
    assert_close(adapted.predict(Graph.read(network, features=table)).cpu(), expected)
    # These rows have another median and lack a category, so a refitted encoding would differ.
    is_rich = (table.income > 5.5e4) & (table.city != "a")
    rows = np.flatnonzero(is_rich & (Graph.read(network).degree == 0).numpy())
    subset = adapted.predict(nx.empty_graph(table.node[rows]), features=table.iloc[rows])
    assert_close(subset.cpu(), expected[rows], atol=1e-4, rtol=0)


def test_predict_mismatched_features_raise(encoder):
    network, table, labels = create_month(0)
    settings = ExtractionSettings(steps=1)
    adapted = adapt(encoder, create_node_task(network, labels, features=table), settings)
    with pytest.raises(ValueError, match="features="):
        adapted.predict(network)
    with pytest.raises(ValueError, match="income"):
        adapted.predict(network, features=table.drop(columns="income"))
    with pytest.raises(ValueError, match="feature table"):
        adapted.predict(network, features=np.ones((200, 4)))
    on_matrix = create_node_task(network, labels, features=table[["income"]].to_numpy())
    with pytest.raises(ValueError, match="trained on a feature matrix"):
        adapt(encoder, on_matrix, settings).predict(network, features=table[["node", "income"]])
    other = Graph.read(network, features=create_month(1)[1].assign(city=[1, 2] * 100))
    with pytest.raises(ValueError, match="give the table itself"):
        adapted.predict(other)
    other = Graph.read(network, features=create_month(1)[1])
    with pytest.raises(ValueError, match="give the table itself"):
        adapted.predict(other.with_features(torch.zeros(200, 4)))


def test_predict_unseen_categories_warn(encoder, caplog):
    network, table, labels = create_month(0)
    task = create_node_task(network, labels, features=table)
    adapted = adapt(encoder, task, ExtractionSettings(steps=1))
    adapted.predict(network, features=table.assign(city=table.city.str.upper()))
    assert "most of 'city' was unseen in training" in caplog.text


def test_predict_fills_gaps_with_training_means(encoder):
    x = 100 + torch.randn(30, 2)
    task = create_node_task(nx.path_graph(30), [0, 1] * 15, features=x)
    adapted = adapt(encoder, task, ExtractionSettings(steps=5))
    expected = adapted.predict(nx.empty_graph(1), features=x.mean(0, keepdim=True))
    gaps = torch.full((1, 2), torch.nan)
    assert_close(adapted.predict(nx.empty_graph(1), features=gaps.numpy()), expected)
    assert_close(adapted.predict(Data(gaps, torch.zeros(2, 0).long())), expected)


@pytest.mark.parametrize(
    ("options", "is_same_table"),
    [
        ({"label": ["spend", "margin"], "regression": True}, False),
        ({"label": ["p", "q"]}, False),
        ({"label": "tags"}, True),
    ],
)
def test_create_node_task_excludes_every_label_column(options, is_same_table):
    network, table, _ = create_month(0)
    rng = np.random.default_rng(1)
    table[["spend", "margin"]], table[["p", "q"]] = (
        rng.random((200, 2)),
        rng.integers(2, size=(200, 2)),
    )
    table["tags"] = rng.choice(["a|b", "b|c", "a", "c"], 200)
    features = table if is_same_table else table.copy()
    task = create_node_task(network, table, features=features, **options)
    expected = {*table} - {"node", *np.atleast_1d(options["label"])}
    assert {*task.val.graph.feature_encoding["categories"]} == expected


def test_small_table_for_each_graph_is_pre_trained_and_adapted():
    rng, graphs = np.random.default_rng(0), [nx.path_graph(3 + i % 3) for i in range(24)]
    tables = [
        pd.DataFrame({"node": [*g], "atom": rng.choice([*"CNOS"], len(g)), "charge": i % 2})
        for i, g in enumerate(graphs)
    ]
    recipe = PretrainSettings(steps=2, encoder=EncoderSettings(depth=1, width=16))
    model, _ = pretrain(graphs, {"dgi": DGI}, recipe, features=tables)
    task = create_graph_task(graphs, [0, 1] * 12, features=tables)
    adapted = adapt(model.encoder, task, SETTINGS["ft"])
    assert adapted.feature_encoding["categories"].keys() == {"atom", "charge"}
    assert adapted.predict(graphs[:4], features=tables[:4]).argmax(1).tolist() == [0, 1, 0, 1]


def test_pyg_encoder_applies_its_feature_encoding():
    network, table, _ = create_month(0)
    arguments = network, {"dgi": DGI}, PretrainSettings(steps=1), "cpu"
    model, _ = pretrain(*arguments, encoder=GCN(4, 8, 1), features=table)
    tables = table, table.assign(income=10 * table.income)
    assert not torch.allclose(
        *(model.encode(Graph.read(network, features=t)) for t in tables), atol=0.1
    )
    with pytest.raises(ValueError, match="cached=False"):
        pretrain(*arguments, encoder=GCN(4, 8, 1, cached=True), features=table)


def test_create_node_task_excludes_label_column_of_graph_read_earlier(caplog):
    network, table, labels = create_month(0)
    graph = Graph.read(network, features=table.assign(outcome=labels.to_numpy()))
    task = create_node_task(graph, labels[:150])
    assert [*task.val.graph.feature_encoding["categories"]] == ["income", "city"]
    assert "outcome" in caplog.text


def test_adapt_encoder_with_features_trains_its_projection(settings):
    network, table, labels = create_month(0)
    task = create_node_task(network, labels, features=table)
    encoder = Encoder(EncoderSettings(depth=2, width=16, num_features=4))
    adapted = adapt(encoder, task, settings)
    assert adapted.score(task.test)["test_auc"] > 90
    before, after = (e.feature_projection[0].weight.cpu() for e in (encoder, adapted.model.encoder))
    assert torch.equal(before, after) == isinstance(settings, ExtractionSettings)
    with pytest.raises(ValueError, match="reads 4 node features, but the graph has 0"):
        adapt(encoder, create_node_task(network, labels), settings)


@pytest.mark.parametrize("layer", ["gcn", "sage"])
def test_fine_tuning_pruned_features_match_plain_encoder(layer):
    x = torch.randn(34, 3)
    task = create_node_task(nx.karate_club_graph(), [0, 1] * 17, features=x)
    encoder = Encoder(EncoderSettings(depth=2, width=8, num_features=3, layer=layer))
    adapted = adapt(encoder, task, FineTuningSettings(steps=3), device="cpu")
    model = adapted.model
    assert prepare_batch(model, task.val).input_nodes is not None
    expected = model.head.output(model.encoder(task.val.graph)[-1])[task.val.index].softmax(1)
    assert_close(adapted.predict(task.val), expected)
    assert adapted.score(task.val, warn=False)["test"] == pytest.approx(adapted.val)


@pytest.mark.parametrize("device", DEVICES)
def test_graph_task_learns_edge_features_in_mini_batches(settings, encoder, device):
    graphs = [create_data(seed) for seed in range(60)]
    task = create_graph_task(graphs, [0, 1] * 30, features="x")
    adapted = adapt(encoder, task, replace(settings, graphs_per_step=16), device=device)
    unseen = [create_data(seed, size=5) for seed in range(100, 105)]
    assert adapted.predict(Batch.from_data_list(unseen)).argmax(1).tolist() == [0, 1, 0, 1, 0]


def test_entry_points_warn_once_of_unused_x(encoder, caplog):
    graphs = [create_data(seed, size=12) for seed in range(12)]
    task = create_node_task(nx.cycle_graph(12), [0, 1] * 6)
    adapted = adapt(encoder, task, ExtractionSettings(steps=1))
    for call in [
        lambda: Graph.read(graphs[0]),
        lambda: create_node_task(graphs[0], [0, 1] * 6),
        lambda: create_link_task(graphs[0]),
        lambda: create_graph_task(graphs, [0, 1] * 6),
        lambda: adapted.predict(graphs[0]),
        lambda: [encoder(graph) for graph in graphs],
    ]:
        caplog.clear()
        call()
        assert caplog.text.count("node features are not used") == 1


@pytest.mark.parametrize("device", DEVICES)
def test_adapt_without_settings_learns_where_neighbors_differ(encoder, device):
    rng = np.random.default_rng(0)
    network, x = nx.random_regular_graph(3, 300, seed=0), rng.normal(size=(300, 4))
    graph = Graph.from_edge_index(np.array(network.edges).T, 300)
    labels = (x[:, 0] > graph.to_scipy() @ x[:, 0] / 3).astype(int)
    task = create_node_task(graph, labels, features=x * [1e6, 1, 1e-6, 1])
    adapted = adapt(encoder, task, device=device)
    assert adapted.score(task.test)["test"] > 88
    repeated = adapt(encoder, task, adapted.model.settings, device=device)
    assert_close(repeated.predict(task.test), adapted.predict(task.test))


def test_adapt_without_settings_ignores_noise_features_but_accepts_them(encoder):
    network = nx.empty_graph(240)
    network.add_edges_from(nx.planted_partition_graph(4, 60, 0.12, 0.002, seed=0).edges)
    noise = torch.randn(240, 20)
    task = create_node_task(network, [node // 60 for node in network], features=noise)
    adapted = adapt(encoder, task)
    predicted = adapted.predict(network, features=noise).argmax(1).cpu()
    assert (predicted == torch.arange(240) // 60).float().mean() > 0.9


def test_options_reach_graph_label_and_feature_readers(encoder, tmp_path):
    network, table, labels = create_month(0)
    path = tmp_path / "nodes.csv"
    table = table.assign(
        twin=table.node[::-1].to_numpy(), truth=labels.map({True: "y", False: "n"}).to_numpy()
    )
    table.rename(columns={"node": "key"}).to_csv(path, sep=";", decimal=",", index=False)
    edges = pd.DataFrame({"day": 1, "b": table.node, "a": np.roll(table.node, 1)})
    options = {"source": "a", "target": "b", "feature_id": "key", "drop": ["city", "twin"]}
    task = create_node_task(edges, path, features=path, node="key", label="truth", **options)
    assert [*task.val.graph.feature_encoding["categories"]] == ["income"]
    adapted = adapt(encoder, task, ExtractionSettings(steps=1))
    predictions = adapted.predict(edges, features=path, **options)
    assert_close(predictions[task.test.index], adapted.predict(task.test))
    assert Graph.read(edges, features=path, **options).x.shape == (len(network), 3)
    with pytest.raises(TypeError, match="lable"):
        create_node_task(network, labels, lable="truth")
