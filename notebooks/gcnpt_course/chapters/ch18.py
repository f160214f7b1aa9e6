"""Figures, tables and exercise checks for chapter 18, on features and aligned embeddings."""

from collections.abc import Mapping

import pandas as pd
import torch
from matplotlib.axes import Axes
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import cdist
from torch import Tensor

from gcnpt_course.exercise import Answer, assert_matches, check
from gcnpt_course.plots import plot_bars, plot_points
from gcnpt_course.studies.alignment import diffuse_features, solve_procrustes
from gcnpt_course.style import BLUE, GREY, INK, ORANGE, create_panels
from gcnpt_lib.experiment import DISPLAY_NAMES
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils import use_seed

LABELS = DISPLAY_NAMES | {  # with the variants that only this chapter's records have
    "words": "Words",
    "words+pretrained": "Words + pre-trained",
    "words+random": "Words + random",
    "words+deepwalk": "Words + DeepWalk",
    "words+deepwalk+pretrained": "Words + DeepWalk + pre-trained",
    "words+deepwalk+random": "Words + DeepWalk + random",
    "unaligned": "Not aligned",
    "known anchors": "Aligned on known anchors",
    "retrained": "Retrained with new labels",
    "pretrained anchors": "Aligned by pre-trained",
    "random anchors": "Aligned by random",
    "pretrained alone": "Pre-trained alone",
    "random alone": "Random alone",
    "pretrained joined": "Aligned + pre-trained",
    "random joined": "Aligned + random",
}


def format_score_table(runs: pd.DataFrame, column: str) -> pd.DataFrame:
    """Tabulate mean ± standard deviation over seeds, by the values of `column` and by data set."""
    table = runs.pivot_table("test", column, "dataset", _format_mean_and_std, sort=False)
    return table.rename(index=LABELS, columns=LABELS).rename_axis("Test accuracy (%)")


def format_datasets(mask: pd.Series) -> str:
    """List the data sets for which the Boolean series `mask` is true."""
    return ", ".join(LABELS[name] for name in mask.index[mask]) or "none of the graphs"


def describe_gains(gains: pd.DataFrame) -> str:
    """Finish a sentence with `gains`: the columns gain, low and high, indexed by data set."""
    parts = [
        f"{row.gain:+z.1f} ± {row.high - row.gain:.1f} on {LABELS[row.Index]}"
        for row in gains.itertuples()
    ]
    is_loss = gains["high"] < 0
    losses = f", and a clear loss on {format_datasets(is_loss)}" if is_loss.any() else ""
    clear_gains = format_datasets(gains["low"] > 0)
    return f"{', '.join(parts)}. That is a clear gain on **{clear_gains}**{losses}."


def draw_gains(gains: Mapping[str, pd.DataFrame]) -> Axes:
    """Draw a panel for each data set, with a dot and an interval for each comparison in `gains`."""
    table = pd.concat(gains, names=["comparison", "dataset"])
    by_dataset = table.groupby("dataset", sort=False)
    axes = create_panels(len(by_dataset), height=2.9, sharex=True, sharey=True)
    for ax, (name, rows) in zip(axes, by_dataset, strict=True):
        ax.axvline(0, color=INK, linewidth=1)
        ax.errorbar(rows["gain"], [*gains], xerr=rows["high"] - rows["gain"], fmt="o", capsize=3)
        ax.set(title=LABELS[name], xlabel="Gain (points)", ylim=(len(gains) - 0.5, -0.5))
    return axes[0]


def draw_spaces(embeddings: Mapping[str, tuple[Tensor, Tensor]]) -> Axes:
    """Draw each (embedding, labels) pair along the first embedding's two principal components."""
    [first, _], *_ = embeddings.values()
    directions = torch.linalg.svd(first - first.mean(0), full_matrices=False).Vh[:2].T
    axes = create_panels(len(embeddings), height=2.6, sharex=True, sharey=True)
    for ax, (title, (z, labels)) in zip(axes, embeddings.items(), strict=True):
        plot_points(z @ directions, labels, xlabel="Direction 1", title=title, ax=ax)
    axes[0].set_ylabel("Direction 2")
    return axes[0]


