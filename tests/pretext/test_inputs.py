"""What `pretrain` accepts: features, PyG models and data sets, and graphs of any size."""

import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data, InMemoryDataset
from torch_geometric.nn import GAT, GCN, GCNConv

from gcnpt_lib import Encoder, EncoderSettings, Graph
from gcnpt_lib.pretext import (
    DGI,
    GRACE,
    TASKS,
    GraphMAE,
    Outcome,
    PretextTask,
    PretrainSettings,
    batches,
    compute_pretext_targets,
    corpus,
    evaluate,
    pretrain,
    train,
)
from gcnpt_lib.utils import compute_weights_hash
from gcnpt_lib.utils.acceleration import is_accelerated

SMALL = EncoderSettings(depth=2, width=16)
SHORT = PretrainSettings(steps=3, encoder=SMALL)
FEATURE_TASKS = {"dgi": DGI, "grace": GRACE, "graphmae": GraphMAE}
ALL_TASKS = {**TASKS, **FEATURE_TASKS}


def create_data(seed=0, block_size=10):
    """Three communities, with noisy features that indicate each node's community."""
    network = nx.planted_partition_graph(3, block_size, 4 / block_size, 0.2 / block_size, seed)
    noise = torch.randn(len(network), 12, generator=torch.Generator().manual_seed(seed))
    x = torch.eye(3).repeat_interleave(block_size, 0).repeat(1, 4) + 0.4 * noise
    edge_index = Graph.from_networkx(network).edge_index
    return Data(x, edge_index, edge_attr=torch.ones(edge_index.shape[1], 2))


def create_graph(seed=0, block_size=10):
    data = create_data(seed, block_size)
    return Graph.from_edge_index(data.edge_index, data.num_nodes, x=data.x)


class RecordingTask(PretextTask):
    """Records each batch that it sees."""

    def __init__(self, width):
        super().__init__()
        self.batches = []

    def forward(self, encode, batch):
        self.batches.append(batch)
        return Outcome(encode(batch.graph).square().mean(), torch.tensor(1.0))


def record_batches(graphs, settings, tasks=(), **options):
    tasks = {"record": RecordingTask, **dict(tasks)}
    return pretrain(graphs, tasks, settings, "cpu", **options)[0].tasks["record"].batches


