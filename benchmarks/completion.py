"""Label completion beside its peers, and its time and memory on large graphs.

`python -m benchmarks.completion OUTPUT.csv` records the second, on Linux.
"""

import re
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import torch
import typer
from torch import Tensor

from gcnpt_course.studies.baselines.gcn import GcnSettings, train_gcn
from gcnpt_course.studies.completion import AttributedSource
from gcnpt_lib.completion import complete_labels
from gcnpt_lib.graph import Graph

with warnings.catch_warnings(action="ignore", category=FutureWarning):
    from torch_geometric.nn.models import LabelPropagation

SCALING_SIZES = (100_000, 1_000_000)
PEER_SETTINGS = GcnSettings(sparse_features=False, early_stopping_epochs=None)


def measure_completion(quick: bool) -> list[dict[str, Any]]:
    """Time `complete_labels` beside label propagation and, with features, beside a GCN.

    Args:
        quick: Whether to use a small generated graph in place of Pubmed.

    Returns:
        Two rows. `ours` and `peer` are median seconds, and the scores are test accuracies (%).
    """
    source = AttributedSource("demo-nodes" if quick else "pubmed")
    dataset, x = source.load(), source.load_features()
    [train], test, dense = dataset.train, dataset.test, torch.from_numpy(x.toarray())
    labels = torch.zeros(x.shape[0], dataset.num_classes)
    labels[train.index, train.labels] = 1

    def complete(features: Any) -> Tensor:
        graph = Graph.from_edge_index(train.graph.edges, x.shape[0])  # with nothing cached
        arguments = graph, train.index, train.labels, dataset.num_classes, "cpu"
        return complete_labels(*arguments, features=features).probabilities

    def measure(predict: Callable[[], Tensor], repeats: int) -> tuple[float, float]:
        durations = []
        for _ in range(1 if quick else repeats):
            start = time.perf_counter()
            scores = predict()
            durations.append(time.perf_counter() - start)
        is_correct = scores.argmax(1)[test.index] == test.labels
        return median(durations), 100 * float(is_correct.float().mean())

    def build_row(
        work: str, peer_name: str, ours: tuple[float, float], peer: tuple[float, float], note: str
    ) -> dict[str, Any]:
        row = {"work": work, "input": source.name, "peer_name": peer_name}
        scores = {"score": ours[1], "peer_score": peer[1]}
        return row | {"ours": ours[0], "peer": peer[0]} | scores | {"note": note}

    propagation = LabelPropagation(num_layers=10, alpha=0.9)
    return [
        build_row(
            "Label completion",
            "PyG LabelPropagation",
            measure(lambda: complete(None), 5),
            measure(lambda: propagation(labels, train.graph.edge_index), 5),
            "10% of the labels; the peer runs 10 hops once, and ours includes cross-validation",
        ),
        build_row(
            "Label completion with features",
            "PyG GCN",
            measure(lambda: complete(x), 5),
            measure(lambda: train_gcn(dataset, dense, PEER_SETTINGS), 1),
            "10% of the labels; the peer trains two layers for 200 epochs, with no validation",
        ),
    ]


def measure_scaling(
    num_nodes: int, num_features: int = 128, num_classes: int = 5
) -> dict[str, float]:
    """One call on one thread, on a block model of mean degree 10 with 1% of the nodes labelled."""
    torch.set_num_threads(1)
    rng = np.random.default_rng(0)
    classes = np.arange(num_nodes) % num_classes
    source, target = rng.integers(num_nodes, size=(2, 5 * num_nodes))
    same_class = target - classes[target] + classes[source]
    target = np.where(rng.random(len(source)) < 0.5, same_class, target)
    graph = Graph.from_edge_index(np.stack([source, target]), num_nodes)
    x = rng.standard_normal((num_nodes, num_features), dtype=np.float32)
    x += 0.15 * rng.standard_normal((num_classes, num_features), dtype=np.float32)[classes]
    nodes = np.arange(num_nodes // 100)
    start = time.process_time()
    result = complete_labels(graph, nodes, classes[nodes], num_classes, "cpu", features=x)
    seconds = time.process_time() - start
    [peak_kilobytes] = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    is_correct = result.probabilities.argmax(1).numpy() == classes
    sizes = {"nodes": num_nodes, "edges": graph.num_edges, "features": num_features}
    return sizes | {
        "classes": num_classes,
        "seconds": seconds,
        "peak_gigabytes": int(peak_kilobytes) * 1024 / 1e9,
        "test": 100 * float(is_correct[len(nodes) :].mean()),
        "cross_validated": 100 * result.accuracy,
    }


def main(output: Path) -> None:
    """Write the time and peak memory at each of `SCALING_SIZES` to OUTPUT."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as executor:  # one peak for each process
        rows = list(executor.map(measure_scaling, SCALING_SIZES))
    pd.DataFrame(rows).round(3).to_csv(output, index=False, lineterminator="\n")


if __name__ == "__main__":
    typer.run(main)
