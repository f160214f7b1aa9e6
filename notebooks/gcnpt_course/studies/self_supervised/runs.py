"""What one job of the study computes: train a method on a graph, then score it."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from gcnpt_course.studies.baselines.selection import Predictions, score_best
from gcnpt_course.studies.features import WordSource
from gcnpt_course.studies.self_supervised.dgi import DGI
from gcnpt_course.studies.self_supervised.encoder import FeatureEncoder, to_sparse_matrix
from gcnpt_course.studies.self_supervised.grace import GRACE
from gcnpt_course.studies.self_supervised.graphmae import GraphMAE
from gcnpt_course.studies.self_supervised.objectives import PretextObjective, SupervisedGCN
from gcnpt_course.studies.self_supervised.training import (
    RunSettings,
    fit_linear_probes,
    run_training_steps,
)
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.experiment.fingerprints import compute_code_hash
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.records import Row
from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext import TASKS, PretextBatch, compute_pretext_targets
from gcnpt_lib.utils.runtime import use_seed
from gcnpt_lib.utils.sparse import SparseMatrix

OBJECTIVES = {"dgi": DGI, "grace": GRACE, "graphmae": GraphMAE}
METHODS = ("random", "sgc", "gcn", *OBJECTIVES, *TASKS, "all")
CHECKPOINT_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # of the steps, where an encoder is probed
VALIDATION_INTERVAL = 5  # steps between the supervised GCN's early-stopping checks


@dataclass(frozen=True)
class TargetCache:
    """The pretext tasks' targets, stored in `directory`: on Pubmed they take about a minute."""

    directory: Path

    def load(self, graph: Graph) -> PretextBatch:
        """Return `compute_pretext_targets(graph)`, on the device of `graph`."""
        directory = self.directory / f"targets-{compute_code_hash(compute_pretext_targets)}"
        compute = joblib.Memory(directory, verbose=0).cache(_compute_targets)
        return compute(graph.edges.cpu().numpy(), graph.num_nodes).to(graph.device)

    def identity(self) -> None:
        """The location of a cache is no part of a job's fingerprint."""


def train_and_score(
    method: str,
    data: DataSource,
    words: WordSource,
    candidates: Sequence[RunSettings],
    seed: int,
    target_cache: TargetCache,
    device: torch.device,
) -> Row:
    """Train `method` on one graph, and score the classifier with the best validation accuracy.

    Args:
        method: One of `METHODS`.
        data: The graph, its labels and its split.
        words: The node features.
        candidates: The hyperparameters to try. Validation chooses among them, among the
            checkpoints of each, and among the probe's penalties.
        seed: Draws the initial weights and every random mask, view and sample.
        target_cache: The source of the pretext tasks' targets.
        device: Where the encoder is trained. The probe is fitted on the CPU.

    Returns:
        The accuracies "val" and "test" in percent, and the process time "cpu_seconds".
    """
    start, dataset, x = time.process_time(), data.load(), words.load().to(device)
    with use_seed(seed):
        predictions = (
            prediction
            for settings in candidates
            for prediction in _predict_at_checkpoints(method, dataset, x, settings, target_cache)
        )
        return score_best(dataset, predictions) | {"cpu_seconds": time.process_time() - start}


def _predict_at_checkpoints(
    method: str, dataset: Dataset, x: torch.Tensor, settings: RunSettings, target_cache: TargetCache
) -> Iterator[Predictions]:
    graph, x = dataset.val.graph.to(x.device), F.normalize(x, p=settings.feature_norm)
    if method == "sgc":
        yield from fit_linear_probes(graph.propagate(x, settings.encoder.depth), dataset)
        return
    features = to_sparse_matrix(x)
    encoder = FeatureEncoder(x.shape[1], settings.encoder).to(x.device)
    if method == "gcn":
        yield from _train_supervised(encoder, graph, features, dataset, settings)
        return

    @torch.no_grad()
    def probe_encoder() -> Iterator[Predictions]:
        return fit_linear_probes(encoder.eval()(graph, features), dataset)

    if method == "random":
        yield from probe_encoder()
        return
    objective: nn.Module
    if method in OBJECTIVES:
        objective = OBJECTIVES[method](encoder, **settings.options)
    else:
        task_names = [*TASKS] if method == "all" else [method]
        objective = PretextObjective(encoder, task_names, target_cache.load(graph))
    checkpoints = {round(fraction * settings.steps) for fraction in CHECKPOINT_FRACTIONS}
    for step in run_training_steps(objective.to(x.device), graph, features, settings):
        if step in checkpoints:
            yield from probe_encoder()


def _train_supervised(
    encoder: FeatureEncoder,
    graph: Graph,
    features: SparseMatrix,
    dataset: Dataset,
    settings: RunSettings,
) -> Iterator[Predictions]:
    model = SupervisedGCN(encoder, dataset.train[0], dataset.num_classes).to(graph.device)
    for step in run_training_steps(model, graph, features, settings):
        if step % VALIDATION_INTERVAL == 0:
            with torch.no_grad():
                probabilities = model.eval().compute_logits(graph, features).softmax(dim=1).cpu()
            yield probabilities[dataset.val.index], probabilities[dataset.test.index]


def _compute_targets(edges: np.ndarray, num_nodes: int) -> PretextBatch:
    return compute_pretext_targets(Graph.from_edge_index(edges, num_nodes))
