"""The recorded studies of label completion: their data, baselines, summaries and scores."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array
from sklearn.calibration import calibration_curve
from torch.testing import assert_close

from gcnpt_course.studies.completion import (
    AttributedSource,
    attributed,
    compute_calibration_error,
    compute_confidence_bins,
    evaluation,
    gcn,
    summarize_runs,
)
from gcnpt_lib.completion import StackingModel
from gcnpt_lib.data import DataError
from gcnpt_lib.experiment import Experiment
from gcnpt_lib.utils import compute_weights_hash

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from torch_geometric.nn.models import GCN

CPU = torch.device("cpu")
FLOORS = {"cora": 77, "citeseer": 48, "pubmed": 70, "usa": 61, "europe": 53, "brazil": 62}


@pytest.mark.parametrize(("name", "floor"), FLOORS.items())
def test_score_completion_real_graph_reaches_floor_and_matches_record(real_data, name, floor):
    sources = [source for source in evaluation.STRUCTURE_SOURCES if source.name == name]
    accuracy = np.mean([evaluation.score_completion(s, "", CPU)["test"] for s in sources])
    recorded = summarize_runs(Experiment().read("completion")).at[name, "completion"]
    assert accuracy > floor
    assert accuracy == pytest.approx(recorded, abs=1)


@pytest.mark.parametrize(("name", "floor"), [("cora", 83), ("citeseer", 69)])
def test_score_completion_real_features_reach_floor_and_match_record(real_data, name, floor):
    accuracy = evaluation.score_completion(AttributedSource(name), "", CPU, "features")["test"]
    runs = Experiment().read("completion-features").set_index(["dataset", "seed", "method"])
    assert accuracy > floor  # structure alone is below it
    assert accuracy == pytest.approx(runs.at[(name, 0, "features"), "test"], abs=0.5)


@pytest.mark.parametrize("table", ["completion", "completion-features", "completion-calibration"])
def test_records_weights_column_names_shipped_model(table):
    expected = compute_weights_hash(StackingModel.pretrained())
    assert {*Experiment().read(table)["weights"].dropna()} == {expected}


def test_records_with_features_have_every_split_of_each_untuned_method():
    runs = Experiment().read("completion-features").query("method != 'tuned-gcn'")
    counts = runs.groupby(["dataset", "seed"])["method"].nunique().to_dict()
    assert counts == {(source.name, source.seed): 6 for source in evaluation.FEATURE_SOURCES}


def test_summarize_runs_structure_study_chooses_best_baseline_on_validation():
    runs = pd.DataFrame({"method": [*evaluation.STRUCTURE_BASELINES, "completion"], "dataset": "a"})
    runs = runs.assign(val=[1, 4, 2, 3, 9], test=[50, 20, 30, 40, 90])
    assert summarize_runs(runs).at["a", "best-baseline"] == 20


def test_compute_calibration_error_pooled_halves_equals_scikit_learn():
    probabilities = (2 * torch.randn(500, 4)).softmax(1)
    classes = torch.multinomial(probabilities.sqrt(), 1)[:, 0]
    confidence, predictions = probabilities.max(1)
    accuracy, mean_confidence = calibration_curve(predictions == classes, confidence, n_bins=10)
    counts = confidence.histc(10, 0, 1).numpy()
    expected = abs(accuracy - mean_confidence) @ counts[counts > 0] / 500
    halves = map(compute_confidence_bins, probabilities.chunk(2), classes.chunk(2))
    assert compute_calibration_error(pd.concat(halves)) == pytest.approx(expected)


@pytest.mark.parametrize("num_layers", [2, 3])
def test_sparse_input_gcn_same_weights_equals_pyg(num_layers):
    graph, x, _ = attributed.load_attributed_graph("demo-nodes")
    ours = gcn.SparseInputGcn(500, 4, gcn.GcnSettings(num_layers)).eval()
    reference = GCN(500, 64, num_layers, 4).eval()
    for layer, weight, bias in zip(reference.convs, ours.weights, ours.biases, strict=True):
        layer.load_state_dict({"lin.weight": weight.T, "bias": bias.detach().normal_()})
    expected = reference(torch.tensor(x.toarray()), graph.edge_index)
    assert_close(ours(graph, gcn.convert_features(x, CPU)), expected)


def test_score_gcn_two_settings_reports_the_one_that_validates_best():
    settings = partial(gcn.GcnSettings, epochs=20)
    grid = settings(learning_rate=0), settings(skip_connections=True, normalize_features=True)
    row = gcn.score_gcn(AttributedSource("demo-nodes"), grid, CPU)
    assert "skip=True" in row["settings"]
    assert row["test"] > 70


def test_attributed_source_load_follows_numpy_permutation():
    dataset, order = (
        AttributedSource("demo-nodes", 3).load(),
        np.random.default_rng(3).permutation(600),
    )
    splits = [split.index.tolist() for split in (dataset.train[0], dataset.val, dataset.test)]
    assert splits == [order[:60].tolist(), order[60:120].tolist(), order[120:].tolist()]


@pytest.mark.parametrize("layout", ["local copy", "heterophilous", "pyg"])
def test_load_attributed_graph_each_layout_same_arrays_and_counts_checked(
    layout, tmp_path, monkeypatch
):
    edges, labels = np.array([[0, 1], [1, 2]]), np.array([0, 1, 1])
    x, adjacency = csr_array(np.eye(3, 4)), csr_array(np.eye(3, k=1))

    def get_parts(matrix, prefix=""):
        return {prefix + p: getattr(matrix, p) for p in ("data", "indices", "indptr", "shape")}

    name, path, arrays = {
        "local copy": ("texas", "texas.npz", {"edges": edges, "labels": labels, **get_parts(x)}),
        "heterophilous": (
            "texas",
            "Heterophilous/texas.npz",
            {"edges": edges, "node_labels": labels, "node_features": x.toarray()},
        ),
        "pyg": (
            "amazon_photo",
            "Amazon/Photo/raw/amazon_electronics_photo.npz",
            {"labels": labels, **get_parts(x, "attr_"), **get_parts(adjacency, "adj_")},
        ),
    }[layout]
    (tmp_path / "attributed" / path).parent.mkdir(parents=True)
    np.savez(tmp_path / "attributed" / path, **arrays)
    monkeypatch.setenv("GCNPT_DATA", str(tmp_path))
    load = attributed.load_attributed_graph.__wrapped__  # without the cache
    with pytest.raises(DataError, match=r"got \(3, 2, 4\)"):
        load(name)
    monkeypatch.setitem(attributed.EXPECTED_COUNTS, name, (3, 2, 4))
    graph, features, classes = load(name)
    assert graph.edges.T.tolist() == edges.tolist()
    assert features.toarray().tolist() == x.toarray().tolist()
    assert classes.tolist() == labels.tolist()
