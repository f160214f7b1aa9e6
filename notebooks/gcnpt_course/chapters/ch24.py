"""Figures, tables and exercise checks for chapter 24, on masked autoencoders."""

from collections.abc import Mapping, Sequence

import networkx as nx
import pandas as pd
import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from torch import Tensor

from gcnpt_course import BLUE, GREY, INK, ORANGE, create_panels, draw_graph, plot_matrix
from gcnpt_course.exercise import Answer, assert_matches, check
from gcnpt_course.studies.self_supervised import PUBLISHED_ACCURACY
from gcnpt_lib.experiment import DISPLAY_NAMES
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils import use_seed

METHOD_NAMES = {
    "random": "Random encoder",
    "sgc": "SGC",
    "gcn": "Supervised GCN",
    "dgi": "DGI",
    "grace": "GRACE",
    "graphmae": "GraphMAE",
    "denoise": "Denoising",
    "centrality": "Centrality",
    "cluster": "Cluster",
    "all": "All three tasks",
}


def draw_masking(graph: Graph, masked: Sequence[int]) -> Axes:
    """Sketch GraphMAE's steps on `graph`, with arbitrary values in the matrices."""
    axes = create_panels(4, height=2.3, width_ratios=[1.5, 1, 1, 1])
    is_masked = torch.isin(torch.arange(graph.num_nodes), torch.tensor(masked))
    draw_graph(graph, is_masked.long(), labels=True, title="Masked nodes", ax=axes[0])
    axes[0].margins(0.2)
    with use_seed(1):
        words, code, predicted = torch.rand(3, graph.num_nodes, 8)
    panels = [
        ("1. Mask", "Word", (words < 0.4).float(), "token"),
        ("2. Re-mask", "Dimension", code, "zeros"),
        ("3. Decode", "Word", predicted * is_masked[:, None], ""),
    ]
    for ax, (title, xlabel, matrix, text) in zip(axes[1:], panels, strict=True):
        if text:
            matrix = matrix * ~is_masked[:, None]
        rows = range(graph.num_nodes)
        plot_matrix(matrix, xlabel=xlabel, xticks=[], yticks=rows, title=title, ax=ax)
        for node in masked:
            ax.axhspan(node - 0.5, node + 0.5, fill=bool(text), color=ORANGE, linewidth=2)
            ax.text(3.5, node, text, ha="center", va="center", color=INK)
    axes[1].set_ylabel("Node")
    return axes[0]


def draw_reconstruction(words: Tensor, labels: Tensor, index: Tensor, predicted: Tensor) -> Axes:
    """Draw `words[index]` beside `predicted`, in the ten most typical columns of each class."""
    means = torch.stack([words[labels == label].mean(dim=0) for label in labels.unique()])
    columns = (means - means.mean(dim=0)).topk(10).indices.flatten()
    left, right = create_panels(2, sharey=True)
    xlabel = "Typical words, by class"
    plot_matrix(
        words[index][:, columns],
        xlabel=xlabel,
        ylabel="Masked paper, by class",
        title="Hidden words",
        ax=left,
    )
    plot_matrix(predicted[:, columns].relu(), xlabel=xlabel, title="Prediction", ax=right)
    return left


def format_results(runs: pd.DataFrame) -> pd.DataFrame:
    """Tabulate test accuracy as "mean ± deviation (published)", by method and data set."""
    cells: dict[str, dict[str, str]] = {}
    for (dataset, method), scores in runs.groupby(["dataset", "method"], sort=False)["test"]:
        published = PUBLISHED_ACCURACY.get(method, {}).get(dataset)
        text = f"{scores.mean():.1f} ± {scores.std():.1f}" + (
            f" ({published})" if published else ""
        )
        cells.setdefault(DISPLAY_NAMES.get(dataset, dataset), {})[METHOD_NAMES[method]] = text
    return pd.DataFrame(cells).reindex(METHOD_NAMES.values()).rename_axis("Method")


def describe_differences(differences: Mapping[tuple[str, str], float], tolerance: float) -> str:
    """Count the (method, data set) `differences` within `tolerance`, and name the others."""
    others = [
        f"{METHOD_NAMES[method]} on {DISPLAY_NAMES[dataset]} is {abs(difference):.1f} points "
        f"{'above' if difference > 0 else 'below'}"
        for (method, dataset), difference in differences.items()
        if abs(difference) > tolerance
    ]
    return (
        f"**{len(differences) - len(others)} of the {len(differences)}** scores are "
        f"within {tolerance} points of the published ones. {'; '.join(others)}{'.' * bool(others)}"
    )


