"""Chapter 19's recorded studies: label completion beside its baselines, with and without features.

Every job takes `weights`, the hash of the shipped stacking model, so that new weights get new
records.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfTransformer
from torch import Tensor

from gcnpt_course.studies.baselines import fit_logistic_regressions, score_best
from gcnpt_course.studies.baselines.gcn import TUNING_GRID, GcnSettings, score_gcn, train_gcn
from gcnpt_course.studies.baselines.jobs import score_baseline
from gcnpt_course.studies.completion.calibration import compute_confidence_bins
from gcnpt_lib.completion import (
    Completion,
    FoldMasks,
    StackingModel,
    complete_labels,
    run_base_predictors,
)
from gcnpt_lib.completion.complete import compute_tie_aware_accuracy
from gcnpt_lib.data import Dataset, Examples, content_hash, load_random_split, load_sparse_features
from gcnpt_lib.experiment.experiment import Experiment
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.records import Job, Row
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils import compute_weights_hash, use_seed

STRUCTURE_SOURCES = [DataSource(name) for name in ("cora", "citeseer", "pubmed")]
STRUCTURE_SOURCES += [DataSource(n, seed) for n in ("usa", "europe", "brazil") for seed in range(3)]
STRUCTURE_BASELINES = ("label-propagation", "degree", "deepwalk", "node2vec")

# The feature predictors were developed on the other six graphs, with split seeds from 100.
HELD_OUT_GRAPHS = ("citeseer", "amazon_computers", "coauthor_cs", "cornell")
SPLIT_COUNTS = {  # a small graph's splits vary more, and cost less
    **dict.fromkeys(["cora", "citeseer"], 3),
    **dict.fromkeys(["pubmed", "amazon_photo", "amazon_computers", "coauthor_cs"], 1),
    **dict.fromkeys(["texas", "cornell", "wisconsin", "chameleon_filtered"], 5),
}
FEATURE_VARIANTS = ("structure", "features", "shuffled-features", "noise-features")
TIMED_EPOCHS = 20


@dataclass(frozen=True)
class AttributedSource:
    """The graph `name`, one of `data.FEATURE_NAMES`, with the random 10/10/80 split `seed`."""

    name: str
    seed: int = 0

    def load(self) -> Dataset:
        return load_random_split(self.name, self.seed)

    def load_features(self) -> csr_array:
        """Return the [num_nodes, num_features] matrix."""
        return load_sparse_features(self.name)

    def get_cache_key(self) -> list[object]:
        """Return what enters a job's fingerprint: the seed and the content of the data."""
        x = self.load_features()
        return [self.seed, content_hash(self.load()), joblib.hash([x.data, x.indices, x.indptr])]


FEATURE_SOURCES = [
    AttributedSource(name, seed) for name, count in SPLIT_COUNTS.items() for seed in range(count)
]
Source = DataSource | AttributedSource


def create_structure_jobs(experiment: Experiment) -> Iterator[Job]:
    """The study "completion": label completion, its best base predictor and four baselines."""
    weights = compute_weights_hash(StackingModel.pretrained())
    for source in [DataSource("demo-nodes")] if experiment.name == "demo" else STRUCTURE_SOURCES:
        arguments = {"data": source, "weights": weights}
        yield Job(score_completion, arguments, _describe_run(source, "completion"))
        yield Job(score_best_predictor, {"data": source}, _describe_run(source, "best-predictor"))
        for name in STRUCTURE_BASELINES:
            arguments = {"data": source, "baseline": name, "seed": source.seed}
            yield Job(score_baseline, arguments, _describe_run(source, name))


def create_feature_jobs(experiment: Experiment) -> Iterator[Job]:
    """The study "completion-features": each of `FEATURE_VARIANTS`, and three baselines."""
    weights = compute_weights_hash(StackingModel.pretrained())
    grids = {"default-gcn": (GcnSettings(),), "tuned-gcn": TUNING_GRID}
    for source in _select_feature_sources(experiment):
        for variant in FEATURE_VARIANTS:
            arguments = {"data": source, "weights": weights, "variant": variant}
            yield Job(score_completion, arguments, _describe_run(source, variant))
        for name, grid in grids.items():
            yield Job(
                score_supervised_gcn, {"data": source, "grid": grid}, _describe_run(source, name)
            )
        columns = _describe_run(source, "logistic-regression")
        yield Job(score_logistic_regression, {"data": source}, columns)


def create_calibration_jobs(experiment: Experiment) -> Iterator[Job]:
    """The study "completion-calibration": confidence bins on the splits of both other studies."""
    weights = compute_weights_hash(StackingModel.pretrained())
    sources: list[DataSource | AttributedSource] = []
    sources += [] if experiment.name == "demo" else STRUCTURE_SOURCES
    sources += _select_feature_sources(experiment)
    for source in sources:
        variant = "features" if isinstance(source, AttributedSource) else "structure"
        arguments = {"data": source, "weights": weights, "variant": variant}
        yield Job(bin_completion, arguments, _describe_run(source, variant))


def create_timing_jobs(experiment: Experiment) -> Iterator[Job]:
    """The study "completion-timing": CPU seconds of one call, and of training a default GCN."""
    for source in _select_feature_sources(experiment):
        if source.seed == 0:
            yield Job(measure_seconds, {"data": source}, {"dataset": source.name})


