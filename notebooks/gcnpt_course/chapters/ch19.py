"""Example tasks, tables, figures and exercise checks for chapter 19, on label completion."""

from collections.abc import Callable, Mapping
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from matplotlib.axes import Axes
from torch import Tensor

from gcnpt_course.drawing import compute_layout, draw_graph
from gcnpt_course.exercise import Answer, assert_matches, check
from gcnpt_course.studies.completion import HELD_OUT_GRAPHS, Task
from gcnpt_course.style import GREY, create_panels, group_style
from gcnpt_lib.experiment import DISPLAY_NAMES
from gcnpt_lib.graph import Graph

STRUCTURE_METHODS = {
    **{n: DISPLAY_NAMES[n] for n in ("label-propagation", "degree", "deepwalk", "node2vec")},
    "best-baseline": "Best baseline",
    "best-predictor": "Best base predictor",
    "completion": "Label completion",
}
FEATURE_METHODS = {
    "logistic-regression": "Logistic regression",
    "default-gcn": "Default GCN",
    "tuned-gcn": "Tuned GCN",
    "structure": "Completion, no features",
    "features": "Completion with features",
}
MIN_BIN_SIZE = 50  # nodes; the accuracy of a smaller bin is mostly noise


def generate_example_tasks() -> dict[str, Task]:
    """Three graphs of 80 nodes in two classes, with five labels in each class."""
    homophilous = Graph.from_networkx(nx.planted_partition_graph(2, 40, 0.11, 0.006, seed=2))
    heterophilous = Graph.from_networkx(nx.planted_partition_graph(2, 40, 0.004, 0.17, seed=2))
    hubs = Graph.from_networkx(nx.barabasi_albert_graph(80, 2, seed=2))
    halves = torch.arange(80) // 40
    examples = {
        "homophily": (homophilous, halves),
        "heterophily": (heterophilous, halves),
        "roles": (hubs, (hubs.degree > 2).long()),
    }
    tasks = {}
    for kind, (graph, classes) in examples.items():
        members = [(classes == c).nonzero()[:, 0] for c in range(2)]
        support_index = torch.cat([nodes[3 :: len(nodes) // 5][:5] for nodes in members])
        query_index = torch.tensor([v for v in range(80) if v not in support_index])
        tasks[kind] = Task(kind, graph, classes, support_index, query_index)
    return tasks


def draw_tasks(tasks: Mapping[str, Task]) -> Axes:
    """Draw each task's graph, with its classes, and rings around the support nodes."""
    axes = create_panels(len(tasks), height=2.7)
    for ax, (kind, task) in zip(axes, tasks.items(), strict=True):
        graph, positions = task.graph, compute_layout(task.graph)
        if kind == "heterophily":  # separate the classes, to show that the edges run between them
            positions[:, 0] = 0.25 * positions[:, 0] + 1.2 * task.classes.numpy()
        positions[graph.degree.numpy() == 0] = np.median(positions, axis=0) - [0, 0.6]
        size = 6 + 7 * graph.degree if kind == "roles" else 24
        draw_graph(graph, task.classes, pos=positions, ring=task.support_index, size=size, ax=ax)
        ax.set_title(kind.title())
    return axes[0]


def format_results(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each graph and for their mean, and a column for each method."""
    has_features = "features" in summary
    methods = FEATURE_METHODS if has_features else STRUCTURE_METHODS
    table = summary[[*methods]].rename(columns=methods)
    table.index = [
        DISPLAY_NAMES.get(name, name) + (" †" if has_features and name in HELD_OUT_GRAPHS else "")
        for name in table.index
    ]
    table.loc["Mean"] = table.mean(skipna=False)
    return table.rename_axis(index="Graph", columns=None)


def draw_calibration(bins: pd.DataFrame) -> Axes:
    """Plot accuracy against confidence, pooled over the graphs of each group."""
    is_small = bins["dataset"].isin(["texas", "cornell", "wisconsin", "chameleon_filtered"])
    is_airport = bins["dataset"].isin(["usa", "europe", "brazil"])
    has_features = bins["method"] == "features"
    panels = {
        "No features": {
            "Citation graphs": ~has_features & ~is_airport,
            "Airports": is_airport,
        },
        "With features": {
            "Six larger graphs": has_features & ~is_small,
            "Four small graphs": is_small,
        },
    }
    axes = create_panels(2, height=3.4, sharey=True)
    for ax, (title, groups) in zip(axes, panels.items(), strict=True):
        for group, (label, is_member) in enumerate(groups.items()):
            pooled = bins[is_member].groupby("bin")[["nodes", "expected", "correct"]].sum()
            pooled = pooled[pooled["nodes"] >= MIN_BIN_SIZE]
            means = pooled.div(pooled["nodes"], axis=0)
            ax.plot(means["expected"], means["correct"], label=label, **group_style(group))
        ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1.2, label="Calibrated", zorder=0)
        ax.set(xlabel="Confidence", title=title)
        ax.legend()
    axes[0].set_ylabel("Accuracy")
    return axes[0]


@check
def check_reached(find_reached: Answer) -> None:
    network = nx.disjoint_union_all([nx.path_graph(150), nx.cycle_graph(4), nx.empty_graph(2)])
    graph = Graph.from_networkx(network)
    for labelled in ([151], [0, 155], [70, 152, 154]):
        expected = [any(nx.has_path(network, v, u) for u in labelled) for v in network]
        mistakes = {
            "a labelled node is reached even if it has no edges": [*expected[:154], False, False],
            "a path may be of any length: no fixed number of hops is enough": (
                graph.propagate(F.one_hot(torch.tensor(labelled), 156).T.float(), 32).sum(1) > 0
            ),
        }
        assert_matches(find_reached(graph, torch.tensor(labelled)), expected, "the mask", mistakes)


@check
def check_ece(compute_ece: Answer) -> None:
    confidence = torch.tensor([0.52, 0.58, 0.55, 0.55, 0.95, 1.0])
    correct = torch.tensor([1.0, 1, 1, 0, 0, 1])
    mistakes = {
        "gaps of opposite sign must not cancel: take each bin's absolute gap": (
            (confidence - correct).mean().abs()
        ),
        "compare the means of each bin, not single nodes": (confidence - correct).abs().mean(),
        "weight each bin by its number of nodes": (0.2 + 0.475) / 2,
        "a confidence of exactly 1 belongs in the last bin": (0.8 + 0.95) / 5,
    }
    assert_matches(compute_ece(confidence, correct), (0.8 + 0.95) / 6, "the ECE", mistakes)
    for confidences, is_correct, expected in [
        ([0.61, 0.69, 0.71, 0.79], [1.0, 1, 0, 1], (0.7 + 0.5) / 4),
        ([0.92, 1.0], [1.0, 0], 0.92 / 2),
    ]:
        actual = compute_ece(torch.tensor(confidences), torch.tensor(is_correct))
        assert_matches(actual, expected, f"the ECE of the confidences {confidences}")


@check
def check_leave_one_out(predict_leave_one_out: Answer) -> None:
    generator = torch.Generator().manual_seed(0)
    for num_labels, width, penalty in (12, 4, 1.0), (6, 9, 0.3):
        H = torch.randn(num_labels, width, generator=generator)
        Y = F.one_hot(torch.arange(num_labels) % 3).float()
        ridge = penalty * torch.eye(width)
        expected = [
            H[i] @ torch.linalg.solve(H[others].T @ H[others] + ridge, H[others].T @ Y[others])
            for i, others in enumerate(~torch.eye(num_labels, dtype=torch.bool))
        ]
        S = H @ torch.linalg.solve(H.T @ H + ridge, H.T)
        mistakes = {
            "each label still enters its own prediction": S @ Y,
            "also divide by 1 - S[i, i]: the label shaped S too": S @ Y - S.diag()[:, None] * Y,
        }
        actual = predict_leave_one_out(H.clone(), Y.clone(), penalty)
        assert_matches(actual, torch.stack(expected), "the predictions", mistakes, 1e-3)


@check
def check_nested_accuracy(compute_nested_accuracy: Answer) -> str:
    def predict_nearest(x: Tensor, classes: Tensor, train: Tensor, test: Tensor) -> Tensor:
        return classes[train[(x[test, None] - x[train]).abs().argmin(1)]]

    def score(predictor: Callable[..., Tensor], train_mask: Tensor, test_mask: Tensor) -> int:
        train, test = train_mask.nonzero()[:, 0], test_mask.nonzero()[:, 0]
        return int((predictor(train, test) == classes[test]).sum())

    generator, nested, flat = torch.Generator().manual_seed(0), [], []
    for num_labels, num_folds in (30, 5), (23, 3), (41, 4), (26, 5):
        classes = torch.randint(2, (num_labels,), generator=generator)
        columns = torch.randn(15, num_labels, generator=generator)
        predictors = [partial(predict_nearest, x, classes) for x in columns]
        folds = torch.arange(num_labels) % num_folds
        masks = [folds == fold for fold in range(num_folds)]
        num_correct = 0
        for outer in masks:
            inner_masks = [mask for mask in masks if mask is not outer]
            totals = [sum(score(p, ~outer & ~m, m) for m in inner_masks) for p in predictors]
            num_correct += score(predictors[int(np.argmax(totals))], ~outer, outer)
        nested.append(num_correct / num_labels)
        flat.append(max(sum(score(p, ~m, m) for m in masks) for p in predictors) / num_labels)
        mistakes = {"the held-out fold must play no part in selecting the predictor": flat[-1]}
        actual = compute_nested_accuracy(predictors, classes, folds)
        assert_matches(actual, nested[-1], "the accuracy", mistakes)
    return (
        f"On these random labels your estimate averages {np.mean(nested):.0%}, and the best "
        f"predictor's own cross-validation score {np.mean(flat):.0%}."
    )
