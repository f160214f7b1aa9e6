"""The examples, options and messages in the README and manual pages of 64f0e79 and 7e82c2f."""

import logging
import shlex
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch

from gcnpt_lib import Encoder, Graph, classify, cli, data, embed
from gcnpt_lib.adapt import Adapted, ExtractionSettings, FineTuningSettings, adapt, create_node_task
from gcnpt_lib.experiment import Experiment
from gcnpt_lib.pretext import CorpusSettings, PretrainSettings, build_corpus, evaluate, pretrain

EDGES = "ann,cy\ncy,di\ndi,ann\ndi,ed\ned,bo\nbo,flo\nflo,ed\n"
NODES = ["ann", "bo", "cy", "di", "ed", "flo"]
PREDICTION_COLUMNS = ["label", "confidence", "known", "reached"]
VECTOR_COLUMNS = [f"d{i}" for i in range(128)]
DATASET_NAMES = """cora citeseer pubmed ppi movielens usa europe brazil mutag proteins imdb-binary
    demo-nodes demo-graphs demo-links demo-molecules"""


@pytest.fixture(autouse=True)
def example_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text("source,target\n" + EDGES)
    Path("flights.csv").write_text("origin,arrival\n" + EDGES)
    Path("labels.csv").write_text("node,label\nann,red\ncy,red\nbo,blue\nflo,blue\n")


@pytest.fixture
def run_gcnpt(monkeypatch):
    """A function that runs a `gcnpt` command line in this process and returns its exit code."""
    logger = logging.getLogger("gcnpt_lib")
    level = logger.level
    monkeypatch.setattr(logging.root, "handlers", [])  # the command configures logging

    def run_command(command_line):
        monkeypatch.setattr(sys, "argv", shlex.split(command_line))
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code or 0

    yield run_command
    logger.setLevel(level)


def test_classify_readme_example_labels_every_node():
    guesses = classify(nx.karate_club_graph(), {0: "instructor", 33: "officer"})
    assert list(guesses.columns) == PREDICTION_COLUMNS and list(guesses.index) == list(range(34))
    assert guesses.loc[[0, 1, 32, 33], "label"].tolist() == ["instructor"] * 2 + ["officer"] * 2
    assert {"accuracy", "majority_accuracy"} <= guesses.attrs.keys()


def test_classify_and_embed_your_files_example_index_by_node_id(caplog):
    with caplog.at_level(logging.INFO, "gcnpt_lib"):
        guesses = classify("edges.csv", {"ann": "red", "bo": "blue"})
    vectors = embed(Graph.read("flights.csv", source="origin", target="arrival"))
    assert sorted(guesses.index) == NODES
    assert guesses.query("known")["label"].to_dict() == {"ann": "red", "bo": "blue"}
    assert sorted(vectors.index) == NODES and list(vectors.columns) == VECTOR_COLUMNS
    assert any(record.name.startswith("gcnpt_lib") for record in caplog.records)


def test_classify_documented_keywords_select_columns_and_layout():
    Path("e.txt").write_text(EDGES.replace(",", ";"), "utf-16")
    Path("l.txt").write_text("red;ann\nblue;bo\nNA;cy\n", "utf-16")
    layout = {"separator": ";", "header": False, "encoding": "utf-16"}
    graph = Graph.read("e.txt", source="1", target="2", **layout)
    predictions = classify(graph, "l.txt", node="2", label="1", missing="NA", **layout)
    assert predictions.query("known")["label"].to_dict() == {"ann": "red", "bo": "blue"}


def test_adapt_reference_example_returns_scores():
    corpus = build_corpus(CorpusSettings(num_graphs=8))
    model, history = pretrain(corpus, settings=PretrainSettings(steps=10))
    task = data.load("demo-nodes")
    adapted = adapt(model.encoder, task, ExtractionSettings(steps=20))
    scores = adapted.score(task.test)

    assert isinstance(adapted, Adapted) and {"val", "test"} <= scores.keys()
    assert adapted.predict(task.test).shape == (len(task.test.labels), 4)
    assert {"task", "step", "loss", "accuracy"} <= set(history.columns)
    assert list(evaluate(model, corpus[:1])["task"]) == ["denoise", "centrality", "cluster"]


def test_adapt_own_model_example_predicts_other_graph():
    club = nx.karate_club_graph()
    task = create_node_task(club, dict(club.nodes(data="club")))
    adapt(Encoder.pretrained(), task, FineTuningSettings(steps=20)).save("club.safetensors")
    adapted = Adapted.load("club.safetensors")
    assert adapted.class_names == ("Mr. Hi", "Officer")
    assert adapted.predict(nx.barbell_graph(5, 1)).shape == (11, 2)


def test_gcnpt_features_example_writes_probabilities(run_gcnpt):
    pd.DataFrame({"node": NODES, "age": [30, 61, 35, 41, 52, 58]}).to_csv(
        "features.csv", index=False
    )
    command = "gcnpt classify edges.csv labels.csv --features features.csv --probabilities -o p.csv"
    assert run_gcnpt(command) == 0
    assert list(pd.read_csv("p.csv"))[-2:] == ["probability_blue", "probability_red"]
    assert len(classify("edges.csv", {"ann": "red", "bo": "blue"}, features="features.csv")) == 6