def plot_gains(gains: pd.DataFrame, sgc_gains: pd.Series, xlabel: str) -> Axes:
    """Draw each data set's `gains` (columns gain, low, high), with a line at SGC's gain."""
    groups = gains.groupby("dataset", sort=False)
    axes = create_panels(groups.ngroups, height=3.2, sharex=True, sharey=True)
    for ax, (dataset, rows) in zip(axes, groups, strict=True):
        colors = [
            BLUE if row.low > 0 else ORANGE if row.high < 0 else GREY for row in rows.itertuples()
        ]
        names = rows["method"].map(METHOD_NAMES)
        ax.hlines(names, rows["low"], rows["high"], colors=colors, linewidth=2)
        ax.scatter(rows["gain"], names, c=colors, zorder=3)
        ax.axvline(0, color=INK, linewidth=1)
        ax.axvline(sgc_gains[dataset], color=INK, linewidth=1, linestyle="--", label="Gain of SGC")
        ax.set_title(DISPLAY_NAMES[dataset])
        ax.grid(axis="y")
    axes[0].invert_yaxis()
    axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right")
    axes[0].figure.supxlabel(xlabel, fontsize="medium")
    return axes[0]


@check
def check_neighbour_baseline(predict_from_neighbours: Answer) -> None:
    generator = torch.Generator().manual_seed(0)
    cases = [
        (nx.path_graph(5), [3, 0, 1]),
        (nx.star_graph(5), [0, 4]),
        (nx.gnp_random_graph(12, 0.3, seed=1), [9, 2, 5, 6, 0]),
    ]
    for network, masked in cases:
        words = torch.rand(len(network), 4, generator=generator)
        visible = [node for node in network if node not in masked]
        neighbours = [[u for u in network[node] if u in visible] for node in masked]

        def average(groups: list[list[int]], words: Tensor = words) -> Tensor:
            return torch.stack([words[group].mean(dim=0) for group in groups])

        mistakes = {
            "you read the words of masked neighbours": average([[*network[v]] for v in masked]),
            "a node with no visible neighbour got NaN": average(neighbours),
            "the fallback must leave out the masked nodes too": average(
                [group or [*network] for group in neighbours]
            ),
        }
        adjacency = torch.tensor(nx.to_numpy_array(network)).float()
        actual = predict_from_neighbours(adjacency, words.clone(), torch.tensor(masked))
        expected = average([group or visible for group in neighbours])
        assert_matches(actual, expected, "the predictions", mistakes)


@check
def check_corrupt_features(corrupt_features: Answer) -> None:
    for num_nodes, num_masked, replace_rate in ((200, 100, 0.3), (50, 40, 0.5), (10, 4, 0.0)):
        words, token = torch.arange(num_nodes * 3.0).view(-1, 3), torch.tensor([-1.0, -2, -3])
        argument = words.clone()
        with use_seed(0):
            masked, visible = torch.randperm(num_nodes).tensor_split([num_masked])
            actual = corrupt_features(argument, masked, token, replace_rate)
        assert torch.equal(argument, words), "You changed `words`, which the loss still needs."
        assert getattr(actual, "shape", None) == words.shape, "Return a tensor shaped like `words`."
        assert torch.equal(actual[visible], words[visible]), "You changed a visible node's row."
        is_token = (actual[masked] == token).all(dim=1)
        num_replaced = round(replace_rate * num_masked)
        assert is_token.sum() == num_masked - num_replaced, (
            f"Expected {num_masked - num_replaced} rows of tokens, but got {int(is_token.sum())}."
        )
        replaced = masked[~is_token]
        is_match = (actual[replaced, None] == words).all(dim=2)  # [num_replaced, num_nodes]
        assert is_match.any(dim=1).all(), "A substitute must be a whole row of `words`."
        num_unchanged = (actual[replaced] == words[replaced]).all(dim=1).sum()
        assert num_unchanged <= num_replaced / 2, "The replaced nodes kept their own features."
        assert is_match.any(dim=0).sum() >= num_replaced / 2, "Draw a row for each replaced node."


@check
def check_anomaly_scores(compute_anomaly_scores: Answer) -> None:
    for num_nodes, num_folds, num_repeats in ((23, 4, 3), (30, 2, 2), (13, 6, 1)):
        folds: list[Tensor] = []
        errors = torch.zeros(num_nodes)
        with use_seed(0):
            words = torch.randn(num_nodes, 5)

            def predict(
                fold: Tensor, words: Tensor = words, errors: Tensor = errors, folds: list = folds
            ) -> Tensor:
                predicted = words[fold] + torch.randn(len(fold), 5)
                errors[fold] += 1 - F.cosine_similarity(predicted, words[fold])
                folds.append(torch.as_tensor(fold))
                return predicted

            actual = compute_anomaly_scores(predict, words.clone(), num_folds, num_repeats)
        num_calls = num_folds * num_repeats
        assert len(folds) == num_calls, f"Expected {num_calls} calls of predict, got {len(folds)}."
        counts = torch.cat(folds).bincount(minlength=num_nodes)
        assert (counts == num_repeats).all(), "Each round must mask every node exactly once."
        distinct_folds = {frozenset(fold.tolist()) for fold in folds}
        assert len(distinct_folds) == num_calls, "Draw new folds for each round."
        mistakes = {
            "return the mean over the rounds, not the sum": errors,
            "that is the cosine; the error is 1 minus it": 1 - errors / num_repeats,
        }
        assert_matches(actual, errors / num_repeats, "each node's score", mistakes)
