"""Tables and gains against calculations by hand."""

import numpy as np
import pandas as pd
import pytest

from gcnpt_lib.experiment import tables

# Out of the table's order on purpose.
SCORES = {
    ("movielens", "ft", "all"): [41, 42, 43],
    ("movielens", "ft", "none"): [43, 44, 45],
    ("cora", "fe", "all"): [70, 72, 74],
    ("cora", "fe", "none"): [60, 61, 62],
}


@pytest.fixture
def runs():
    rows = [(*cell, *run) for cell, scores in SCORES.items() for run in enumerate(scores)]
    runs = pd.DataFrame(rows, columns=[*tables.CELL, "seed", "test"])
    likes = np.where(runs["dataset"] == "movielens", runs["test"] + 30, np.nan)
    return runs.assign(data=runs["dataset"], val=0, test_like=likes)


def test_format_score_table_shows_mean_and_std_in_paper_order(runs):
    assert tables.format_score_table(runs).to_csv().splitlines() == [
        "Data,Adapt,No pre-train,All tasks",
        "Cora,FE,61.0 ± 1.0,72.0 ± 2.0",
        "MovieLens,FT,44.0 ± 1.0,42.0 ± 1.0",
    ]


def test_summarize_runs_other_metric_covers_rows_that_have_it(runs):
    assert tables.summarize_runs(runs, "test_like").values.tolist() == [
        ["movielens", "ft", "all", 72, 1, 3],
        ["movielens", "ft", "none", 74, 1, 3],
    ]


def test_format_score_table_names_substitute_data(runs):
    table = tables.format_score_table(runs.replace({"data": {"cora": "demo-nodes"}}))
    assert list(table.index) == [("demo-nodes", "FE"), ("MovieLens", "FT")]


def test_format_score_table_new_column_comes_last(runs):
    table = tables.format_score_table(runs.replace({"pretrain": {"all": "a new task"}}))
    assert list(table.columns) == ["No pre-train", "a new task"]


def test_compute_gains_uses_own_control_and_welch_interval(runs):
    gains = tables.compute_gains(runs).set_index(tables.CELL)
    # Equal variances give 4 degrees of freedom, and variances of 4 and 1 give 50 / 17.
    equal, unequal = 2.7764 * (2 / 3) ** 0.5, 3.2188 * (5 / 3) ** 0.5
    assert list(gains.index) == [("movielens", "ft", "all"), ("cora", "fe", "all")]
    expected = [[-2, -2 - equal, -2 + equal], [11, 11 - unequal, 11 + unequal]]
    np.testing.assert_allclose(gains[["gain", "low", "high"]], expected, atol=1e-3)


def test_format_headline_shows_both_tables(runs, tmp_path):
    runs.to_csv(tmp_path / "runs.csv", index=False)
    strong = runs.assign(test=runs["test"] + 9 * (runs["pretrain"] == "none"))
    strong.to_csv(tmp_path / "strong-controls.csv", index=False)
    lines = [" ".join(line.split()) for line in tables.format_headline(tmp_path).splitlines()]
    assert lines[2] == (
        "| Cora FE | 42.5 → 61.9 | 61.0 → 72.0 | +11.0 (+6.8 to +15.2) "
        "| 70.0 → 72.0 | +2.0 (-2.2 to +6.2) |"
    )
    assert lines[3].startswith("| MovieLens FT | 63.5 → 71.7 | 74.0 → 72.0 | -2.0 (-4.3 to +0.3) |")
    assert "3 seeds" in lines[-1]


def test_paper_table_matches_gains_quoted_in_text():
    """Section 3: all tasks with FE, over no pre-training with FT."""
    paper = tables.PAPER.set_index(tables.CELL)["mean"]
    quoted = {"cora": 48.8, "pubmed": 39.5, "ppi": 17.2, "movielens": 18.4}
    gains = {
        d: round(100 * (paper[d, "fe", "all"] / paper[d, "ft", "none"] - 1), 1) for d in quoted
    }
    assert gains == quoted and len(paper) == 40
