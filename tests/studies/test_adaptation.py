"""What chapter 20 says about `adapt`'s defaults is true of the committed records."""

import networkx as nx
import pytest
import torch
from sklearn.metrics import roc_auc_score

from gcnpt_course.studies import adaptation
from gcnpt_lib.experiment import Experiment

read = Experiment("published", "cpu").read


def get_means(runs, score="test"):
    return runs.pivot_table(score, "dataset", "method")


def test_adapt_with_features_matches_tuned_and_default_gcn():
    runs, gcn_runs = read("adaptation").query("task == 'node'"), read("completion-features")
    splits = {*zip(gcn_runs["dataset"], gcn_runs["seed"], strict=True)}
    assert splits <= {*zip(runs["dataset"], runs["seed"], strict=True)}
    means = get_means(gcn_runs).assign(adapt=get_means(runs)["adapt"])
    assert (means["adapt"] - means["tuned-gcn"]).mean() > 0
    assert (means["adapt"] > means["default-gcn"] - 1).all()


def test_classify_is_better_on_small_graphs():
    runs = read("adaptation").query("task == 'node'")
    gains = get_means(read("completion-features"))["features"] - get_means(runs)["adapt"]
    assert (gains[[*adaptation.HETEROPHILOUS]] > 0).all()


@pytest.mark.parametrize("score", ["test", "test_connected"])
def test_adapt_on_links_is_level_with_heuristics(score):
    means = get_means(read("adaptation").query("task == 'link'"), score)
    assert sorted(means.index) == sorted(adaptation.LINK_GRAPHS)
    assert (means["adapt"] > means[["katz", "resource-allocation"]].max(axis=1) - 0.2).all()


def test_score_link_heuristics_resource_allocation_matches_networkx():
    source = adaptation.TaskSource("link", "demo-nodes", 0)
    test = source.load().test
    index = nx.resource_allocation_index(test.graph.to_networkx(), test.index.T.tolist())
    expected = 100 * roc_auc_score(test.labels, [score for *_, score in index])
    resource_allocation, katz = adaptation.score_link_heuristics(source, torch.device("cpu"))
    assert resource_allocation["test"] == pytest.approx(expected, abs=0.1)
    assert katz["test"] > expected


def test_boosting_wins_only_on_thresholds():
    means = get_means(read("adaptation").query("task == 'node'"))
    assert means.query("boosting > adapt").index.tolist() == ["thresholds"]


def test_lead_over_katz_on_citation_graphs_is_mostly_from_isolated_endpoints():
    runs = read("adaptation").query("task == 'link' and dataset in ['cora', 'citeseer']")
    whole, connected = (get_means(runs, s).eval("adapt - katz") for s in ("test", "test_connected"))
    assert (connected < whole / 2).all()
