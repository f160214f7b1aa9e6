"""The training loop of both adaptations, for every kind of task."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from gcnpt_lib.adapt.model import Batches
from gcnpt_lib.adapt.prepared import PreparedExamples
from gcnpt_lib.utils.acceleration import is_accelerated
from gcnpt_lib.utils.cuda_graphs import CapturedFunction
from gcnpt_lib.utils.muon import Muon
from gcnpt_lib.utils.schedule import set_learning_rates

Metric = Callable[[Tensor, Tensor], Tensor]  # of the logits and the labels


def train_model(
    model: Any, inputs: Batches, compute_loss: Metric, compute_scores: Metric
) -> dict[int, Tensor]:
    """Train `model` in place, and leave it with the weights that validated best.

    Args:
        model: An `AdaptedModel`, or a `ModelStack`, for which each metric has a row for each model.
        inputs: The result of `prepare_batches`.
        compute_loss: Gives the training loss.
        compute_scores: Gives the validation score and error.

    Returns:
        For each step that was validated: the loss, the score and the error.
    """
    settings, (*batches, validation) = model.settings, inputs
    device = validation.graph.device
    optimizers, best, log = create_optimizers(model, device), BestWeights(model), {}

    def train_step(batch: PreparedExamples) -> Tensor:
        loss = compute_loss(model.train()(inputs[batch], batch), batch.labels)
        loss.sum().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        return loss.detach()

    @torch.no_grad()
    def validate(batch: PreparedExamples) -> Tensor:
        scores = compute_scores(model.eval()(inputs[batch], batch), batch.labels)
        best.update(scores[..., 0] if settings.select_by == "score" else -scores[..., 1])
        return scores

    run_step, run_validation = (CapturedFunction(f, device) for f in (train_step, validate))
    for step in tqdm(range(1, settings.steps + 1), "steps", delay=10, disable=None, leave=False):
        set_learning_rates(optimizers, step - 1, settings.steps)
        loss = run_step(batches[step % len(batches)])
        if step % settings.validate_every == 0 or step == settings.steps:
            log[step] = torch.cat([loss[..., None], run_validation(validation)], dim=-1)
    best.restore()
    return log


def create_optimizers(model: Any, device: torch.device) -> list[torch.optim.Optimizer]:
    """Create AdamW at constant rates and, if the settings ask for it, Muon on a schedule."""
    muon_rates, weight_decay = model.get_muon_rates(), model.settings.weight_decay
    adamw_groups: dict[float, list[Tensor]] = defaultdict(list)
    muon_groups: dict[float, list[Tensor]] = defaultdict(list)
    for name, rate in model.get_learning_rates().items():
        group = muon_groups[muon_rates[name]] if name in muon_rates else adamw_groups[rate]
        group.append(model.get_parameter(name))
    adamw = torch.optim.AdamW(
        [{"params": group, "lr": rate} for rate, group in adamw_groups.items()],
        weight_decay=weight_decay,
        fused=True,
        capturable=device.type == "cuda" and is_accelerated(),
    )
    groups = [
        {"params": group, "peak_lr": rate, "lr": torch.zeros((), device=device)}
        for rate, group in muon_groups.items()
    ]
    return [adamw, Muon(groups, torch.zeros(()), weight_decay)] if groups else [adamw]


class BestWeights:
    """A copy of the trained parameters of `model` at the step with the highest criterion."""

    def __init__(self, model: Any) -> None:
        self.parameters = [model.get_parameter(n).detach() for n in model.get_learning_rates()]
        self.copies = [parameter.clone() for parameter in self.parameters]
        self.criterion: Tensor | None = None

    def update(self, criterion: Tensor) -> None:
        """Copy the parameters if `criterion`, a scalar or one for each model, is the best yet."""
        if self.criterion is None:
            self.criterion = torch.full_like(criterion, -torch.inf)
        is_best = criterion >= self.criterion  # an `if` on it would wait for the GPU
        self.criterion.copy_(criterion.where(is_best, self.criterion))
        for parameter, copy in zip(self.parameters, self.copies, strict=True):
            mask = is_best.view(is_best.shape + (1,) * (copy.dim() - is_best.dim()))
            torch.where(mask, parameter, copy, out=copy)

    def restore(self) -> None:
        for parameter, copy in zip(self.parameters, self.copies, strict=True):
            parameter.copy_(copy)