def test_graph_documented_attributes_describe_path_graph():
    graph = Graph.from_networkx(nx.path_graph(3))
    assert (graph.num_nodes, graph.num_edges, graph.edge_index.shape) == (3, 2, (2, 4))
    assert graph.edges.tolist() == [[0, 1], [1, 2]] and graph.degree.tolist() == [1, 2, 1]
    torch.testing.assert_close((graph.propagation @ torch.eye(3))[0, 0], torch.tensor(0.5))


@pytest.mark.parametrize("name", ["all", "denoise", "centrality", "cluster"])
def test_encoder_pretrained_documented_name_loads(name):
    assert Encoder.pretrained(name).settings.width == 128


def test_experiment_profile_settings_cover_table():
    assert isinstance(Experiment().profile.settings["cora", "fe", "all"], ExtractionSettings)


def test_load_builtin_example_has_documented_helpers(monkeypatch, tmp_path):
    demo = data.load("demo-nodes")
    assert demo.test.graph.num_nodes == len(data.node_labels("demo-nodes")) == 600
    assert len(demo.train) == 1 and demo.val.index.shape == demo.val.labels.shape
    assert len(data.folds("demo-nodes", seed=0)) == 10
    assert len(data.with_labels_per_class("demo-nodes", 2, seed=0).train[0].labels) == 8
    assert len(data.content_hash(demo)) == 64
    assert set(DATASET_NAMES.split()) <= set(data.NAMES)
    monkeypatch.setenv("GCNPT_DATA", str(tmp_path))
    assert data.data_home() == tmp_path


def test_load_cora_example_has_public_split(real_data):
    cora = data.load("cora")
    assert cora.test.graph.num_nodes == len(data.node_features("cora")) == 2708
    assert len(cora.test.index) == len(cora.test.labels) == 1000


def test_gcnpt_readme_commands_write_documented_columns(run_gcnpt):
    assert run_gcnpt("gcnpt classify edges.csv labels.csv -o guesses.csv") == 0
    assert run_gcnpt("gcnpt embed edges.csv -o vectors.npz") == 0
    guesses = pd.read_csv("guesses.csv", dtype={"node": str, "label": str}, keep_default_na=False)
    assert list(guesses.columns) == ["node", *PREDICTION_COLUMNS]
    with np.load("vectors.npz") as arrays:
        assert sorted(arrays["node"]) == NODES and arrays["vectors"].shape == (6, 128)


@pytest.mark.parametrize("has_header", [True, False])
def test_gcnpt_every_documented_option_succeeds(run_gcnpt, has_header):
    header, negation = ("1\t2\n", "") if has_header else ("", "no-")
    Path("e.txt").write_text(header + EDGES.replace(",", "\t"), "cp1252")
    Path("l.txt").write_text(header + "ann\trosé\nbo\tblue\ncy\tNA\n", "cp1252")
    options = f"--source 1 --target 2 --{negation}header --separator tab --encoding cp1252"
    options += " --device cpu --output out.parquet"

    assert run_gcnpt(f"gcnpt embed e.txt {options} --encoder cluster --layer 2") == 0
    assert list(pd.read_parquet("out.parquet").reset_index()) == ["node", *VECTOR_COLUMNS]
    options += f" --node 1 --label 2 --{negation}labels-header --missing NA"
    assert run_gcnpt(f"gcnpt classify e.txt l.txt {options}") == 0
    assert sorted(pd.read_parquet("out.parquet").query("known")["label"]) == ["blue", "rosé"]


def test_gcnpt_mistyped_option_exits_with_2(run_gcnpt):
    assert run_gcnpt("gcnpt embed edges.csv -o vectors.npz --sorce a") == 2


@pytest.mark.parametrize(
    ("file_name", "content", "fragment"),
    [
        ("edges.csv", b"source,target\na,b\nb,c\nc,d,e\n", "line 4: expected 2 cells"),
        ("edges.csv", b"source,target\na,b\nb,\n", "the target is missing"),
        ("edges.csv", b"Flights\n1,2\n2,3\n3,1\n", "is not a full row"),
        ("edges.csv", b"x,y\nann,bo\nbo,cy\ncy,ann\n", "could be a header or a row"),
        ("edges.csv", b"source,p,q\n1,2,3\n2,3,4\n", "choose with --source and --target"),
        ("edges.csv", b'source,target\na,b\nb,"c\nc,d\n', "a quote is not closed"),
        ("edges.csv", b"source,target\nJos\xe9,b\n", "is not utf-8 text"),
        ("labels.csv", b"node,label\nx,red\ny,blue\n", "no labelled id is in the graph"),
        ("labels.csv", b"node,label\nann,red\nann,blue\n", "conflicting labels"),
        ("labels.csv", b"node,label\nann,red\nbo,red\n", "a single class"),
    ],
)
def test_classify_bad_file_raises_documented_message(file_name, content, fragment):
    Path(file_name).write_bytes(content)
    with pytest.raises(ValueError, match=fragment):
        classify("edges.csv", "labels.csv")


def test_embed_damaged_checkpoint_raises_documented_message():
    with pytest.raises(ValueError, match="is damaged"):
        embed("edges.csv", "labels.csv")
