"""The jobs that adapt encoders, and how a job names its data."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import product

import torch

from gcnpt_lib import data
from gcnpt_lib.adapt import Adapted, AdaptSettings, adapt_stacked
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.experiment.pretraining import EncoderSource
from gcnpt_lib.experiment.records import Job, Row

Encoders = Mapping[str, EncoderSource]  # keyed by the value of the `pretrain` column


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
    rows = [
        {"pretrain": name, "seed": seed, "setting": index} | best.score(dataset.test)
        for name, seed, index, best in _select_settings(dataset, encoders, seeds, grid, device)
    ]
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
