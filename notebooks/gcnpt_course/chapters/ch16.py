"""Figures and exercise checks for chapter 16, on reading a results table."""

from collections.abc import Mapping
from itertools import product
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats
from torch import Tensor

from gcnpt_course.chapters.ch15 import draw_intervals
from gcnpt_course.claims import get_display_name
from gcnpt_course.exercise import Answer, assert_matches, check
from gcnpt_course.plots import plot_matrix
from gcnpt_course.studies.grids import AIRPORTS
from gcnpt_course.style import BLUE, GREEN, GREY, INK, ORANGE, SKY, as_array, create_panels
from gcnpt_lib.experiment import DISPLAY_NAMES, compute_confidence_interval, tables

ENCODER_NAMES = {"none": "Random", "all": "Pre-trained"}
ENCODER_COLORS = {"none": GREY, "all": BLUE}
OPTION_NAMES = {"paper": "The paper's method", "strong": "Strong controls"}
GRID_NAMES = {"paper": "Narrow", "strong": "Wide"}
NORMALIZATION_NAMES = {"none": "as is", "standardise": "standardized", "whiten": "whitened"}
OUTPUT_COLORS = [GREY, BLUE, ORANGE, SKY]  # random, pre-trained, and each of them whitened


def draw_similarities(cosines: Mapping[str, tuple[Tensor, Tensor]]) -> Axes:
    """Draw a panel for each entry of `cosines`, which holds those of linked and of random pairs."""
    axes = create_panels(len(cosines), height=2.9, sharex=True, sharey=True)
    for ax, (name, (linked, random)) in zip(axes, cosines.items(), strict=True):
        style: dict[str, Any] = {"bins": 25, "range": (-1, 1), "density": True, "alpha": 0.7}
        ax.hist(as_array(random), color=GREY, label="Random pairs", **style)
        ax.hist(as_array(linked), color=GREEN, label="Linked pairs", **style)
        ax.set(title=name, xlabel="Cosine similarity")
    axes[0].set_ylabel("Density")
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return ax