class UserModel(nn.Module):
    """It has lazy parameters, batch normalization, an unused matrix and no `out_channels`."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm, self.unused = GCNConv(-1, 10), nn.BatchNorm1d(10), nn.Linear(3, 3)

    def forward(self, x, edge_index):
        return self.norm(self.conv(x, edge_index))


@pytest.mark.parametrize("name", FEATURE_TASKS)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_pretrain_feature_task_learns_on_unseen_graphs(name, device):
    tasks, graph = {name: FEATURE_TASKS[name]}, create_graph(0, 60)
    settings = replace(SHORT, steps=80, learning_rate=0.01)
    frozen = replace(SHORT, steps=1, learning_rate=0, muon_rate=0)
    unseen = [create_graph(seed, 60) for seed in range(1, 9)]
    before, after = (
        evaluate(pretrain(graph, tasks, s, device)[0], unseen).iloc[0] for s in (frozen, settings)
    )
    assert after["loss"] < 0.93 * before["loss"] and after["accuracy"] > 1.2 * after["trivial"]


@pytest.mark.parametrize("layer", ["gcn", "sage"])
def test_pretrain_feature_tasks_edge_case_graphs_give_no_nan(network, layer):
    graph = Graph.from_networkx(network).with_features(torch.randn(len(network), 1).relu())
    settings = replace(SHORT, encoder=replace(SMALL, layer=layer))
    model, history = pretrain(graph, FEATURE_TASKS, settings, "cpu")
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert history["accuracy"].between(0, 1 + 1e-6).all()


@pytest.mark.parametrize(
    "create_model",
    [lambda: GCN(12, 8, 2), lambda: GAT(12, 8, 2, v2=True, heads=2, dropout=0.1), UserModel],
)
def test_pretrain_pyg_model_trains_a_copy_on_all_tasks(create_model, caplog):
    encoder, data = create_model(), create_data()
    model, _ = pretrain(data, ALL_TASKS, SHORT, "cpu", encoder=encoder)
    frozen = replace(SHORT, learning_rate=0, muon_rate=0)
    start = pretrain(data, ALL_TASKS, frozen, "cpu", encoder=encoder)[0].encoder
    assert type(model.encoder) is type(encoder) and model.encoder is not encoder
    for (name, after), before in zip(
        model.encoder.named_parameters(), start.parameters(), strict=True
    ):
        assert torch.equal(after, before) == name.startswith("unused"), name
    assert [*evaluate(model, data)["task"]] == [*ALL_TASKS] and not caplog.records


def test_pretrain_pyg_model_with_edge_dim_gets_edge_features():
    encoder, settings = GAT(12, 8, 1, edge_dim=2), replace(SHORT, muon_weight_decay=0)
    data = create_data()
    data.edge_attr = torch.randn_like(data.edge_attr)
    trained = pretrain(data, {"dgi": DGI}, settings, "cpu", encoder=encoder)[0].encoder
    assert not torch.equal(trained.convs[0].lin_edge.weight, encoder.convs[0].lin_edge.weight)


def test_pretrain_every_form_of_corpus_and_request_gives_the_same_weights(caplog):
    data_list, dataset = [create_data(seed) for seed in range(3)], InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(data_list)
    declared = replace(SHORT, encoder=replace(SMALL, num_features=12, num_edge_features=2))
    run = partial(pretrain, tasks={"mae": partial(GraphMAE, mask_rate=0.3)}, device="cpu")
    models = [
        run([Graph.read(data, features="x") for data in data_list], settings=SHORT)[0],
        run(data_list, settings=SHORT, features="x")[0],
        run(Batch.from_data_list(data_list), settings=SHORT, features="x")[0],
        run(dataset, settings=declared)[0],
    ]
    assert len({compute_weights_hash(model) for model in models}) == 1
    assert models[0].encoder.settings == declared.encoder and not caplog.records
    assert models[0].tasks["mae"].mask_rate == 0.3


@pytest.mark.parametrize(
    ("create_input", "encoder"), [(create_data, None), (create_graph, Encoder(SMALL))]
)
def test_pretrain_and_evaluate_unused_features_warn_once_each(create_input, encoder, caplog):
    graphs = [create_input(0), create_input(1)]
    model, _ = pretrain(graphs, TASKS, SHORT, "cpu", encoder=encoder)
    evaluate(model, graphs)
    assert model.encoder.settings.num_features == 0
    assert caplog.text.count("node features are not used") == 2


@pytest.mark.parametrize("task", FEATURE_TASKS.values())
def test_pretrain_feature_task_without_features_raises(task):
    for graph, encoder in [(create_data(), None), (create_graph(), Encoder(SMALL))]:
        with pytest.raises(ValueError, match=f"{task.__name__} needs node features"):
            pretrain(graph, {"task": task}, SHORT, "cpu", encoder=encoder)


def test_pretrain_pyg_model_without_features_raises():
    with pytest.raises(ValueError, match="GCN needs graphs with features"):
        pretrain(nx.path_graph(3), TASKS, SHORT, "cpu", encoder=GCN(3, 4, 1))


def test_pretrain_feature_table_encoding_is_saved_and_reused(tmp_path):
    def read_graph(colors):
        table = pd.DataFrame({"color": colors, "size": [1.0, 5.0, 2.5, 9.0]})
        return Graph.read(nx.path_graph(4), features=table)

    graph = read_graph(["red", "blue", "green", "red"])
    model, _ = pretrain(graph, FEATURE_TASKS, SHORT, "cpu")
    model.encoder.save(tmp_path / "encoder.safetensors")
    encoder = Encoder.pretrained(tmp_path / "encoder.safetensors", "cpu")
    [batch, *_] = record_batches(read_graph(["red", "blue", "red", "red"]), SHORT, encoder=encoder)
    assert torch.equal(batch.graph.x[[0, 1, 3]], graph.x[[0, 1, 3]])


def test_pretrain_feature_tasks_import_neither_igraph_nor_pyg():
    code = """
