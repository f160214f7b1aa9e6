"""One training loop for any set of pretext tasks."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from tqdm import tqdm

from gcnpt_lib.encoder import Encoder, EncoderSettings
from gcnpt_lib.graph import Graph
from gcnpt_lib.pretext.batches import create_batches, cycle_batches, read_corpus
from gcnpt_lib.pretext.centrality import CentralityRanking
from gcnpt_lib.pretext.cluster import ClusterDetection
from gcnpt_lib.pretext.corpus import PretextBatch
from gcnpt_lib.pretext.denoise import Denoising
from gcnpt_lib.pretext.model import PretextModel, Tasks
from gcnpt_lib.utils.acceleration import is_standard, use_acceleration
from gcnpt_lib.utils.cuda_graphs import CapturedFunction
from gcnpt_lib.utils.muon import Muon
from gcnpt_lib.utils.runtime import Device, resolve_device, use_seed
from gcnpt_lib.utils.schedule import set_learning_rates

TASKS: Tasks = {"denoise": Denoising, "centrality": CentralityRanking, "cluster": ClusterDetection}
FEATURE_EPOCHS = 200  # on Cora, the linear probes peak within 100 epochs and then decline


@dataclass(frozen=True)
class PretrainSettings:
    steps: int = 2000
    graphs_per_step: int = 1
    learning_rate: float = 4e-3  # AdamW's peak rate, for all but the encoder's weight matrices
    weight_decay: float = 0.01
    loss_weights: tuple[tuple[str, float], ...] = ()  # (task, weight); others have weight 1
    encoder: EncoderSettings = EncoderSettings()  # noqa: RUF009 (frozen)
    seed: int = 0
    muon_rate: float | None = 0.015  # Muon's peak rate, for those matrices; None uses AdamW
    muon_weight_decay: float = 0.2
    _: KW_ONLY
    max_nodes: int | None = 4096  # a larger graph trains on sampled subgraphs of this size
    min_nodes: int = 1024  # with graphs_per_step=1, 32 or more graphs form batches of this size

    def __post_init__(self) -> None:
        for name in ("steps", "graphs_per_step", "max_nodes"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise ValueError(f"{name} must be at least 1, got {getattr(self, name)}")


def pretrain(
    corpus: Any,
    tasks: Tasks = TASKS,
    settings: PretrainSettings | None = None,
    device: Device = None,
    progress: bool = False,
    encoder: nn.Module | None = None,
    *,
    features: Any = None,
    callback: Callable[[int, PretextModel], None] | None = None,
) -> tuple[PretextModel, pd.DataFrame]:
    """Train an encoder on the weighted sum of the tasks' losses.

    Args:
        corpus: What `build_corpus` returns, a PyG `Dataset`, or one or a list of the graphs that
            `Graph.read` accepts.
        tasks: Name -> `PretextTask` subclass. The default is the paper's three.
        settings: The length and the optimizers. The default is the shipped encoder's recipe,
            limited to 200 epochs if the graphs have node features.
        device: Where to train. The default is the GPU if there is one.
        progress: Whether to show a progress bar.
        encoder: An `Encoder`, or a PyG model called as `encoder(x, edge_index)`. A copy of it is
            trained. The default is built from `settings.encoder` and the corpus's feature counts.
        features: "x" for each PyG `Data`'s own, which an encoder that takes features implies; or
            a list with each graph's `features`, as for `Graph.read`.
        callback: Called with the number of completed steps and the model, after each step.

    Returns:
        The model, whose `encoder` is the result, and the history: a row for each step and task,
        with its `loss` and `accuracy`.

    Raises:
        ValueError: If `corpus` or `tasks` is empty, `loss_weights` names an unknown task, or the
            graphs lack features that the encoder or a task needs.
    """
    is_default = settings is None
    settings, device = settings or PretrainSettings(), resolve_device(device)
    if not tasks:
        raise ValueError("tasks must hold at least one task")
    weights = dict.fromkeys(tasks, 1.0) | dict(settings.loss_weights)
    if unknown := weights.keys() - {*tasks, *TASKS}:
        raise ValueError(f"loss_weights names no such task: {', '.join(sorted(unknown))}")

    def train_step(batch: PretextBatch) -> Tensor:
        outcomes = model(batch)
        model.zero_grad()
        torch.stack([weights[name] * out.loss for name, out in outcomes.items()]).sum().backward()
        for optimizer in optimizers:
            optimizer.step()
        return torch.stack([torch.stack(out) for out in outcomes.values()]).detach()

    with use_seed(settings.seed):
        if encoder is None and settings.encoder.num_features + settings.encoder.num_edge_features:
            encoder = Encoder(settings.encoder)
        parts = read_corpus(corpus, features, encoder)
        graph = parts[0].graph if isinstance(parts[0], PretextBatch) else parts[0]
        model = PretextModel(_create_encoder(encoder, settings.encoder, graph), tasks, graph)
        model.requires_grad_().to(device).train()
        sizes = settings.graphs_per_step, settings.min_nodes, settings.max_nodes
        batches = create_batches(parts, *sizes, device)
        if is_default and graph.x is not None:
            settings = replace(settings, steps=min(settings.steps, FEATURE_EPOCHS * len(batches)))
        with use_acceleration(callback is None and _is_capturable(model, batches)):
            run_step = CapturedFunction(train_step, device)
            optimizers = _create_optimizers(model, settings, device, run_step.enabled)
            log = torch.empty(settings.steps, len(tasks), 2, device=device)
            stream = cycle_batches(batches)
            for step in tqdm(range(settings.steps), "pre-training", disable=not progress):
                set_learning_rates(optimizers, step, settings.steps)
                log[step] = run_step(next(stream))
                if callback:
                    callback(step + 1, model)
                    model.train()  # the callback may have evaluated the model
    model.zero_grad()
    rows = pd.MultiIndex.from_product([range(1, len(log) + 1), [*tasks]], names=["step", "task"])
    history = pd.DataFrame(log.flatten(0, 1).cpu().numpy(), rows, ["loss", "accuracy"])
    return model, history.reset_index()


@torch.no_grad()
def evaluate(
    model: PretextModel, corpus: Any, *, features: Any = None, max_nodes: int | None = 4096
) -> pd.DataFrame:
    """Score `model` on a `corpus` as for `pretrain`. A graph above `max_nodes` is sampled once.

    Returns:
        A row for each task: `loss`, `accuracy`, and the `trivial` accuracy of its baseline, each
        averaged over the graphs.
    """
    rows, device = [], next(model.parameters()).device
    model.eval()  # the encoder or a decoder may have dropout
    parts = read_corpus(corpus, features, model.encoder)
    batches = [*dict.fromkeys(create_batches(parts, 1, 0, max_nodes, device))]
    with use_seed(0), use_acceleration(_is_capturable(model, batches)):
        for item in batches:
            batch = item if isinstance(item, PretextBatch) else item.sample()
            for name, outcome in model(batch).items():
                trivial = model.tasks[name].trivial_accuracy(batch)  # type: ignore[operator]
                rows.append([name, *map(float, outcome), float(trivial)])
    scores = pd.DataFrame(rows, columns=["task", "loss", "accuracy", "trivial"])
    return scores.groupby("task", sort=False, as_index=False).mean()


def _create_encoder(given: nn.Module | None, settings: EncoderSettings, graph: Graph) -> nn.Module:
    """Copy the `given` encoder, or build one for the features of `graph`."""
    nodes, edges = graph.feature_widths
    settings = replace(settings, num_features=nodes, num_edge_features=edges)
    encoder: Any = Encoder(settings) if given is None else deepcopy(given)
    if graph.x is not None and graph.feature_encoding:
        encoder.feature_encoding = graph.feature_encoding
    return encoder


def _is_capturable(model: PretextModel, batches: list[Any]) -> bool:
    """Only the paper's tasks and encoder, on fixed batches, have been tested as CUDA graphs."""
    encoder = model.encoder
    return (
        isinstance(encoder, Encoder)
        and (encoder.settings.layer, encoder.has_features) == ("gcn", False)
        and all(type(task) in TASKS.values() for task in model.tasks.values())
        and all(isinstance(batch, PretextBatch) for batch in batches)
        and is_standard(model)
    )


def _create_optimizers(
    model: PretextModel, settings: PretrainSettings, device: torch.device, capturable: bool
) -> list[torch.optim.Optimizer]:
    """Muon for the encoder's matrices and AdamW for the rest. Each `lr` is a tensor."""
    uses_muon = settings.muon_rate is not None
    matrices = [p for p in model.encoder.parameters() if p.dim() == 2 and uses_muon]
    others = [p for p in model.parameters() if p not in set(matrices)]
    adamw = torch.optim.AdamW(
        [{"params": others, "peak_lr": settings.learning_rate}],
        torch.zeros((), device=device),
        weight_decay=settings.weight_decay,
        fused=True,
        capturable=capturable,
    )
    groups = [{"params": matrices, "peak_lr": settings.muon_rate}]
    muon = Muon(groups, torch.zeros((), device=device), settings.muon_weight_decay)
    return [adamw, muon] if matrices else [adamw]
