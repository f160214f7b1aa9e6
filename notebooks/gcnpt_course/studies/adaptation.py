"""Chapter 20's recorded study: `adapt` with no settings, beside methods that have no GNN."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import networkx as nx
import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import accuracy_score, roc_auc_score

from gcnpt_course.studies.completion.evaluation import FEATURE_SOURCES
from gcnpt_lib import Encoder, Graph, data
from gcnpt_lib.adapt import adapt, create_link_task, create_node_task
from gcnpt_lib.experiment import Experiment, Job
from gcnpt_lib.experiment.records import Row
from gcnpt_lib.utils import compute_weights_hash

HETEROPHILOUS = ("texas", "cornell", "wisconsin", "chameleon_filtered")
GENERATED = ("minesweeper", "class-cycle", "thresholds")
LINK_GRAPHS = ("cora", "citeseer", "usa", "movielens")
SEEDS = range(3)  # the candidates of `adapt` were developed on other splits
KATZ_DAMPINGS = (0.1, 0.5, 0.9)  # as fractions of the largest value at which the series converges


@dataclass(frozen=True)
class TaskSource:
    """The "node" or "link" task on the graph `name`, with the split `seed`."""

    kind: str
    name: str
    seed: int

    def load(self) -> data.Dataset:
        if self.kind == "link":
            return create_link_task(data.load(self.name).test.graph, seed=self.seed)
        if self.name in GENERATED:
            graph, x, y = generate_heterophilous_graph(self.name, self.seed)
            return create_node_task(graph, y, (0.25, 0.25), self.seed, features=x)
        dataset = data.load_random_split(self.name, self.seed)
        split = [part.index for part in (*dataset.train, dataset.val, dataset.test)]
        labels, words = data.node_labels(self.name), data.node_features(self.name)
        return create_node_task(dataset.val.graph, labels, features=words, split=split, missing=-1)


def create_adaptation_jobs(experiment: Experiment) -> Iterator[Job]:
    """Yield a job for each task and method. The demo profile has one generated graph."""
    sources = [TaskSource("node", source.name, source.seed) for source in FEATURE_SOURCES]
    sources += [TaskSource("node", *pair) for pair in product(GENERATED, SEEDS)]
    sources += [TaskSource("link", *pair) for pair in product(LINK_GRAPHS, SEEDS)]
    weights = compute_weights_hash(Encoder.pretrained(device="cpu"))
    for source in [TaskSource("link", "demo-nodes", 0)] if experiment.name == "demo" else sources:
        columns = {"task": source.kind, "dataset": source.name, "seed": source.seed}
        yield Job(score_adapt, {"source": source, "weights": weights}, columns)
        if source.kind == "link":
            yield Job(score_link_heuristics, {"source": source}, columns)
        elif source.name in (*HETEROPHILOUS, *GENERATED):
            yield Job(score_boosting, {"source": source}, columns)


def generate_heterophilous_graph(name: str, seed: int) -> tuple[Graph, np.ndarray, np.ndarray]:
    """Generate 4,096 nodes with features and labels, where neighbours do not share a class.

    "minesweeper" follows Platonov et al. 2023: half the cells of a grid show how many adjacent
    cells are mines. In "class-cycle" a class links to the next few, and the features are noisy.
    "thresholds" suits trees: the label is a rule on 3 of 30 columns, one of them the neighbours'.
    """
    rng, size = np.random.default_rng([seed, 1]), 4096
    if name == "minesweeper":
        grid = nx.strong_product(nx.path_graph(64), nx.path_graph(64))
        graph = Graph.from_networkx(nx.convert_node_labels_to_integers(grid))
        y = (rng.random(size) < 0.2).astype(int)
        counts = (graph.to_scipy() @ y).astype(int).clip(0, 5)
        return graph, np.eye(7)[(counts + 1) * (rng.random(size) < 0.5)], y
    if name == "class-cycle":
        y, u = np.arange(size) % 4, rng.integers(size, size=3 * size)
        offsets = 4 * rng.integers(size, size=len(u)) + rng.choice([1, 2], len(u), p=[0.7, 0.3])
        x = 0.15 * rng.normal(size=(4, 64))[y] + rng.normal(size=(size, 64))
        return Graph.from_edge_index(np.stack([u, (u + offsets) % size]), size), x, y
    graph = Graph.from_networkx(nx.barabasi_albert_graph(size, 3, seed=1000 + seed))
    x = rng.normal(size=(size, 30))
    is_different = (x[:, 0] > 0) ^ (graph.to_scipy() @ x[:, 1] > 0)
    y = is_different + 2 * (x[:, 2] + 0.3 * rng.normal(size=size) > 0.5)
    return graph, x * 10.0 ** rng.integers(-2, 5, 30), y


def score_adapt(source: TaskSource, weights: str, device: torch.device) -> Row:
    """Score the shipped encoder, whose hash is `weights`: by AUC for two classes, else accuracy."""
    task = source.load()
    adapted = adapt(Encoder.pretrained(), task, None, source.seed, device)
    if source.kind == "link":
        return {"method": "adapt"} | score_links(adapted.predict(task.test)[:, 1].cpu(), task.test)
    scores = adapted.score(task.test, warn=False)
    return {"method": "adapt", "test": scores.get("test_auc", scores["test"])}


def score_links(scores: torch.Tensor, part: data.Examples) -> Row:
    """Return the AUC of all pairs as `test`, and of those with no isolated endpoint."""
    is_connected = part.graph.degree[part.index].all(dim=0)
    return {
        "test": 100 * roc_auc_score(part.labels, scores),
        "test_connected": 100 * roc_auc_score(part.labels[is_connected], scores[is_connected]),
    }


def score_boosting(source: TaskSource, device: torch.device) -> Row:
    """Score gradient boosting on each node's features and its neighbours' means."""
    task = source.load()
    graph, [train] = task.val.graph, task.train
    assert graph.x is not None
    columns = torch.cat([graph.x, graph.neighbor_mean @ graph.x], dim=1)
    x = columns[:, columns[train.index].std(0) > 0].numpy()

    def score_split(model: HistGradientBoostingClassifier, part: data.Examples) -> float:
        if task.num_classes == 2:
            return 100 * roc_auc_score(part.labels, model.predict_proba(x[part.index])[:, 1])
        return 100 * accuracy_score(part.labels, model.predict(x[part.index]))

    models = [
        HistGradientBoostingClassifier(min_samples_leaf=size, max_depth=depth, random_state=0)
        for size, depth in product((2, 20), (3, None))
    ]
    fitted = (model.fit(x[train.index], train.labels.numpy()) for model in models)
    best = max(fitted, key=lambda model: score_split(model, task.val))
    return {"method": "boosting", "test": score_split(best, task.test)}


def score_link_heuristics(source: TaskSource, device: torch.device) -> list[Row]:
    """Score resource allocation, and the Katz score that validates best, on A or on P."""
    task = source.load()
    graph = task.val.graph
    adjacency = torch.from_numpy(graph.to_scipy().toarray()).double()

    matrices = [adjacency / torch.linalg.eigvalsh(adjacency)[-1], graph.propagation.to_dense()]
    katz_scores = (
        torch.linalg.inv(torch.eye(graph.num_nodes) - damping * matrix.double())
        for matrix, damping in product(matrices, KATZ_DAMPINGS)
    )
    methods = {
        "resource-allocation": adjacency @ (adjacency / graph.degree.clamp(min=1)[:, None]),
        "katz": max(
            katz_scores, key=lambda scores: score_links(scores[*task.val.index], task.val)["test"]
        ),
    }
    return [{"method": k} | score_links(s[*task.test.index], task.test) for k, s in methods.items()]
