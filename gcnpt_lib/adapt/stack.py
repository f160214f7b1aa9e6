"""Training several models as one, which keeps a GPU busy on a small graph."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.func import functional_call, stack_module_state

from gcnpt_lib.adapt import metrics
from gcnpt_lib.adapt.adapted import Adapted
from gcnpt_lib.adapt.base import AdaptedModel
from gcnpt_lib.adapt.model import initialize_model, prepare_batches, prepare_dataset
from gcnpt_lib.adapt.prepared import PreparedExamples
from gcnpt_lib.adapt.run import adapt, can_accelerate
from gcnpt_lib.adapt.settings import AdaptSettings
from gcnpt_lib.adapt.train import train_model
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.encoder import Encoder
from gcnpt_lib.utils.acceleration import is_accelerated
from gcnpt_lib.utils.runtime import Device, resolve_device, use_seed


def adapt_stacked(
    encoders: Sequence[Encoder],
    dataset: Dataset,
    settings: AdaptSettings,
    seeds: Sequence[int],
    device: Device = None,
) -> list[Adapted]:
    """Run `adapt` for each pair (`encoders[i]`, `seeds[i]`) at once, as one stacked model.

    Each run has its own initial weights, dropout masks and best step. Its masks also depend on
    the rest of the stack. This is much faster on a GPU; memory grows with the number of runs.
    Where the GPU's speed paths do not apply, the runs follow one another.

    Raises:
        ValueError: If the lengths or the encoders' architectures differ.
    """
    if len(encoders) != len(seeds) or len({encoder.settings for encoder in encoders}) != 1:
        raise ValueError(f"expected {len(seeds)} encoders of one architecture, one for each seed")
    runs = list(zip(encoders, seeds, strict=True))
    if len(runs) > 1 and is_accelerated() and not any(dataset.val.graph.feature_widths):
        prepared, models = prepare_dataset(dataset, encoders[0], resolve_device(device)), []
        with use_seed(seeds[0]):
            for encoder, seed in runs:
                torch.manual_seed(seed)
                models.append(initialize_model(encoder, prepared, settings, None))
            if all(can_accelerate(model, dataset) for model in models):
                return _train_stack(models, prepared)
    return [adapt(encoder, dataset, settings, seed, device) for encoder, seed in runs]


class ModelStack:
    """Models of one architecture, with each parameter stacked along a new first dimension.

    `torch.vmap` runs the ordinary `forward` on the stack, so a matrix product becomes a batched
    one. The optimizers treat the models separately too.
    """

    def __init__(self, models: Sequence[AdaptedModel]) -> None:
        self.first, self.settings = models[0], models[0].settings
        parameters, buffers = stack_module_state(list(models))
        self.state = parameters | buffers
        self.get_parameter = self.state.__getitem__
        self.get_learning_rates = self.first.get_learning_rates
        self.get_muon_rates = self.first.get_muon_rates

    def train(self, mode: bool = True) -> "ModelStack":
        self.first.train(mode)
        return self

    def eval(self) -> "ModelStack":
        return self.train(False)

    def __call__(self, inputs: Tensor, batch: PreparedExamples) -> Tensor:
        """[num_models, ...] inputs -> [num_models, num_examples, num_classes] logits."""

        def run_model(state: dict[str, Tensor], model_inputs: Tensor) -> Tensor:
            return functional_call(self.first, state, (model_inputs, batch))

        return torch.vmap(run_model, randomness="different")(self.state, inputs)


def _train_stack(models: Sequence[AdaptedModel], dataset: Dataset) -> list[Adapted]:
    stack, results = ModelStack(models), []
    compute_loss, compute_scores = (
        torch.vmap(partial(metric, dataset.objective), in_dims=(0, None))
        for metric in (metrics.compute_loss, metrics.compute_validation_scores)
    )
    log = train_model(stack, prepare_batches(models, dataset), compute_loss, compute_scores)
    for index, model in enumerate(models):
        model.load_state_dict({name: tensor[index] for name, tensor in stack.state.items()})
        model_log = {step: rows[index] for step, rows in log.items()}
        results.append(Adapted.from_training(model, model_log, dataset))
    return results
