"""The recorded studies of label completion: their data, baselines, summaries and scores."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.calibration import calibration_curve

from gcnpt_course.studies.baselines import gcn
from gcnpt_course.studies.completion import (
    AttributedSource,
    compute_calibration_error,
    compute_confidence_bins,
    evaluation,
    summarize_runs,
)
from gcnpt_lib.completion import StackingModel
from gcnpt_lib.experiment import Experiment
from gcnpt_lib.utils import compute_weights_hash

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


def test_score_supervised_gcn_two_settings_reports_the_one_that_validates_best():
    settings = partial(gcn.GcnSettings, epochs=20)
    grid = settings(learning_rate=0), settings(skip_connections=True, feature_norm=2)
    row = evaluation.score_supervised_gcn(AttributedSource("demo-nodes"), grid, CPU)
    assert "skip=True" in row["settings"]
    assert row["test"] > 70


def test_attributed_source_load_follows_numpy_permutation():
    dataset, order = (
        AttributedSource("demo-nodes", 3).load(),
        np.random.default_rng(3).permutation(600),
    )
    splits = [split.index.tolist() for split in (dataset.train[0], dataset.val, dataset.test)]
    assert splits == [order[:60].tolist(), order[60:120].tolist(), order[120:].tolist()]
