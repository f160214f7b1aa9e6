"""Building either adaptation's model, and preparing examples for it."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache
from math import ceil

import torch
from torch import Tensor

from gcnpt_lib.adapt.base import AdaptedModel, FeatureInput
from gcnpt_lib.adapt.feature_extraction import FeatureExtraction
from gcnpt_lib.adapt.fine_tuning import FineTuning
from gcnpt_lib.adapt.pairs import compute_pair_features
from gcnpt_lib.adapt.prepared import PreparedExamples, split_graphs
from gcnpt_lib.adapt.settings import AdaptSettings, ExtractionSettings, FineTuningSettings
from gcnpt_lib.data.dataset import Dataset, Examples, Kind
from gcnpt_lib.encoder import Encoder, GCNLayer
from gcnpt_lib.features import apply_encoding

Batches = dict[PreparedExamples, Tensor]  # each with its inputs


def create_model(
    encoder: Encoder,
    kind: Kind,
    num_classes: int,
    settings: AdaptSettings,
    feature_input: FeatureInput | None = None,
) -> AdaptedModel:
    """Create the FE or the FT model around `encoder`, as the class of `settings` says."""
    if isinstance(settings, ExtractionSettings):
        return FeatureExtraction(encoder, kind, num_classes, settings, feature_input)
    if isinstance(settings, FineTuningSettings):
        return FineTuning(encoder, kind, num_classes, settings, feature_input)
    raise TypeError(f"settings must be ExtractionSettings or FineTuningSettings, got {settings!r}")


def initialize_model(
    encoder: Encoder, dataset: Dataset, settings: AdaptSettings, feature_input: FeatureInput | None
) -> AdaptedModel:
    """Create the model around a copy of `encoder`, on the device of the graphs of `dataset`."""
    encoder = deepcopy(encoder)
    model = create_model(encoder, dataset.kind, dataset.num_classes, settings, feature_input)
    model.to(dataset.val.graph.device)
    if encoder.has_features:
        encoder.feature_encoding = dataset.val.graph.feature_encoding
    with torch.no_grad():
        for layer in encoder.layers:
            layer.get_parameter("linear.weight").mul_(settings.weight_scale)
    if settings.normalise != "none":
        model.fit_normalizers(dataset.train_graphs)
    return model


def prepare_batch(
    model: AdaptedModel, examples: Examples, features: Tensor | None = None
) -> PreparedExamples:
    """Move `examples` to the model's device, and prune the graph where that saves work.

    `features` is the result of `model.compute_features` for the graph, if the caller has it.
    """
    device = model.encoder.device
    graph, index, labels = (part.to(device) for part in vars(examples).values())
    num_rows = len(labels) if model.kind == "graph" else graph.num_nodes
    matrices = [layer.get_matrix(graph) for layer in model.layers]  # type: ignore[operator]
    features = model.compute_features(graph) if features is None else features
    pairs = compute_pair_features(graph, index, features) if model.pair_width else None
    batch = PreparedExamples(graph, matrices, index, labels, num_rows, None, features, pairs)
    needs_every_node = model.kind == "graph" or getattr(model.head, "hops", 0) > 0
    has_few_examples = index.numel() <= graph.num_nodes / 2
    return batch.prune() if has_few_examples and not needs_every_node else batch


def prepare_batches(models: Sequence[AdaptedModel], dataset: Dataset) -> Batches:
    """Prepare the training batches, and last the validation batch.

    Several `models`, which must have one architecture, get inputs stacked along a first dimension.
    """
    model, train = models[0], list(dataset.train)
    if dataset.kind == "graph":  # shuffled once, so that each batch keeps its matrices
        generator, size = torch.Generator().manual_seed(0), model.settings.graphs_per_step
        orders = (torch.randperm(len(part.labels), generator=generator) for part in train)
        train = [b for p, o in zip(train, orders, strict=True) for b in split_graphs(p, o, size)]
    compute_inputs = cache(lambda graph: torch.stack([m.compute_inputs(graph) for m in models]))
    compute_features = cache(model.compute_features)
    first_layer = model.layers[0] if isinstance(model, FineTuning) else None
    reads_only_messages = isinstance(first_layer, GCNLayer) and first_layer.skip != "input"
    batches: Batches = {}
    for position, examples in enumerate([*train, dataset.val]):
        batch = prepare_batch(model, examples, compute_features(examples.graph))
        inputs = batch.select_inputs(compute_inputs(examples.graph))
        if reads_only_messages and not model.has_features:
            batch, inputs = batch.precompute_messages(inputs)
        parts = [batch]
        if dataset.kind == "link" and position < len(train):
            parts = batch.split_links(ceil(len(batch.labels) / model.settings.links_per_step))
        batches |= dict.fromkeys(parts, inputs if len(models) > 1 else inputs[0])
    return batches


def prepare_dataset(dataset: Dataset, encoder: Encoder, device: torch.device) -> Dataset:
    """Move each distinct graph once, so that the splits still share it and its P.

    Its features take the encoding of `encoder`, and a regression's targets are standardized.
    """
    move = cache(lambda graph: apply_encoding(graph, encoder.feature_encoding).to(device))
    *train, val = (replace(part, graph=move(part.graph)) for part in (*dataset.train, dataset.val))
    if dataset.is_regression:
        mean, scale = compute_target_moments(dataset)
        *train, val = (replace(p, labels=(p.labels - mean) / scale) for p in (*train, val))
    return replace(dataset, train=tuple(train), val=val)


def compute_target_moments(dataset: Dataset) -> Tensor:
    """[2, num_targets]: the mean and the standard deviation of the training labels."""
    labels = torch.cat([part.labels for part in dataset.train])
    mean = labels.nanmean(0)
    scale = (labels - mean).square().nanmean(0).sqrt()
    return torch.stack([mean, scale.where(scale > 0, 1)])