import sys, networkx, torch
sys.modules["igraph"] = sys.modules["torch_geometric"] = None  # importing them now raises
from gcnpt_lib import Graph, pretext as p
graph = Graph.from_networkx(networkx.path_graph(9)).with_features(torch.eye(9))
tasks = {"a": p.DGI, "b": p.GRACE, "c": p.GraphMAE, "d": p.Denoising}
p.evaluate(p.pretrain(graph, tasks, p.PretrainSettings(2), "cpu")[0], graph)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("name", "used", "unused"),
    [
        ("cluster", "detect_clusters", "compute_centralities"),
        ("centrality", "compute_centralities", "detect_clusters"),
    ],
)
def test_pretrain_computes_only_the_read_target_once(name, used, unused, monkeypatch):
    calls, function = [], getattr(corpus, used)
    monkeypatch.setattr(corpus, used, lambda graph: calls.append(graph) or function(graph))
    monkeypatch.delattr(corpus, unused)
    pretrain([create_graph(0), create_graph(1)], {name: TASKS[name]}, replace(SHORT, steps=6))
    assert len(calls) == 2


def test_compute_pretext_targets_pickled_copy_needs_no_recomputation(monkeypatch):
    stored = pickle.dumps(compute_pretext_targets(create_graph()))
    monkeypatch.delattr(corpus, "_to_igraph")
    assert pretrain(pickle.loads(stored), ALL_TASKS, SHORT)[0].encoder.settings.num_features == 12


def test_pretrain_many_small_graphs_are_shuffled_into_batches():
    graphs = [Graph.from_networkx(nx.path_graph(5 if i < 20 else 15)) for i in range(40)]
    settings = replace(SHORT, steps=4, min_nodes=100)
    seen = record_batches(graphs, settings)
    assert [len(batch.first_node.unique()) for batch in seen] == [10] * 4
    assert sum(batch.graph.num_nodes for batch in seen) == 400
    assert all(batch.graph_size.unique().tolist() == [5, 15] for batch in seen)
    for changes, expected in [({"graphs_per_step": 2}, 2), ({"min_nodes": 0}, 1)]:
        [batch, *_] = record_batches(graphs, replace(settings, **changes))
        assert len(batch.first_node.unique()) == expected


@pytest.mark.parametrize("num_nodes", [1, 4, 33])
def test_sample_subgraph_is_induced_and_keeps_features(network, num_nodes):
    graph = Graph.from_networkx(network).with_features(torch.arange(len(network))[:, None].float())
    subgraph = batches.sample_subgraph(graph, num_nodes)
    nodes = subgraph.x[:, 0].long().tolist()
    assert len(set(nodes)) == len(nodes) == min(num_nodes, len(network))
    expected = nx.to_numpy_array(network, nodes, weight=None)
    assert np.array_equal(subgraph.to_scipy().toarray(), expected)


def test_sample_subgraph_keeps_neighborhoods_and_covers_the_graph():
    grid = Graph.from_networkx(nx.grid_2d_graph(50, 50)).with_features(torch.arange(2500)[:, None])
    samples = [batches.sample_subgraph(grid, 200) for _ in range(60)]
    assert min(sample.num_edges for sample in samples) > 200  # 200 uniform nodes have 31 edges
    assert len(torch.cat([sample.x for sample in samples]).unique()) > 2300