def draw_additions(additions: pd.DataFrame) -> Axes:
    """Draw every run of the additions study, in a panel for each adaptation."""
    names = [*additions["added"].unique()]
    axes = create_panels(2, height=3.0, sharex=True, sharey=True)
    for ax, (adapt, panel) in zip(axes, additions.groupby("adapt", sort=False), strict=True):
        for (column, name), offset in zip(ENCODER_NAMES.items(), (-0.14, 0.14), strict=True):
            runs = panel[panel["pretrain"] == column]
            y, marker = runs["added"].map(names.index) + offset, "s" if column == "none" else "o"
            ax.scatter(
                runs["test"], y, 24, ENCODER_COLORS[column], marker=marker, alpha=0.8, label=name
            )
        ax.set(title=get_display_name(("cora", adapt)), xlabel="Test micro-F1 (%)")
        ax.grid(axis="y")
    ax.set_yticks(range(len(names)), [fill(name, 16) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return ax


def draw_gains(gains: Mapping[str, pd.DataFrame]) -> Axes:
    """Draw the gains under "paper" and "strong", the keys of `gains`, with their intervals."""
    return draw_intervals({OPTION_NAMES[key]: gains[key] for key in OPTION_NAMES}, [BLUE, ORANGE])


def draw_baselines(baselines: pd.DataFrame, tables_by_option: Mapping[str, pd.DataFrame]) -> Axes:
    """Draw each data set's baselines beside the all-tasks FE cell of each table and the paper's."""
    axes = create_panels(2, height=4.6, rows=2)
    cell = "dataset == @dataset and adapt == 'fe' and pretrain == 'all'"
    for ax, (dataset, runs) in zip(axes, baselines.groupby("dataset", sort=False), strict=True):
        means = runs.groupby("baseline", sort=False)["test"].mean().rename(DISPLAY_NAMES)
        points = [(name, mean, INK) for name, mean in means.items()]
        points.append(("Published in the paper", tables.PAPER.query(cell)["mean"].item(), ORANGE))
        for option, name in {"paper": "Our Table 1", "strong": "Ours, with additions"}.items():
            points.append((name, tables_by_option[option].query(cell)["test"].mean(), BLUE))
        names, scores, colors = zip(*points, strict=True)
        ax.scatter(scores, range(len(points)), 28, colors)
        for y, score in enumerate(scores):
            style: dict[str, Any] = {"textcoords": "offset points", "va": "center", "size": 9}
            ax.annotate(f"{score:.1f}", (score, y), (6, 0), **style)
        ax.set_yticks(range(len(names)), names, size=9)
        low, high = ax.get_xlim()
        ax.set(title=DISPLAY_NAMES[dataset], xlim=(low, high + (high - low) / 4))
        ax.set_ylim(len(names) - 0.4, -0.6)
        ax.tick_params(axis="y", length=0)
    ax.figure.supxlabel("Test micro-F1 (%); for MovieLens, like/dislike", size=11)
    return ax


def draw_win_counts(counts: pd.DataFrame) -> Axes:
    """Draw how often each airport FT setting won, given [settings, (options, pretrain)] counts."""
    grid, columns = AIRPORTS["ft", "strong"], [*product(OPTION_NAMES, ENCODER_NAMES)]
    counts = counts.reindex(index=range(len(grid)), columns=columns, fill_value=0)
    values = np.array(counts, float)
    num_offered = len(AIRPORTS["ft", "paper"])
    values[num_offered:, : len(ENCODER_NAMES)] = np.nan
    ax = plot_matrix(
        values,
        xticks=[f"{GRID_NAMES[option]} grid,\n{ENCODER_NAMES[c].lower()}" for option, c in columns],
        yticks=[
            f"encoder rate {vars(s)['encoder_rate']:.0e}, {NORMALIZATION_NAMES[s.normalise]}"
            for s in grid
        ],
        fmt="{:.0f}",
        title="Runs in which each setting validated best",
    )
    for row, column in np.argwhere(np.nan_to_num(values) == 0).tolist():
        label = "0" if values[row, column] == 0 else "not offered"
        ax.text(column, row, label, ha="center", va="center", size=9, color=GREY)
    return ax


@check
def check_relative_gain(compute_relative_gain: Answer) -> str:
    for score, control in [(61.9, 41.6), (75.2, 63.5), (40.0, 50.0)]:
        difference = score - control
        mistakes = {
            "that is the gain in points; divide it by the control's score": difference,
            "divide by the control's score, not by the new one": 100 * difference / score,
            "give it in per cent": difference / control,
            "that is the ratio; a gain is 0 when the scores are equal": 100 * score / control,
        }
        actual = compute_relative_gain(score, control)
        assert_matches(actual, 100 * difference / control, "the gain in per cent", mistakes)
    return "That gives the paper's figures for Cora and MovieLens."


@check
def check_paired_interval(compute_paired_interval: Answer) -> None:
    rng = np.random.default_rng(0)
    for num_splits, effect in [(6, 2.0), (10, -1.0), (3, 0.5)]:
        control = rng.uniform(45, 80, num_splits)
        treated = control + rng.normal(effect, 1, num_splits)
        gain, *expected = compute_confidence_interval(treated, control, paired=True).values()
        _, *unpaired = compute_confidence_interval(treated, control).values()
        signs, error = np.array([-1, 1]), stats.sem(treated - control)
        factor = stats.t.ppf(0.975, num_splits - 1)
        mistakes = {
            "this treats the splits as unrelated; subtract split by split first": unpaired,
            "with so few splits, t is larger than 1.96": gain + signs * 1.96 * error,
            "use the sample deviation: `ddof=1` in NumPy": gain
            + signs * factor * stats.sem(treated - control, ddof=0),
        }
        actual = compute_paired_interval(treated, control)
        assert_matches(actual, expected, "the interval's two ends", mistakes)


@check
def check_false_positive_rate(estimate_false_positive_rate: Answer) -> str:
    for num_cells in (1, 8, 32):
        actual, expected = estimate_false_positive_rate(num_cells), 1 - 0.95**num_cells
        assert actual is not None and np.ndim(actual) == 0, "Return one number, from 0 to 1."
        assert num_cells == 1 or actual > 0.1, "Count a table if *any* of its cells is clear."
        # Four standard errors of a proportion in 1,000 tables.
        assert abs(actual - expected) < 4 * (expected * (1 - expected) / 1000) ** 0.5, (
            f"With num_cells={num_cells} and a new control for each cell, expected about "
            f"{expected:.2f}, not {actual:.2f}."
        )
    return f"With no effect at all, {actual:.0%} of tables of 32 cells have a clear one."


@check
def check_audit(audit_comparison: Answer) -> None:
    rng = np.random.default_rng(0)
    for dominated in ([], ["none"], ["all"], ["all", "none"]):
        keys = product(ENCODER_NAMES, range(8), range(3))
        runs = pd.DataFrame(keys, columns=["pretrain", "seed", "setting"])
        runs[["val", "test"]] = rng.uniform(50, 60, (len(runs), 2))
        runs.loc[runs["pretrain"].isin(dominated) & (runs["setting"] == 1), "val"] += 20
        runs = runs.sample(frac=1, random_state=0, ignore_index=True)
        result = audit_comparison(runs.copy())
        assert isinstance(result, dict) and {"gain", "low", "high", "suspect"} <= {*result}, (
            "Return a dict with the keys gain, low, high and suspect."
        )
        mistakes = {
            "you chose each setting by its test score": _compare_best(runs, "test", paired=True),
            "both encoders share each split, so pair them": _compare_best(runs, "val", False),
        }
        actual = [result[key] for key in ("gain", "low", "high")]
        assert_matches(actual, _compare_best(runs, "val", True), "gain, low and high", mistakes)
        assert sorted(result["suspect"]) == dominated, (
            f"Expected `suspect` to hold {dominated}, the encoders whose runs all chose one "
            f"setting, but got {[*result['suspect']]}."
        )


def _compare_best(runs: pd.DataFrame, criterion: str, paired: bool) -> list[float]:
    best = runs.loc[runs.groupby(["pretrain", "seed"])[criterion].idxmax()]
    scores = best.pivot(index="seed", columns="pretrain", values="test")
    return [*compute_confidence_interval(scores["all"], scores["none"], paired).values()]
