"""What one job of the study computes: train a method on a graph, then score it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, partial

import torch
import torch.nn.functional as F
from torch import nn

from gcnpt_course.studies.baselines.gcn import KIPF_WELLING, train_gcn
from gcnpt_course.studies.baselines.selection import Predictions, fit_linear_probes, score_best
from gcnpt_course.studies.features import FeatureSource
from gcnpt_course.studies.self_supervised.models import PygEncoder
from gcnpt_course.studies.self_supervised.settings import RunSettings
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.experiment import DataSource
from gcnpt_lib.experiment.records import Row
from gcnpt_lib.pretext import (
    DGI,
    GRACE,
    TASKS,
    GraphMAE,
    PretextBatch,
    PretrainSettings,
    pretrain,
)
from gcnpt_lib.pretext.model import Tasks
from gcnpt_lib.utils.runtime import use_seed

TASK_TYPES: Tasks = {"dgi": DGI, "grace": GRACE, "graphmae": GraphMAE, **TASKS}
METHODS = ("random", "sgc", "gcn", *TASK_TYPES, "all")
CHECKPOINT_FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)  # of the steps, where an encoder is probed


def train_and_score(
    method: str,
    data: DataSource,
    features: FeatureSource,
    candidates: Sequence[RunSettings],
    seed: int,
    device: torch.device,
) -> Row:
    """Train `method` on one graph, and score the classifier with the best validation accuracy.

    Args:
        method: One of `METHODS`.
        data: The graph, its labels and its split.
        features: The node features.
        candidates: The hyperparameters to try. Validation chooses among them, among the
            checkpoints of each, and among the probe's penalties.
        seed: Draws the initial weights and every random mask, view and sample.
        device: Where the encoder is trained. The probe is fitted on the CPU.

    Returns:
        The accuracies "val" and "test" in percent, and the process time "cpu_seconds".
    """
    start, dataset, x = time.process_time(), data.load(), features.load()
    structure, predictions = _load_structure(data), list[Predictions]()
    with use_seed(seed):
        for settings in candidates:
            graph = structure.graph.with_features(F.normalize(x, p=settings.feature_norm))
            batch = replace(structure, graph=graph, parts=(structure,))
            predictions += _predict_at_checkpoints(method, dataset, batch, settings, device)
    return score_best(dataset, predictions) | {"cpu_seconds": time.process_time() - start}


@cache  # a process computes a graph's targets once: on Pubmed they take about a minute
def _load_structure(data: DataSource) -> PretextBatch:
    return PretextBatch.from_graph(data.load().val.graph)


def _predict_at_checkpoints(
    method: str, dataset: Dataset, batch: PretextBatch, settings: RunSettings, device: torch.device
) -> Iterable[Predictions]:
    graph = batch.graph.to(device)
    assert graph.x is not None
    if method == "sgc":
        return fit_linear_probes(graph.propagate(graph.x, settings.encoder.depth), dataset)
    if method == "gcn":
        gcn_settings = replace(KIPF_WELLING, epochs=settings.steps)
        probabilities = train_gcn(dataset, graph.x, gcn_settings, device)
        return [(probabilities[dataset.val.index], probabilities[dataset.test.index])]

    predictions: list[Predictions] = []
    checkpoints = {round(fraction * settings.steps) for fraction in CHECKPOINT_FRACTIONS}

    @torch.no_grad()
    def probe_encoder(encoder: nn.Module) -> None:
        predictions.extend(fit_linear_probes(encoder.eval()(graph.x, graph.edge_index), dataset))

    encoder = PygEncoder(graph.x.shape[1], settings.encoder).to(device)
    if method == "random":
        probe_encoder(encoder)
        return predictions
    tasks = TASKS if method == "all" else {method: partial(TASK_TYPES[method], **settings.options)}
    training = PretrainSettings(
        settings.steps,
        learning_rate=settings.learning_rate,
        muon_rate=None,
        seed=int(torch.randint(2**31, ())),
    )
    pretrain(
        [batch],  # a `PretextBatch` is never sampled, so every step sees the whole graph
        tasks,
        training,
        device,
        encoder=encoder,
        callback=lambda step, model: probe_encoder(model.encoder) if step in checkpoints else None,
    )
    return predictions
