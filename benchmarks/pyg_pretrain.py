"""The peer's pre-training: PyG's loader, message passing and samplers, with our decoders."""

from collections.abc import Sequence
from copy import deepcopy
from itertools import chain, islice, repeat
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import dropout_edge, scatter, softmax

from benchmarks import pyg
from gcnpt_lib import Encoder
from gcnpt_lib.pretext import (
    TASKS,
    Muon,
    PretextBatch,
    PretextModel,
    PretrainSettings,
    compute_binary_loss,
    compute_rate_factor,
)
from gcnpt_lib.utils import use_seed


def convert_to_pyg(part: PretextBatch) -> Data:
    targets = {"rank": part.centrality, "cluster": part.cluster}
    return Data(edge_index=part.graph.edge_index, num_nodes=part.graph.num_nodes, **targets)


class PeerModel(nn.Module):
    """The three losses on a batch of one graph, as the recipe has it."""

    def __init__(self, template: PretextModel, form: str) -> None:
        super().__init__()
        self.gcn, self.form = pyg.GCN(template.encoder.layers), form
        self.tasks: Any = deepcopy(template.tasks)
        self.width = template.encoder.settings.width

    def encode(self, edge_index: Tensor, num_nodes: int) -> Tensor:
        products = [pyg.create_propagation(edge_index, num_nodes, self.form)] * len(self.gcn.layers)
        return self.gcn(products, pyg.encode_inputs(edge_index, num_nodes, self.width))[-1]

    def forward(self, batch: Any) -> dict[str, Tensor]:
        h = self.encode(batch.edge_index, batch.num_nodes)  # two of the tasks share this pass
        return {
            "denoise": self.compute_denoising_loss(batch),
            "centrality": self.compute_ranking_loss(h, batch),
            "cluster": self.compute_cluster_loss(h, batch),
        }

    def compute_denoising_loss(self, batch: Any) -> Tensor:
        task, edges, n = self.tasks["denoise"], batch.edge_index, batch.num_nodes
        noised, kept = dropout_edge(edges, task.mask_rate, force_undirected=True)
        masked = edges[:, (edges[0] < edges[1]).index_fill(0, kept, False)]
        u, v = masked.where(torch.rand_like(masked[0].float()) < 0.5, masked.flip(0))
        negative = edges[0, torch.randint_like(u, edges.shape[1])]
        is_valid = (u != negative) & ~torch.isin(u * n + negative, edges[0] * n + edges[1])
        h, true = self.encode(noised, n), torch.ones_like(is_valid)
        candidates = h.index_select(0, torch.cat([v, negative])).unflatten(0, (2, -1))
        logits = task.decoder(h.index_select(0, u), candidates)
        is_edge, valid_mask = torch.stack([true, ~true]), torch.stack([true, is_valid])
        return compute_binary_loss(logits, is_edge, valid_mask).loss

    def compute_ranking_loss(self, h: Tensor, batch: Any) -> Tensor:
        task = self.tasks["centrality"]
        u = torch.arange(len(h), device=h.device).repeat(task.pairs_per_node)
        v, scores = torch.randint_like(u, len(h)), task.compute_scores(h)
        margin = scores.index_select(0, u) - scores.index_select(0, v)
        true_margin = batch.rank[u] - batch.rank[v]
        return compute_binary_loss(margin, true_margin > 0, true_margin != 0).loss

    def compute_cluster_loss(self, h: Tensor, batch: Any) -> Tensor:
        task = self.tasks["cluster"]
        pooled = scatter(softmax(task.attention(h), batch.cluster) * h, batch.cluster)
        logits = F.normalize(h) @ (task.log_scale.exp() * F.normalize(pooled)).T
        return F.cross_entropy(logits, batch.cluster)


def pretrain(
    corpus: Sequence[Data], settings: PretrainSettings, device: torch.device, form: str
) -> Tensor:
    """[steps]: the sum of the three losses at each step."""
    assert settings.graphs_per_step == 1 and settings.muon_rate, "the peer follows the recipe"
    weights, log = dict(settings.loss_weights), []
    with use_seed(settings.seed):
        model = PeerModel(PretextModel(Encoder(settings.encoder), TASKS), form).to(device)
        matrices = [p for p in model.gcn.parameters() if p.dim() == 2]
        others = [p for p in model.parameters() if p not in set(matrices)]
        adamw = torch.optim.AdamW(others, weight_decay=settings.weight_decay, fused=True)
        muon = Muon(matrices, torch.zeros((), device=device), settings.muon_weight_decay)
        loader = DataLoader([data.to(device) for data in corpus], shuffle=True)
        for step, batch in enumerate(islice(chain.from_iterable(repeat(loader)), settings.steps)):
            factor = compute_rate_factor(step, settings.steps)
            adamw.param_groups[0]["lr"] = factor * settings.learning_rate
            muon.param_groups[0]["lr"].fill_(factor * settings.muon_rate)
            losses = model(batch)
            model.zero_grad()
            torch.stack([weights.get(name, 1) * losses[name] for name in TASKS]).sum().backward()
            adamw.step()
            muon.step()
            log.append(torch.stack([*losses.values()]).sum().detach())
    return torch.stack(log)
