import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from sklearn.metrics import roc_auc_score

from gcnpt_lib import Encoder, EncoderSettings, Graph, classify, embed
from gcnpt_lib.embedding import compute_embeddings
from gcnpt_lib.io import LIMITS


@pytest.fixture
def cliques():
    """Three cliques of eight in a ring, named against their order, with three labels in each."""
    graph = nx.relabel_nodes(nx.ring_of_cliques(3, 8), lambda i: f"n{23 - i}")
    expected = pd.Series({f"n{23 - i}": "zab"[i // 8] for i in range(24)})
    return graph, expected, expected.groupby(expected).tail(3)


def test_embed_networkx_graph_gives_encoder_output_by_id(cliques):
    graph = cliques[0]
    graph.add_node(("alone", 1))
    encoder = Encoder.pretrained("all", "cpu")
    with torch.no_grad():
        layers = encoder(Graph.from_networkx(graph))
    vectors = embed(graph, device="cpu")
    assert vectors.index.tolist() == list(graph)
    np.testing.assert_array_equal(vectors, compute_embeddings(encoder, Graph.from_networkx(graph)))
    np.testing.assert_array_equal(embed(graph, layer=-1, device="cpu"), layers[-1])
    np.testing.assert_array_equal(embed(graph, layer=2, device="cpu"), layers[1])
    with pytest.raises(ValueError, match="layer"):
        embed(graph, layer=len(layers) + 1)


def test_classify_cliques_recovers_communities_by_id(cliques):
    graph, expected, known = cliques
    predictions = classify(graph, known)
    assert predictions.index.tolist() == list(graph)
    assert predictions["label"].to_dict() == expected.to_dict()
    assert set(predictions.index[predictions["known"]]) == set(known.index)
    assert predictions["confidence"].between(1 / 3, 1).all()
    assert predictions.attrs["majority_accuracy"] == pytest.approx(1 / 3)
    assert predictions.attrs["accuracy"] > 0.8


def test_classify_unreached_nodes_are_marked(cliques, caplog):
    graph, _, known = cliques
    graph.add_edge("far", "away")
    predictions = classify(graph, {**known, "hermit": "a", "stranger": None})
    assert predictions.index.tolist() == [*graph, "hermit", "stranger"]
    assert set(predictions.index[~predictions["reached"]]) == {"far", "away", "stranger"}
    assert predictions.loc["hermit", "label"] == "a"
    assert predictions.notna().all(axis=None)
    assert "no path to a known label (3)" in caplog.text


@pytest.mark.parametrize("seed", range(3))
def test_classify_shuffled_input_gives_same_predictions(tmp_path, seed):
    """On a ring with alternating labels, each node between two of them is an exact tie."""
    edges, labels = list(nx.cycle_graph(12).edges), [(i, "xy"[i % 4 // 2]) for i in range(0, 12, 2)]
    expected = classify(nx.Graph(edges), dict(labels)).sort_index()
    shuffle = random.Random(seed).sample
    edges, labels = [shuffle(edge, 2) for edge in shuffle(edges, 12)], shuffle(labels, 6)
    for name, rows in {"edges": edges, "labels": labels}.items():
        (tmp_path / name).write_text("".join(f"{a},{b}\n" for a, b in rows))
    from_files = classify(tmp_path / "edges", tmp_path / "labels").rename(index=int)
    for predictions in from_files, classify(nx.Graph(edges), dict(labels)).sort_index():
        pd.testing.assert_frame_equal(predictions, expected, check_exact=True)
        np.testing.assert_equal(predictions.attrs, expected.attrs)


def test_classify_renamed_classes_give_same_predictions():
    ring, swap = nx.cycle_graph(12), {"x": "y", "y": "x"}
    labels = pd.Series({i: "xy"[i % 4 // 2] for i in range(0, 12, 2)})
    predictions = classify(ring, labels)["label"]
    assert classify(ring, labels.map(swap))["label"].map(swap).equals(predictions)


def test_classify_integer_labels_keep_their_type():
    predictions = classify(nx.grid_2d_graph(2, 3), {(0, 0): 10, (1, 2): 2})
    assert predictions["label"].dtype.kind == "i"
    assert predictions["label"].to_dict()[1, 2] == 2


@pytest.mark.parametrize("limit", ["nodes", "edges", "nodes times classes", "feature values"])
def test_classify_past_limit_raises(cliques, monkeypatch, limit):
    monkeypatch.setitem(LIMITS, limit, 20)
    with pytest.raises(ValueError, match=f"past the limit of 20 {limit}"):
        classify(cliques[0], cliques[2], features=np.ones((24, 2)))


@pytest.fixture
def attributed():
    """A random graph whose classes show only in the features, with a third of the labels."""
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=150)
    x = (np.eye(3, 5)[classes] * 5 + rng.normal(size=(150, 5))).astype(np.float32)
    return nx.gnm_random_graph(150, 400, seed=0), pd.Series(classes), x


def test_classify_features_in_any_form_give_same_accurate_predictions(attributed, tmp_path):
    graph, classes, x = attributed
    expected = classify(graph, classes[:50], features=x)
    assert expected["label"].eq(classes)[50:].mean() > 0.9
    assert classify(graph, classes[:50])["label"].eq(classes)[50:].mean() < 0.6
    shuffled = pd.DataFrame(x).rename_axis("node").sample(frac=1, random_state=0)
    shuffled.to_csv(tmp_path / "x.csv")
    for features in torch.tensor(x), scipy.sparse.coo_array(x), shuffled, tmp_path / "x.csv":
        actual = classify(graph, classes[:50], features=features)
        pd.testing.assert_frame_equal(actual, expected, atol=1e-3)


def test_classify_array_features_follow_node_order_of_graph(attributed):
    graph, classes, x = attributed
    names = {i: f"n{149 - i}" for i in graph}  # sorting by id changes the order
    predictions = classify(nx.relabel_nodes(graph, names), classes[:50].rename(names), features=x)
    assert predictions["label"].eq(classes.rename(names))[50:].mean() > 0.9


def test_classify_label_column_in_features_does_not_inflate_accuracy(attributed):
    graph, classes, _ = attributed
    table = pd.DataFrame({"label": classes[:50], "noise": pd.Series(np.sin(np.arange(150) ** 2))})
    assert classify(graph, table["label"], features=table).attrs["accuracy"] < 0.6


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_classify_pyg_data_uses_x_only_on_request(attributed, caplog):
    from torch_geometric.data import Data

    graph, classes, x = attributed
    data = Data(torch.tensor(x), Graph.from_networkx(graph).edge_index)
    expected = classify(graph, classes[:50], features=x)
    pd.testing.assert_frame_equal(classify(data, classes[:50], features="x"), expected)
    assert "features='x'" not in caplog.text
    pd.testing.assert_frame_equal(classify(data, classes[:50]), classify(graph, classes[:50]))
    assert "features='x'" in caplog.text
    with pytest.raises(ValueError, match="needs a PyG Data"):
        classify(graph, classes[:50], features="x")


def test_classify_probabilities_agree_with_label_and_confidence(cliques):
    predictions = classify(cliques[0], cliques[2], probabilities=True)
    probabilities = predictions.iloc[:, 4:]
    assert probabilities.columns.tolist() == [f"probability_{name}" for name in "abz"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_array_equal(probabilities.max(axis=1), predictions["confidence"])
    assert (probabilities.idxmax(axis=1) == "probability_" + predictions["label"]).all()


def test_classify_warns_unless_clearly_above_majority(cliques, attributed, caplog):
    classify(cliques[0], cliques[2])
    assert not caplog.text
    classify(attributed[0], attributed[1][:50])
    assert "not clearly above the majority class" in caplog.text


def test_classify_one_label_for_each_class_reports_accuracy_unavailable(cliques, caplog):
    predictions = classify(cliques[0], {"n1": "b", "n20": "z"})
    assert np.isnan(predictions.attrs["accuracy"])
    assert "accuracy is unavailable" in caplog.text
    assert "majority" not in caplog.text


def test_classify_label_attribute_replaces_labels(cliques):
    graph, _, known = cliques
    nx.set_node_attributes(graph, known.to_dict(), "team")
    pd.testing.assert_frame_equal(classify(graph, label_attribute="team"), classify(graph, known))
    with pytest.raises(ValueError, match="no node attribute 'tean'; it has 'team'"):
        classify(graph, label_attribute="tean")
    with pytest.raises(ValueError, match="either labels or"):
        classify(graph, known, label_attribute="team")


def test_classify_unknown_keyword_raises(cliques):
    with pytest.raises(TypeError, match="mising"):
        classify(cliques[0], cliques[2], mising="x")


def test_classify_rare_class_reports_recall_and_auc_without_warning(caplog):
    caplog.set_level("INFO", "gcnpt_lib")
    graph, rng = nx.gnm_random_graph(2000, 4000, seed=0), np.random.default_rng(0)
    is_fraud = rng.random(2000) < 0.03
    x = (1.1 * is_fraud + rng.normal(size=2000))[:, None]
    labels = pd.Series(np.where(is_fraud, "fraud", "normal"))[:1000]
    predictions = classify(graph, labels, features=x)
    scores = predictions.attrs
    assert scores["accuracy"] < scores["majority_accuracy"] + 0.005
    assert scores["auc"] == pytest.approx(roc_auc_score(is_fraud[:1000], x[:1000]), abs=0.05)
    assert scores["recall"]["fraud"] < 0.3 and scores["recall"]["normal"] > 0.95
    assert "recall: 'fraud'" in caplog.text and "AUC" in caplog.text
    assert "may be no better" not in caplog.text
    classify(graph, labels, features=rng.permutation(x))
    assert "may be no better" in caplog.text


def test_classify_graph_with_x_uses_it_in_own_node_order(attributed):
    graph, classes, x = attributed
    reversed_graph = nx.relabel_nodes(graph, {i: 149 - i for i in graph})
    with_x = replace(Graph.from_networkx(reversed_graph), x=torch.tensor(x))
    expected = classify(
        reversed_graph,
        classes[:50].rename(lambda i: 149 - i),
        features=pd.DataFrame(x, list(reversed_graph)),
    )
    actual = classify(with_x, classes[:50].rename(lambda i: 149 - i))
    pd.testing.assert_frame_equal(actual, expected)


def test_classify_graph_read_with_label_column_excludes_it(attributed, caplog):
    graph, classes, _ = attributed
    table = pd.DataFrame({"label": classes[:50], "noise": pd.Series(np.sin(np.arange(150) ** 2))})
    assert classify(Graph.read(graph, features=table), classes[:50]).attrs["accuracy"] < 0.6
    assert "'label' (the labels)" in caplog.text


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_embed_features_reach_only_encoder_that_reads_them(attributed, caplog):
    from torch_geometric.data import Data

    graph, _, x = attributed
    encoder = Encoder(EncoderSettings(num_features=5)).eval()
    with_x = Graph.read(graph, features=x)
    expected, data = compute_embeddings(encoder, with_x), Data(torch.tensor(x), with_x.edge_index)
    for vectors in embed(graph, encoder, features=x), embed(with_x, encoder), embed(data, encoder):
        np.testing.assert_array_equal(vectors, expected)
    assert not caplog.text
    for unused in with_x, data:
        caplog.clear()
        pd.testing.assert_frame_equal(embed(unused), embed(graph), check_index_type=False)
        assert "node features are not used" in caplog.text
    with pytest.raises(ValueError, match="num_features=0"):
        embed(graph, features=x)
