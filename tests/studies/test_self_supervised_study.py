"""The jobs of the second experiment, and what chapter 24 says about their published records."""

from dataclasses import replace
from itertools import product

import pytest
import torch

from gcnpt_course.studies.features import FeatureSource
from gcnpt_course.studies.self_supervised import PUBLISHED_ACCURACY, create_jobs, runs
from gcnpt_course.studies.self_supervised.settings import get_demo_candidates
from gcnpt_course.studies.self_supervised.study import DATASETS, NUM_SEEDS
from gcnpt_lib.experiment import DataSource, Experiment
from gcnpt_lib.pretext import corpus


@pytest.fixture(scope="module")
def run_method():
    def run(method, seed=0, candidates=None):
        candidates = candidates or [replace(s, steps=5) for s in get_demo_candidates(method)]
        inputs = (DataSource("demo-nodes"), FeatureSource("demo-nodes"), candidates)
        row = runs.train_and_score(method, *inputs, seed, torch.device("cpu"))
        return row["val"], row["test"]

    return run


@pytest.mark.parametrize("method", runs.METHODS)
def test_train_and_score_changed_test_labels_change_only_the_test_score(
    method, run_method, change_test_labels, monkeypatch
):
    words = FeatureSource("demo-nodes").load()  # generated from the labels, so they must be fixed
    monkeypatch.setattr(FeatureSource, "load", lambda _: words)
    val, test = run_method(method)
    change_test_labels("demo-nodes")
    changed_val, changed_test = run_method(method)
    assert changed_val == val
    assert changed_test < 25 < test  # 25 is the accuracy of guessing


def test_train_and_score_another_seed_gives_other_scores(run_method):
    assert run_method("dgi", seed=1) != run_method("dgi", seed=0)


def test_train_and_score_several_candidates_returns_the_best_on_validation(run_method):
    candidates = get_demo_candidates("sgc")
    separate = [run_method("sgc", candidates=[settings]) for settings in candidates]
    assert separate[0][0] != separate[1][0]
    assert run_method("sgc") == run_method("sgc", candidates=candidates[::-1]) == max(separate)


def test_train_and_score_second_run_reuses_the_targets(run_method, monkeypatch):
    expected = run_method("all")
    monkeypatch.delattr(corpus, "compute_centralities")
    monkeypatch.delattr(corpus, "detect_clusters")
    assert run_method("all") == expected


def test_create_jobs_another_directory_keeps_the_fingerprints(tmp_path, monkeypatch):
    fingerprints = []
    for name in ("first", "second"):
        monkeypatch.setenv("GCNPT_BUILD", str(tmp_path / name))
        fingerprints.append([job.fingerprint for job in create_jobs(Experiment("demo"))])
    assert fingerprints[0] == fingerprints[1]
    assert len({*fingerprints[0]}) == 2 * len(runs.METHODS)


@pytest.fixture(scope="module")
def published():
    return Experiment().read("ssl")


def test_published_records_hold_every_run_once(published):
    keys = published[["dataset", "method", "seed"]].itertuples(index=False, name=None)
    assert sorted(keys) == sorted(product(DATASETS, runs.METHODS, range(NUM_SEEDS)))


@pytest.fixture(scope="module", params=DATASETS)
def means(published, request):
    """The mean test accuracy of each method on one data set, which is the series' name."""
    rows = published[published["dataset"] == request.param]
    return rows.groupby("method")["test"].mean().rename(request.param)


def test_published_means_of_dgi_and_baselines_reach_the_published_scores(means):
    """Chapter 24 lists every larger difference from the records."""
    for method in ("dgi", "sgc", "gcn"):
        assert means[method] >= PUBLISHED_ACCURACY[method][means.name] - 1.5


def test_published_means_put_centrality_below_random_and_most_losses_above(means):
    losses = means.drop(["random", "sgc", "gcn"])
    assert means["centrality"] < means["random"] < losses.median()


def test_published_means_rank_denoising_and_sgc_as_the_chapter_says(means):
    if means.name == "pubmed":
        assert means.idxmax() == "denoise"
        assert means["graphmae"] < PUBLISHED_ACCURACY["graphmae"]["pubmed"] - 3  # "not at all"
    else:
        assert means.max() < means["sgc"] + 1
        assert means["denoise"] > means["dgi"] - 1
