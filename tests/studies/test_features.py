from dataclasses import replace

import pandas as pd
import pytest
import torch
from torch.testing import assert_close

from gcnpt_course.studies import features
from gcnpt_course.studies.alignment import diffuse_and_normalize
from gcnpt_course.studies.baselines import fit_logistic_regressions
from gcnpt_lib import Encoder, data
from gcnpt_lib.experiment import DataSource, EncoderSource, Experiment

SMALL_GRID = features.Grid((0,), (0.1,), (0.4,), (0.5, 2.0))
SOURCE, WORDS = DataSource("demo-nodes"), features.FeatureSource("demo-nodes")
CPU = torch.device("cpu")


@pytest.fixture
def encoder(tmp_path):
    return EncoderSource.store(Encoder.pretrained("all", "cpu"), tmp_path)


def run_features(encoder, num_seeds=1):
    rows = features.score_joined_inputs(SOURCE, WORDS, encoder, SMALL_GRID, num_seeds, CPU)
    return pd.DataFrame(rows)


def run_alignment(encoder):
    return pd.DataFrame(features.score_alignments(SOURCE, encoder, SMALL_GRID, 0.1, 200, 0, CPU))


@pytest.mark.parametrize("run_study", [run_features, run_alignment])
def test_studies_changed_test_labels_change_only_test_score(
    run_study, encoder, change_test_labels, monkeypatch
):
    words = WORDS.load()  # generated from the labels, so they must be fixed before those change
    monkeypatch.setattr(features.FeatureSource, "load", lambda self: words)
    before = run_study(encoder)
    change_test_labels("demo-nodes")
    after = run_study(encoder)
    pd.testing.assert_frame_equal(before.drop(columns="test"), after.drop(columns="test"))
    assert after["test"].mean() < before["test"].mean() - 30


def test_score_joined_inputs_second_seed_reuses_only_deterministic_variants(encoder, monkeypatch):
    call_numbers = iter(range(100))
    monkeypatch.setattr(features, "tune_and_score", lambda *_: {"call": next(call_numbers)})
    runs = run_features(encoder, num_seeds=2)
    call_counts = runs.groupby(["split", "inputs"])["call"].nunique()
    assert len(runs) == 2 * 2 * len(features.ADDED_INPUTS)
    reused = [*call_counts.index[call_counts == 1]]
    assert reused == [("public", "words"), ("public", "words+pretrained")]


def test_score_alignments_generated_graph_transfers_only_when_aligned(encoder):
    scores = run_alignment(encoder).set_index("method")["test"]
    assert scores["unaligned"] < 55
    assert scores[["known anchors", "pretrained anchors", "retrained"]].min() > 70


def test_sample_noisy_copies_drop_rate_gives_independent_permuted_subgraphs():
    graph = SOURCE.load().val.graph
    old, new, new_index = features.sample_noisy_copies(graph, 0.2, seed=0)
    assert old.num_edges == new.num_edges == round(0.8 * graph.num_edges)
    assert graph.has_edge(*old.edges).all()
    assert graph.has_edge(*new_index.argsort()[new.edges]).all()
    assert 0.7 < new.has_edge(*new_index[old.edges]).float().mean() < 0.9
    assert new.has_edge(*old.edges).float().mean() < 0.05


def test_project_on_training_span_diffused_words_keeps_predictions():
    dataset = SOURCE.load()
    z = diffuse_and_normalize(dataset.val.graph, WORDS.load(), 0.1)
    splits = [z[split.index] for split in (dataset.train[0], dataset.val, dataset.test)]
    projected = features.project_on_training_span(dataset, features.select_rows(dataset, z))
    [expected], [actual] = (
        fit_logistic_regressions(dataset, [part.numpy() for part in parts], [2.0])
        for parts in (splits, projected.split([len(split) for split in splits]))
    )
    assert projected.shape[1] == len(splits[0]) < z.shape[1]
    assert_close(actual, expected, atol=2e-3, rtol=0)


def test_create_jobs_other_weights_or_words_change_fingerprint(encoder, monkeypatch):
    experiment = Experiment("demo", "cpu")

    def compute_fingerprints(encoder):
        monkeypatch.setattr(experiment, "encoders", lambda: {"all": encoder})
        factories = features.create_feature_jobs, features.create_alignment_jobs
        return [next(create_jobs(experiment)).fingerprint for create_jobs in factories]

    original = compute_fingerprints(encoder)
    assert compute_fingerprints(encoder) == original
    assert not {*original} & {*compute_fingerprints(replace(encoder, weights="0" * 16))}
    monkeypatch.setattr(features.FeatureSource, "load", lambda self: torch.ones(600, 200))
    assert compute_fingerprints(encoder)[0] != original[0]


def test_tune_and_score_cora_words_matches_published_record(real_data):
    dataset, x, grid = data.load("cora"), data.node_features("cora"), features.Grid()
    idf = (len(x) / (1 + (x > 0).sum(0))).log()
    candidates = [
        features.select_rows(dataset, diffuse_and_normalize(dataset.val.graph, z, restart))
        for z in (x, x * idf)
        for restart in grid.restarts
    ]
    runs = Experiment().read("features").set_index(["dataset", "split", "inputs", "seed"])
    expected = runs.loc[("cora", "public", "words", 0), "test"]
    actual = features.tune_and_score(dataset, candidates, grid)["test"]
    assert actual == pytest.approx(expected, abs=1)
