"""The jobs that adapt and probe encoders, and how a job names its data."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_lib import data
from gcnpt_lib.adapt import Adapted, AdaptSettings, adapt_stacked
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.experiment.pretraining import EncoderSource
from gcnpt_lib.experiment.records import Job, Row

Encoders = Mapping[str, EncoderSource]  # keyed by the value of the `pretrain` column
PROBE_LABELS_PER_CLASS = 20
PROBE_DRAWS = 30
PROBE_RIDGE_PENALTY = 0.3


@dataclass(frozen=True)
class DataSource:
    """A data set by name: its usual split, one fold of ten, or some labels of each class."""

    name: str
    seed: int = 0
    fold: int | None = None
    labels_per_class: int | None = None

    def load(self) -> Dataset:
        return _load_dataset(self)

    def get_cache_key(self) -> str:
        """What enters a job's fingerprint: the content, not its name."""
        return _hash_dataset(self)


def adapt_and_score(
    data: DataSource,
    encoders: Encoders,
    seeds: Sequence[int],
    grid: Sequence[AdaptSettings],
    device: torch.device,
) -> list[Row]:
    """Return a row for each encoder and seed. Each run picks from `grid` on validation data."""
    dataset, start_time = data.load(), time.perf_counter()
    rows = []
    for name, seed, index, best in _select_settings(dataset, encoders, seeds, grid, device):
        labels = {"pretrain": name, "seed": seed, "setting": index}
        rows.append(labels | best.score(dataset.test, warn=False))
    seconds = (time.perf_counter() - start_time) / len(rows)  # an equal share of the stack's time
    return [row | {"seconds": seconds} for row in rows]


def adapt_and_validate(
    data: DataSource,
    encoders: Encoders,
    seeds: Sequence[int],
    grid: Sequence[AdaptSettings],
    device: torch.device,
) -> list[Row]:
    """Return the validation score of each encoder and seed. No test label is read."""
    dataset = data.load()
    runs = _select_settings(replace(dataset, test=dataset.val), encoders, seeds, grid, device)
    return [{"pretrain": name, "seed": seed, "val": best.val} for name, seed, _, best in runs]


def compute_probe_accuracy(embeddings: Tensor, labels: Tensor) -> float:
    """Fit ridge regression to 20 labels of each class, and score it on the other labelled nodes.

    Args:
        embeddings: [num_nodes, width]. They are centred and scaled to unit length.
        labels: [num_nodes] classes, with -1 for nodes to leave out.

    Returns:
        The accuracy in per cent, averaged over 30 draws of the training labels.
    """
    embeddings, generator = embeddings.detach().cpu(), torch.Generator().manual_seed(0)
    x = F.normalize(embeddings - embeddings.mean(0))
    members = [(labels == label).nonzero()[:, 0] for label in range(int(labels.max()) + 1)]
    accuracies = []
    for _ in range(PROBE_DRAWS):
        shuffled = [nodes[torch.randperm(len(nodes), generator=generator)] for nodes in members]
        train = torch.cat([nodes[:PROBE_LABELS_PER_CLASS] for nodes in shuffled])
        held_out = torch.cat([nodes[PROBE_LABELS_PER_CLASS:] for nodes in shuffled])
        targets = F.one_hot(labels[train]).float()
        kernel = x[train] @ x[train].T + PROBE_RIDGE_PENALTY * torch.eye(len(train))
        weights = x[train].T @ torch.linalg.solve(kernel, targets - targets.mean(0))
        accuracies.append(((x @ weights).argmax(1) == labels)[held_out].float().mean())
    return 100 * float(torch.stack(accuracies).mean())


def probe_encoder(source: DataSource, encoder: EncoderSource, device: torch.device) -> Row:
    """Probe the encoder's last layer on every node of `source` that is not a test node."""
    dataset = source.load()
    labels = data.node_labels(source.name).index_fill(0, dataset.test.index, -1)
    with torch.no_grad():
        embeddings = encoder.load(seed=0).to(device)(dataset.val.graph)[-1]
    return {"val": compute_probe_accuracy(embeddings, labels)}


def create_adaptation_jobs(
    function: Callable[..., list[Row]],
    data: DataSource,
    encoders: Encoders,
    seeds: Sequence[int],
    grid: Sequence[AdaptSettings],
    device: torch.device,
    columns: Row,
) -> Iterator[Job]:
    """Yield one stacked job for a GPU. On a CPU, where stacking is slower, yield one per run."""
    groups = [(dict(encoders), list(seeds))]
    if device.type != "cuda":
        groups = [({name: encoders[name]}, [seed]) for name, seed in product(encoders, seeds)]
    for group, group_seeds in groups:
        arguments = {"data": data, "encoders": group, "seeds": group_seeds, "grid": list(grid)}
        # The rows overwrite these two labels, which identify the job in messages.
        yield Job(function, arguments, columns | {"pretrain": [*group], "seed": group_seeds})


def _select_settings(
    dataset: Dataset,
    encoders: Encoders,
    seeds: Sequence[int],
    grid: Sequence[AdaptSettings],
    device: torch.device,
) -> Iterator[tuple[str, int, int, Adapted]]:
    """Yield each encoder's name and seed, with the index and model of its best setting."""
    runs = list(product(encoders, seeds))
    initial = [encoders[name].load(seed) for name, seed in runs]
    stacks = [adapt_stacked(initial, dataset, s, [seed for _, seed in runs], device) for s in grid]
    for (name, seed), candidates in zip(runs, zip(*stacks, strict=True), strict=True):
        yield name, seed, *max(enumerate(candidates), key=lambda entry: entry[1].val)


@lru_cache(maxsize=2)  # jobs are grouped by data set
def _load_dataset(source: DataSource) -> Dataset:
    if source.fold is not None:
        return data.folds(source.name, source.seed)[source.fold]
    if source.labels_per_class is not None:
        return data.with_labels_per_class(source.name, source.labels_per_class, source.seed)
    return data.load(source.name, source.seed)


@cache
def _hash_dataset(source: DataSource) -> str:
    return data.content_hash(source.load())
