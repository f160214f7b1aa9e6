"""The peer's feature extraction and fine-tuning: our model, steps and validation, in PyG.

Every form computes its constants once, uses fused AdamW and shares our losses and metrics. The
tuned form also prunes the graph as we do.
"""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache
from math import ceil
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks import pyg
from gcnpt_lib import Encoder, Graph
from gcnpt_lib.adapt import AdaptSettings, FeatureExtraction, metrics, prepare_batch
from gcnpt_lib.adapt.model import create_model
from gcnpt_lib.data import Dataset, Examples
from gcnpt_lib.pretext import Muon, compute_rate_factor
from gcnpt_lib.utils import use_seed


@dataclass(frozen=True)
class PeerBatch:
    inputs: Tensor
    first: Tensor | None  # the first layer's messages, if they are constant
    products: list[pyg.Propagate]
    propagate: pyg.Propagate  # over the whole graph
    index: Tensor
    labels: Tensor


class PeerModel(nn.Module):
    """Starts from a copy of the weights of our model, `template`."""

    def __init__(self, template: Any, dataset: Dataset, form: str) -> None:
        super().__init__()
        self.form, self.settings, self.kind = form, template.settings, dataset.kind
        self.is_extraction = isinstance(template, FeatureExtraction)
        self.template = (template,)  # in a tuple, so that its parameters are not registered
        self.encoder = pyg.GCN(template.encoder.layers)
        self.head = deepcopy(template.head)
        self.get_constants = cache(self._compute_constants)
        self.get_inputs = cache(self._compute_inputs)
        if self.is_extraction:
            self.gcn = pyg.GCN(template.layers)
            self.layer_logits = deepcopy(template.layer_logits)
            self.input_projection = deepcopy(template.input_projection)
        self.normalizers = template.normalizers if self.is_extraction else [template.normalizer]
        if self.settings.normalise != "none":
            by_layer = [*zip(*map(self._encode, dataset.train_graphs), strict=True)]
            for normalizer, outputs in zip(self.normalizers[::-1], by_layer[::-1], strict=False):
                normalizer.fit(torch.cat(outputs))

    def prepare(self, examples: Examples) -> PeerBatch:
        propagate, inputs = self.get_constants(examples.graph)[0], self.get_inputs(examples.graph)
        products = [propagate] * len(self.template[0].layers)
        index, labels = examples.index.to(inputs.device), examples.labels.to(inputs.device)
        if self.form == pyg.TUNED and self.kind == "node":
            pruned = prepare_batch(self.template[0], examples)
            if pruned.input_nodes is not None:
                products = [pyg.convert_submatrix(matrix) for matrix in pruned.propagations]
                inputs, index = pruned.select_inputs(inputs), pruned.index
        first = None if self.is_extraction else products[0](inputs)
        return PeerBatch(inputs, first, products, propagate, index, labels)

    def forward(self, batch: PeerBatch) -> Tensor:
        rate, head = self.settings.dropout, self.head
        if self.is_extraction:
            mixed = torch.tensordot(self.layer_logits.softmax(0), batch.inputs, dims=1)
            h = self.input_projection(F.dropout(mixed, rate, self.training))
            h = self.gcn(batch.products, h)[-1]
        else:
            h = self.normalizers[0](self.encoder(batch.products, batch.inputs, batch.first)[-1])
        h = F.dropout(h, rate, self.training)
        if self.kind == "link":
            h, (u, v) = h + head.hidden(h).relu_(), batch.index
            bias, factors = head.bias(h), head.factors(h)
            pair = (factors.index_select(0, u) * factors.index_select(0, v)) @ head.interaction.T
            return bias.index_select(0, u) + bias.index_select(0, v) + pair
        return _propagate(batch.propagate, head.output(h), head.hops).index_select(0, batch.index)

    def get_parameter_groups(self) -> list[dict[str, Any]]:
        if self.is_extraction:
            return [{"params": [p for p in self.parameters() if p.requires_grad]}]
        rate, decay = self.settings.encoder_rate, self.settings.layer_decay
        return [{"params": self.head.parameters()}] + [
            {"params": layer.parameters(), "lr": rate * decay**distance}
            for distance, layer in enumerate(reversed(self.encoder.layers))
        ]

    def _compute_constants(self, graph: Graph) -> tuple[pyg.Propagate, Tensor]:
        encoder = self.template[0].encoder
        edge_index = graph.edge_index.to(encoder.device)
        x = pyg.encode_inputs(edge_index, graph.num_nodes, encoder.settings.width)
        return pyg.create_propagation(edge_index, graph.num_nodes, self.form), x

    @torch.no_grad()
    def _encode(self, graph: Graph) -> list[Tensor]:
        propagate, x = self.get_constants(graph)
        return self.encoder([propagate] * len(self.encoder.layers), x)

    def _compute_inputs(self, graph: Graph) -> Tensor:
        (propagate, x), hops = self.get_constants(graph), self.settings.hops
        if not self.is_extraction:
            return x
        outputs = zip(self.normalizers, self._encode(graph), strict=True)
        x = torch.stack([_propagate(propagate, normalize(h), hops) for normalize, h in outputs])
        return F.rms_norm(x, x.shape[-1:]) if hops else x


