"""From recorded runs to the tables that the book and the README show."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gcnpt_lib.experiment.profiles import COLUMNS, PUBLISHED
from gcnpt_lib.experiment.records import read_table

CELL = ["dataset", "adapt", "pretrain"]
DISPLAY_NAMES = {  # of the identifiers in the records
    "cora": "Cora",
    "pubmed": "Pubmed",
    "ppi": "PPI",
    "movielens": "MovieLens",
    "citeseer": "CiteSeer",
    "usa": "US airports",
    "europe": "European airports",
    "brazil": "Brazilian airports",
    "amazon_photo": "Amazon Photo",
    "amazon_computers": "Amazon Computers",
    "coauthor_cs": "Coauthor CS",
    "texas": "Texas",
    "cornell": "Cornell",
    "wisconsin": "Wisconsin",
    "chameleon_filtered": "Chameleon",
    "mutag": "MUTAG",
    "proteins": "PROTEINS",
    "imdb-binary": "IMDB-BINARY",
    "fe": "FE",
    "ft": "FT",
    "plain-fe": "plain FE",
    "plain-ft": "plain FT",
    "none": "No pre-train",
    "denoise": "Denoise",
    "centrality": "Centrality",
    "cluster": "Cluster",
    "all": "All tasks",
    "constant": "Constant",
    "degree": "Degree",
    "label-propagation": "Label propagation",
    "deepwalk": "DeepWalk",
    "node2vec": "node2vec",
    "biases": "Biases",
    "biases-per-rating": "Biases by rating",
}

# Table 1 of Hu et al. 2019: mean and standard deviation, in the order of COLUMNS.
_TABLE_1 = {
    ("cora", "fe"): [(42.5, 1.9), (55.7, 1.1), (49.4, 1.3), (61.2, 1.5), (61.9, 1.8)],
    ("cora", "ft"): [(41.6, 0.6), (48.6, 1.7), (47.3, 0.9), (60.8, 0.6), (61.5, 0.7)],
    ("pubmed", "fe"): [(44.2, 0.9), (53.8, 0.7), (54.6, 0.8), (61.8, 0.3), (61.1, 0.7)],
    ("pubmed", "ft"): [(43.8, 1.0), (48.1, 1.2), (50.2, 1.0), (53.3, 1.5), (53.0, 0.9)],
    ("ppi", "fe"): [(42.1, 1.3), (45.9, 1.1), (46.5, 1.0), (48.4, 1.5), (47.7, 1.1)],
    ("ppi", "ft"): [(40.7, 0.7), (43.2, 0.6), (43.1, 0.6), (46.9, 1.0), (47.4, 0.9)],
    ("movielens", "fe"): [(60.3, 1.2), (74.3, 1.1), (68.5, 0.9), (73.2, 1.0), (75.2, 1.4)],
    ("movielens", "ft"): [(63.5, 0.8), (72.1, 1.1), (66.7, 0.6), (70.4, 0.8), (71.7, 0.8)],
}
PAPER = pd.DataFrame(
    [
        (*row, column, *score)
        for row, scores in _TABLE_1.items()
        for column, score in zip(COLUMNS, scores, strict=True)
    ],
    columns=[*CELL, "mean", "std"],
)


def summarize_runs(runs: pd.DataFrame, score: str = "test") -> pd.DataFrame:
    """Return a row for each cell that has `score`, shaped like `PAPER`, with its seed count."""
    by_cell = runs.dropna(subset=score).groupby(CELL, sort=False)[score]
    return by_cell.agg(mean="mean", std="std", seeds="count").reset_index()


def format_cells(cells: pd.DataFrame) -> pd.DataFrame:
    """Lay out a summary as the paper does, with "mean ± std" in each cell."""
    text = cells["mean"].map("{:.1f}".format) + cells["std"].map(" ± {:.1f}".format)
    table = cells.assign(text=text).pivot(index=CELL[:2], columns="pretrain", values="text")
    rows = [row for row in product(DISPLAY_NAMES, DISPLAY_NAMES) if row in table.index]
    columns = [c for c in dict.fromkeys([*COLUMNS, *table]) if c in table]  # a new one goes last
    table = table.loc[rows, columns].rename(index=DISPLAY_NAMES, columns=DISPLAY_NAMES)
    return table.rename_axis(["Data", "Adapt"]).rename_axis(columns=None)


def format_score_table(runs: pd.DataFrame, score: str = "test") -> pd.DataFrame:
    """Format a results table from its runs. A demo's rows are named after its generated data."""
    substituted = runs[runs["data"] != runs["dataset"]]
    names = dict(zip(substituted["dataset"].map(DISPLAY_NAMES), substituted["data"], strict=True))
    return format_cells(summarize_runs(runs, score)).rename(index=names)


