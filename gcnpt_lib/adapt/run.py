"""`adapt`: from an encoder and a task to a trained model."""

import logging
from functools import partial

from tqdm import tqdm

from gcnpt_lib.adapt import metrics
from gcnpt_lib.adapt.adapted import Adapted
from gcnpt_lib.adapt.base import AdaptedModel, FeatureInput
from gcnpt_lib.adapt.candidates import list_candidates
from gcnpt_lib.adapt.model import initialize_model, prepare_batches, prepare_dataset
from gcnpt_lib.adapt.settings import AdaptSettings
from gcnpt_lib.adapt.train import train_model
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.utils.acceleration import use_acceleration
from gcnpt_lib.utils.runtime import Device, resolve_device, use_seed


def adapt(
    encoder: Encoder,
    dataset: Dataset,
    settings: AdaptSettings | None = None,
    seed: int = 0,
    device: Device = None,
) -> Adapted:
    """Train on `dataset.train`, and keep the weights that do best on `dataset.val`.

    Args:
        encoder: It is copied, and stays as it is.
        dataset: From `data.load`, or from `create_node_task` and its siblings.
        settings: `ExtractionSettings` for FE, or `FineTuningSettings` for FT. By default a few
            are tried, and the result's `model.settings` are those that validated best.
        seed: Draws the new layers' initial weights, and the dropout masks.
        device: Where to train. The default is the GPU if there is one.

    Raises:
        TypeError: If `encoder` is not an `Encoder`.
        ValueError: If it reads features that the task's graphs lack.
    """
    if not isinstance(encoder, Encoder):
        raise TypeError(f"encoder must be an Encoder, got {type(encoder).__name__}")
    prepared = prepare_dataset(dataset, encoder, resolve_device(device))
    graphs = prepared.train_graphs
    feature_input = FeatureInput.fit(graphs[:1] if dataset.kind == "link" else graphs)  # one x
    compute_loss = partial(metrics.compute_loss, dataset.objective)
    compute_scores = partial(metrics.compute_validation_scores, dataset.objective)

    def train_candidate(candidate: AdaptSettings) -> Adapted:
        with use_seed(seed):
            model = initialize_model(encoder, prepared, candidate, feature_input)
            with use_acceleration(can_accelerate(model, dataset)):
                batches = prepare_batches([model], prepared)
                log = train_model(model, batches, compute_loss, compute_scores)
        return Adapted.from_training(model, log, dataset)

    if settings is not None:
        return train_candidate(settings)
    candidates = tqdm(list_candidates(encoder, dataset), "candidates", delay=10, disable=None)
    best = min(map(train_candidate, candidates), key=lambda adapted: adapted.val_error)
    logging.getLogger(__name__).info(f"chosen on validation data: {best.model.settings}")
    return best


def can_accelerate(model: AdaptedModel, dataset: Dataset) -> bool:
    """Whether the GPU's speed paths have been tested on this kind of model and task."""
    size = max(len(part.labels) for part in dataset.train)
    has_mini_batches = dataset.kind == "graph" and size > model.settings.graphs_per_step
    return model.can_accelerate and dataset.objective == dataset.kind and not has_mini_batches