def summarize_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Mean test accuracy by graph and method.

    For the structure study, "best-baseline" is the baseline that validates best on each graph.
    """
    means = runs.groupby(["dataset", "method"], sort=False)[["val", "test"]].mean()
    val, test = (means[split].unstack(sort=False) for split in ("val", "test"))
    if {*STRUCTURE_BASELINES} <= {*val}:
        chosen = val[[*STRUCTURE_BASELINES]].idxmax(axis=1)
        test["best-baseline"] = [test.at[cell] for cell in chosen.items()]
    return test


def score_completion(
    data: Source, weights: str, device: torch.device, variant: str = "structure"
) -> Row:
    """The accuracies (%) of `complete_labels`, which sees the training labels only."""
    dataset = data.load()
    result = _complete_labels(dataset, _create_features(data, variant), device)
    test, reached = dataset.test, result.reached[dataset.test.index]
    correct = compute_tie_aware_accuracy(result.probabilities[test.index], test.labels)
    return {
        "val": _compute_accuracy(result.probabilities, dataset.val),
        "test": _compute_accuracy(result.probabilities, test),
        "test_reached": 100 * float(correct[reached].mean()),
        "unreached": 100 * float((~reached).float().mean()),
        "cross_validated": 100 * result.accuracy,
        "majority": 100 * result.majority_accuracy,
        "weights": weights,
    }


def score_best_predictor(data: DataSource, device: torch.device) -> Row:
    """The control with no stacking model: the base predictor that cross-validates best."""
    dataset = data.load()
    [train] = dataset.train
    predictions = run_base_predictors(FoldMasks(train.graph, train.index, train.labels))
    name, best = max(
        predictions.probabilities.items(), key=lambda p: _compute_accuracy(p[1], train)
    )
    val, test = (_compute_accuracy(best, split) for split in (dataset.val, dataset.test))
    return {"val": val, "test": test, "predictor": name}


def score_supervised_gcn(
    data: AttributedSource, grid: tuple[GcnSettings, ...], device: torch.device
) -> Row:
    """The accuracies (%) of the GCN of `grid` that validates best."""
    x = torch.from_numpy(data.load_features().toarray())
    with use_seed(data.seed):
        scores = score_gcn(data.load(), x, grid, device)
    best = grid[int(scores.pop("setting"))]
    description = f"layers={best.num_layers} skip={best.skip_connections}"
    return scores | {"settings": f"{description} normalize={bool(best.feature_norm)}"}


def score_logistic_regression(data: AttributedSource, device: torch.device) -> Row:
    """Logistic regression on the raw or the TF-IDF features, tuned on the validation labels."""
    dataset, x = data.load(), data.load_features()
    splits = dataset.train[0], dataset.val, dataset.test
    candidates = (
        predictions
        for features in (x, TfidfTransformer().fit_transform(x))
        for predictions in fit_logistic_regressions(
            dataset, [features[split.index.numpy()] for split in splits], (0.1, 1, 10, 100)
        )
    )
    return score_best(dataset, candidates)


def bin_completion(data: Source, weights: str, variant: str, device: torch.device) -> list[Row]:
    """The confidence bins of the test nodes."""
    dataset = data.load()
    result = _complete_labels(dataset, _create_features(data, variant), device)
    bins = compute_confidence_bins(result.probabilities[dataset.test.index], dataset.test.labels)
    return bins.assign(weights=weights).to_dict("records")


def measure_seconds(data: AttributedSource, device: torch.device) -> Row:
    """The CPU seconds on one thread, whatever `device` is.

    Ours is the median of three calls. PyG's epochs all cost the same, so its 200 are extrapolated
    from `TIMED_EPOCHS`. The sparse GCN is the default one of the accuracy study.
    """
    dataset, x, cpu = data.load(), data.load_features(), torch.device("cpu")
    dense = torch.from_numpy(x.toarray())
    [train] = dataset.train

    def complete() -> None:  # on a new graph, so that no call reuses another's cached matrices
        graph = Graph.from_edge_index(train.graph.edges, train.graph.num_nodes)
        complete_labels(graph, train.index, train.labels, dataset.num_classes, cpu, features=x)

    def measure(function: Callable[[], Any]) -> float:
        start = time.thread_time()
        function()
        return time.thread_time() - start

    def measure_pyg(epochs: int) -> float:
        settings = GcnSettings(sparse_features=False, epochs=epochs, early_stopping_epochs=None)
        return measure(lambda: train_gcn(dataset, dense, settings))

    measure_pyg(1)  # imports PyG
    seconds_per_epoch = (measure_pyg(TIMED_EPOCHS + 1) - measure_pyg(1)) / TIMED_EPOCHS
    return {
        "completion": median(measure(complete) for _ in range(3)),
        "pyg_gcn": seconds_per_epoch * GcnSettings.epochs,
        "sparse_gcn": measure(lambda: train_gcn(dataset, dense)),
    }


def _select_feature_sources(experiment: Experiment) -> list[AttributedSource]:
    return [AttributedSource("demo-nodes")] if experiment.name == "demo" else FEATURE_SOURCES


def _describe_run(source: Source, method: str) -> Row:
    return {"dataset": source.name, "seed": source.seed, "method": method}


def _create_features(data: Source, variant: str) -> csr_array | np.ndarray | None:
    """The features of one of `FEATURE_VARIANTS`. The last two say nothing about the labels."""
    if variant == "structure" or isinstance(data, DataSource):
        return None
    x, rng = data.load_features(), np.random.default_rng([data.seed, 1])  # not the split's stream
    if variant == "noise-features":
        return rng.normal(size=(x.shape[0], 128))
    return x[rng.permutation(x.shape[0])] if variant == "shuffled-features" else x


def _complete_labels(dataset: Dataset, features: Any, device: torch.device) -> Completion:
    [train] = dataset.train
    return complete_labels(
        train.graph, train.index, train.labels, dataset.num_classes, device, features=features
    )


def _compute_accuracy(scores: Tensor, examples: Examples) -> float:
    return 100 * float(compute_tie_aware_accuracy(scores[examples.index], examples.labels).mean())