def compute_confidence_interval(
    treated: Any, control: Any, paired: bool = False
) -> dict[str, float]:
    """Estimate `mean(treated) - mean(control)` with a 95% confidence interval.

    Args:
        treated: [runs] scores of the method under test.
        control: [runs] scores of the method that it is compared with.
        paired: Whether run `i` of both used the same split. If not, Welch's interval is used.

    Returns:
        The difference as `gain`, and the interval's bounds as `low` and `high`.
    """
    if paired:
        result = stats.ttest_rel(treated, control)
    else:
        result = stats.ttest_ind(treated, control, equal_var=False)
    low, high = result.confidence_interval(0.95)
    gain = np.mean(treated) - np.mean(control)
    return {"gain": float(gain), "low": float(low), "high": float(high)}


def compute_gains(runs: pd.DataFrame, score: str = "test") -> pd.DataFrame:
    """Return each cell's gain over its row's control. The interval covers seeds, not splits."""
    scores = dict(iter(runs.dropna(subset=score).groupby(CELL, sort=False)[score]))
    return pd.DataFrame(
        dict(zip(CELL, cell, strict=True))
        | compute_confidence_interval(values, scores[*cell[:2], "none"])
        for cell, values in scores.items()
        if cell[2] != "none"
    )


def use_paper_metric(runs: pd.DataFrame) -> pd.DataFrame:
    """Replace MovieLens's `test` by like/dislike, the reading that the paper's scores fit."""
    return runs.assign(test=runs["test_like"].fillna(runs["test"]))


def format_headline(directory: Path = PUBLISHED) -> str:
    """Format both published tables' all-tasks and control columns, and the paper's, as Markdown."""
    paper = PAPER.set_index(CELL)["mean"].unstack()
    columns = {"The paper": paper["none"].astype(str) + " → " + paper["all"].astype(str)}
    for title, name in {"The paper's method": "runs", "Strong controls": "strong-controls"}.items():
        runs = use_paper_metric(read_table(directory / f"{name}.csv"))
        means = summarize_runs(runs).set_index(CELL)["mean"].unstack().map("{:.1f}".format)
        gains = compute_gains(runs).query("pretrain == 'all'").set_index(CELL[:2])
        columns[title] = means["none"] + " → " + means["all"]
        columns[f"{title} gain"] = gains.apply(
            lambda row: f"{row['gain']:+z.1f} ({row['low']:+z.1f} to {row['high']:+z.1f})", axis=1
        )
    table = pd.DataFrame(columns).loc[[*_TABLE_1]].dropna()
    table.index = [" ".join(DISPLAY_NAMES[part] for part in row) for row in table.index]
    headers = ["Test micro-F1, %", *("Gain" if c.endswith("gain") else c for c in table)]
    note = (
        f"No pre-training → all three tasks: means of {runs['seed'].nunique()} seeds, and the gain "
        "with its 95% interval. MovieLens is scored as like/dislike, which the paper's scores fit."
    )
    return f"{table.to_markdown(headers=headers)}\n\n{note}"
