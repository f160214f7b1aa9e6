"""Pre-train the stacking model on episodes, whose base predictions are computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from gcnpt_course.studies.completion.tasks import Task
from gcnpt_lib.completion import FoldMasks, StackingFeatures, StackingModel, run_base_predictors

NUM_QUERY_NODES = 64


@dataclass(frozen=True)
class TrainingSettings:
    """The defaults are those of the shipped stacking model."""

    num_tasks: int = 10_000
    num_validation_tasks: int = 400
    epochs: int = 16
    batch_size: int = 32
    learning_rate: float = 4e-3
    weight_decay: float = 0.1


@dataclass(frozen=True, eq=False)
class Episode:
    """One task, as the stacking model's inputs and targets."""

    inputs: Tensor  # [classes, NUM_QUERY_NODES, input_width], in half precision to save memory
    context: Tensor  # [classes, context_width]
    targets: Tensor  # [NUM_QUERY_NODES]


def build_episode(task: Task) -> Episode:
    """Run the base predictors on the support labels of `task`, and select its query nodes."""
    masks = FoldMasks(task.graph, task.support_index, task.classes[task.support_index])
    features = StackingFeatures(masks, run_base_predictors(masks), masks.splits[0])
    statistics = features.compute_statistics()
    query_index = task.query_index[torch.arange(NUM_QUERY_NODES) % len(task.query_index)]
    inputs = features.compute_inputs(query_index, statistics)
    return Episode(inputs.half(), statistics.context, task.classes[query_index])


def compute_episode_metrics(
    model: StackingModel, episodes: Sequence[Episode]
) -> tuple[Tensor, Tensor]:
    """The mean cross-entropy and accuracy of `model` on the query nodes of `episodes`."""
    # The model scores each class separately, so the classes of all episodes form one batch.
    inputs = torch.cat([episode.inputs for episode in episodes]).float()
    logits = model(inputs, torch.cat([episode.context for episode in episodes]))
    by_episode = logits.split([len(episode.context) for episode in episodes])
    padded = pad_sequence(list(by_episode), batch_first=True, padding_value=-1e4)
    targets = torch.stack([episode.targets for episode in episodes])
    return F.cross_entropy(padded, targets), (padded.max(1).indices == targets).float().mean()


def train_stacking_model(
    model: StackingModel,
    episodes: Sequence[Episode],
    validation_episodes: Sequence[Episode],
    settings: TrainingSettings,
) -> Iterator[dict[str, float]]:
    """Train `model` in place on `episodes`, and yield its scores after each epoch."""
    optimizer = torch.optim.AdamW(
        model.parameters(), weight_decay=settings.weight_decay, fused=True
    )
    num_steps = settings.epochs * -(-len(episodes) // settings.batch_size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, settings.learning_rate, num_steps, pct_start=0.1
    )
    for epoch in range(1, settings.epochs + 1):
        model.train()
        losses = []
        for batch in torch.randperm(len(episodes)).split(settings.batch_size):
            loss, _ = compute_episode_metrics(model, [episodes[i] for i in batch.tolist()])
            optimizer.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
        with torch.no_grad():
            loss, accuracy = compute_episode_metrics(model.eval(), validation_episodes)
        yield {
            "epoch": epoch,
            "train_loss": sum(losses) / len(losses),
            "unseen_loss": loss.item(),
            "unseen_accuracy": 100 * accuracy.item(),
        }