def adapt(
    encoder: Encoder, dataset: Dataset, settings: AdaptSettings, form: str, seed: int = 0
) -> tuple[float, Tensor]:
    """Run once on the encoder's device. Return the validation score and test probabilities."""
    kind, encoder = dataset.kind, deepcopy(encoder)
    with torch.no_grad():
        for layer in encoder.layers:
            layer.get_parameter("linear.weight").mul_(settings.weight_scale)

    @torch.no_grad()
    def predict(batch: PeerBatch) -> Tensor:
        return metrics.compute_probabilities(kind, model.eval()(batch))

    with use_seed(seed):
        template = create_model(encoder, kind, dataset.num_classes, settings).to(encoder.device)
        model = PeerModel(template, dataset, form)
        batches, validation = [], model.prepare(dataset.val)
        for batch in map(model.prepare, dataset.train):
            count = ceil(len(batch.labels) / settings.links_per_step) if kind == "link" else 1
            for i in range(count):
                index, labels = batch.index[..., i::count].contiguous(), batch.labels[i::count]
                batches.append(replace(batch, index=index, labels=labels))
        muon_rate = torch.zeros((), device=encoder.device)
        optimizers = _create_optimizers(model, muon_rate)
        best_score = -1.0
        for step in range(1, settings.steps + 1):
            batch = batches[step % len(batches)]
            muon_rate.fill_(
                (settings.muon_rate or 0) * compute_rate_factor(step - 1, settings.steps)
            )
            metrics.compute_loss(kind, model.train()(batch), batch.labels).backward()
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            if step % settings.validate_every == 0 or step == settings.steps:
                score = metrics.compute_validation_score(
                    kind, predict(validation), validation.labels
                )
                if score >= best_score:
                    best_score, best_weights = float(score), deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    return best_score, predict(model.prepare(dataset.test))


def _create_optimizers(model: PeerModel, muon_rate: Tensor) -> list[torch.optim.Optimizer]:
    settings, groups, by_shape = model.settings, model.get_parameter_groups(), defaultdict(list)
    for group in groups if settings.muon_rate else ():
        parameters = list(group["params"])
        group["params"] = [p for p in parameters if p.dim() != 2]
        for matrix in (p for p in parameters if p.dim() == 2):
            by_shape[matrix.shape].append(matrix)
    decay = settings.weight_decay
    adamw = torch.optim.AdamW(groups, settings.learning_rate, weight_decay=decay, fused=True)
    return [adamw, *(Muon(matrices, muon_rate, decay) for matrices in by_shape.values())]


def _propagate(propagate: pyg.Propagate, h: Tensor, hops: int) -> Tensor:
    for _ in range(hops):
        h = propagate(h)
    return h