def test_pretrain_only_graphs_above_max_nodes_are_sampled():
    graph = create_graph(0, 30)
    for max_nodes, size, count in [(89, 89, 3), (90, 90, 1), (None, 90, 1), (40, 40, 3)]:
        seen = record_batches(graph, replace(SHORT, max_nodes=max_nodes), ALL_TASKS)
        assert {batch.graph.num_nodes for batch in seen} == {size} and len({*seen}) == count
    [batch, *_] = record_batches(compute_pretext_targets(graph), replace(SHORT, max_nodes=40))
    assert batch.graph.num_nodes == 90


def test_pretrain_sampled_subgraphs_are_reused_only_if_they_have_targets(monkeypatch):
    monkeypatch.setattr(batches, "POOL_SIZE", 3)
    graph, settings = create_graph(0, 30), replace(SHORT, steps=10, max_nodes=40)
    assert len({*record_batches(graph, settings, TASKS)}) == 3
    assert len({*record_batches(graph, settings, FEATURE_TASKS)}) == 10


def test_pretrain_graph_too_large_for_exact_centralities_repeats_by_seed():
    path = Graph.from_edge_index(torch.arange(200_000).unfold(0, 2, 1).T, 200_000)

    def run(seed):
        model, _ = pretrain(path, TASKS, replace(SHORT, max_nodes=200, seed=seed), "cpu")
        return compute_weights_hash(model), evaluate(model, path, max_nodes=200).to_csv()

    assert run(0) == run(0) != run(1)


@pytest.mark.parametrize("rate", ["muon_rate", "learning_rate"])
def test_pretrain_zero_rate_freezes_only_its_parameters(rate):
    encoder = Encoder(replace(SMALL, num_features=12))
    settings = replace(SHORT, **{rate: 0})
    model, _ = pretrain(create_graph(), ALL_TASKS, settings, "cpu", encoder=encoder)
    for after, before in zip(model.encoder.parameters(), encoder.parameters(), strict=True):
        assert torch.equal(after, before) == ((before.dim() == 2) == (rate == "muon_rate"))


def test_pretrain_default_settings_limit_the_epochs_only_with_features(monkeypatch):
    monkeypatch.setattr(train, "PretrainSettings", partial(PretrainSettings, steps=9))
    monkeypatch.setattr(train, "FEATURE_EPOCHS", 2)
    assert len(record_batches([create_graph(0), create_graph(1)], None)) == 4
    assert len(record_batches(create_graph(), SHORT)) == 3
    assert len(record_batches(nx.path_graph(4), None)) == 9


def test_pretrain_callback_may_evaluate_without_changing_the_result():
    graph, encoder, steps = create_graph(), GCN(12, 8, 2, dropout=0.5), []
    run = partial(pretrain, graph, FEATURE_TASKS, SHORT, "cpu", encoder=encoder)
    model, _ = run(callback=lambda step, model: steps.append(step) or evaluate(model, graph))
    assert steps == [1, 2, 3] and compute_weights_hash(model) == compute_weights_hash(run()[0])


def test_pretrain_accelerates_only_the_papers_model_on_fixed_batches(monkeypatch):
    states, step = [], torch.optim.AdamW.step
    monkeypatch.delenv("GCNPT_ACCELERATE", raising=False)
    monkeypatch.setattr(
        torch.optim.AdamW, "step", lambda self: states.append(is_accelerated()) or step(self)
    )
    hooked, one_step = Encoder(SMALL), replace(SHORT, steps=1)
    hooked.layers[0].register_forward_hook(lambda *_: None)
    for changes in [
        {},
        {"corpus": create_graph()},
        {"corpus": create_graph(), "encoder": GCN(12, 8, 1)},
        {"encoder": hooked},
        {"encoder": Encoder(replace(SMALL, layer="sage"))},
        {"tasks": {"record": RecordingTask}},
        {"settings": replace(one_step, max_nodes=5)},
        {"callback": lambda *_: None},
    ]:
        pretrain(**{"corpus": nx.path_graph(9), "settings": one_step, "device": "cpu"} | changes)
    assert states == [True] + [False] * 7