def draw_transfer(runs: pd.DataFrame) -> Axes:
    """Draw a panel for each data set in `runs`, with a bar for each alignment method."""
    colors = {"unaligned": ORANGE, "random anchors": GREY, "pretrained anchors": BLUE}
    colors |= {"known anchors": ORANGE, "retrained": ORANGE}
    axes = create_panels(runs["dataset"].nunique(), height=2.7, sharex=True, sharey=True)
    for ax, (name, rows) in zip(axes, runs.groupby("dataset", sort=False), strict=True):
        bars = {LABELS[method]: rows["test"][rows["method"] == method] for method in colors}
        plot_bars(bars, xlabel="Accuracy (%)", fmt="{:.0f}", colors=[*colors.values()], ax=ax)
        ax.set(title=LABELS[name], xlim=(0, 100))
    return axes[0]


@check
def check_apply_idf(apply_idf: Answer) -> None:
    cases = [
        ([[2.0, 0, 0], [1, 3, 0], [1, 0, 0], [1, 0, 0]], [4 / 5, 4 / 2, 4 / 1]),
        ([[0.5, 0], [0, 0], [0, 0], [4, 0], [0, 1]], [5 / 3, 5 / 2]),
    ]
    for rows, ratios in cases:
        X, n = torch.tensor(rows), len(rows)
        mistakes = {
            "count the papers that use a word, not its uses": X * (n / (1 + X.sum(0))).log(),
            "a word that no paper uses gave NaN; add the 1": X * (n / (X > 0).sum(0)).log(),
        }
        expected = X * torch.tensor(ratios).log()
        assert_matches(apply_idf(X.clone()), expected, "the weighted words", mistakes)


@check
def check_diffuse_exactly(diffuse_exactly: Answer) -> None:
    for num_nodes, restart in [(4, 0.2), (7, 0.01)]:
        graph = Graph.from_edge_index([range(num_nodes - 1), range(1, num_nodes)], num_nodes)
        P, X = graph.propagate(torch.eye(num_nodes)), torch.eye(num_nodes)[:, :2]
        expected = diffuse_features(graph, X, restart, hops=1500)
        mistakes = {
            "the factor `restart` in front of X is missing": expected / restart,
            "you swapped `restart` and `1 - restart`": diffuse_features(graph, X, 1 - restart),
        }
        assert_matches(diffuse_exactly(P, X, restart), expected, "Z", mistakes)


@check
def check_compute_alignment_error(compute_alignment_error: Answer) -> str:
    with use_seed(0):
        target, rotation = torch.randn(300, 16), torch.linalg.qr(torch.randn(16, 16)).Q
        source = (target + 0.3 * torch.randn(300, 16)) @ rotation
    errors = []
    for num_correct in (100, 50, 25, 0):
        matches = torch.cat([torch.arange(num_correct), torch.arange(num_correct, 100).roll(1)])
        residuals = source @ solve_procrustes(source[:100], target[matches]) - target
        errors.append(float(residuals[100:].norm() / target[100:].norm()))
        mistakes = {
            "measure only the rows that were not anchors": residuals.norm() / target.norm(),
            "divide by the norm of those rows of `target`": residuals[100:].norm(),
        }
        actual = compute_alignment_error(source, target, matches)
        assert_matches(actual, errors[-1], "the error", mistakes, 1e-3)
    summary = ", ".join(f"{error:.2f}" for error in errors)
    return f"With 100, 50, 25 and 0 of 100 anchors correct, the errors are {summary}."


@check
def check_refine_alignment(refine_alignment: Answer) -> str:
    with use_seed(0):
        points, rotation = torch.randn(200, 8), torch.linalg.qr(torch.randn(8, 8)).Q
        target = points[torch.randperm(200)[:170]]
        source = (points[:150] + 0.1 * torch.randn(150, 8)) @ rotation.T
        initial = solve_procrustes(torch.eye(8), rotation + 0.3 * torch.randn(8, 8))
    expected = initial.numpy()
    errors = [float((initial - rotation).norm())]
    for rounds in range(1, 6):
        distance = cdist(source.numpy() @ expected, target.numpy(), "cosine")
        pairs = [(i, j) for i, j in enumerate(distance.argmin(1)) if distance[:, j].argmin() == i]
        source_index, target_index = map(list, zip(*pairs, strict=True))
        expected, _ = orthogonal_procrustes(source[source_index], target[target_index])
        actual = refine_alignment(source.clone(), target.clone(), initial.clone(), rounds)
        assert_matches(actual, expected, f"the rotation at rounds={rounds}", tolerance=1e-3)
        errors.append(float((torch.as_tensor(expected) - rotation).norm()))
    summary = ", ".join(f"{error:.2f}" for error in errors)
    return f"After 0 to 5 rounds, the distance to the true rotation is {summary}."


def _format_mean_and_std(scores: pd.Series) -> str:
    return f"{scores.mean():.1f} ± {scores.std():.1f}"
