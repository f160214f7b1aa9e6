"""The studies of chapter 16. Each is recorded as book/results/<its name>.csv."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd
import torch

from gcnpt_course.studies import grids
from gcnpt_course.studies.baselines.jobs import create_baseline_jobs
from gcnpt_course.studies.embeddings import create_embedding_jobs
from gcnpt_lib.adapt import AdaptSettings
from gcnpt_lib.experiment.experiment import Experiment
from gcnpt_lib.experiment.jobs import DataSource, adapt_and_score, create_adaptation_jobs
from gcnpt_lib.experiment.pretraining import train_encoders
from gcnpt_lib.experiment.profiles import DATASETS, STRONG_COLUMNS
from gcnpt_lib.experiment.recipe_grids import TRIAL_STEPS
from gcnpt_lib.experiment.records import Job

CPU = torch.device("cpu")  # these runs are small and mostly do not stack, so a GPU gains little
SEEDS = range(3)
ABLATIONS: dict[str, dict[str, Any]] = {
    "Whole encoder": {},
    "Plain degree": {"sinusoidal": False},
    "No residual connection": {"skip": "none"},
    "No layer normalization": {"norm": False},
}


def create_table_baseline_jobs(experiment: Experiment) -> Iterator[Job]:
    """Methods with no GCN, on the splits of Table 1."""
    for name in DATASETS:
        yield from create_baseline_jobs(DataSource(name), SEEDS, {})


def create_addition_jobs(experiment: Experiment) -> Iterator[Job]:
    """Standardization, whitening and extra propagation, alone and together, on Cora."""
    encoders = {name: experiment.encoders()[name] for name in STRONG_COLUMNS}
    for (added, changes), (adapt, grid) in product(grids.ADDITIONS.items(), grids.CORA.items()):
        yield from _create_jobs(
            DataSource("cora"),
            encoders,
            SEEDS,
            [replace(settings, **changes) for settings in grid],
            {"adapt": adapt, "added": added},
        )


def create_ablation_jobs(experiment: Experiment) -> Iterator[Job]:
    """Short pre-training with one part of the encoder removed."""
    short = experiment.profile.recipe.with_training(steps=TRIAL_STEPS)
    recipes = {title: short.with_encoder(**changes) for title, changes in ABLATIONS.items()}
    encoders, _ = train_encoders(recipes, experiment.records, experiment.device)
    for adapt, (variant, encoder) in product(grids.CORA, encoders.items()):
        grid = [experiment.profile.settings["cora", adapt, "all"]]
        labels = {"adapt": adapt, "variant": variant}
        yield from _create_jobs(DataSource("cora"), {"all": encoder}, SEEDS, grid, labels)


def create_transfer_jobs(experiment: Experiment) -> Iterator[Job]:
    """Airport graphs, whose labels follow roles. `seed` draws a split, or names a fold."""
    encoders = {name: experiment.encoders()[name] for name in STRONG_COLUMNS}
    for seed in range(10):
        sources = [DataSource(name, seed) for name in ("usa", "europe", "brazil")]
        for source in [*sources, DataSource("usa", fold=seed)]:
            labels = {"folds": source.fold is not None}
            for (adapt, options), grid in grids.AIRPORTS.items():
                columns = labels | {"adapt": adapt, "options": options}
                yield from _create_jobs(source, encoders, [seed], grid, columns)
            baselines = create_baseline_jobs(source, [seed], labels)
            yield from (job for job in baselines if job.columns["baseline"] in grids.ROLE_BASELINES)


STUDIES: dict[str, Callable[[Experiment], Iterator[Job]]] = {
    "baselines": create_table_baseline_jobs,
    "additions": create_addition_jobs,
    "ablations": create_ablation_jobs,
    "transfer": create_transfer_jobs,
    "embeddings": create_embedding_jobs,
}


def run_studies(experiment: Experiment) -> dict[str, pd.DataFrame]:
    """Return every study's runs, by name. They need the real data, so the demo has none."""
    if experiment.name == "demo":
        return {}
    return {name: experiment.study(name, jobs(experiment), CPU) for name, jobs in STUDIES.items()}


def _create_jobs(
    source: DataSource, encoders: Any, seeds: Any, grid: list[AdaptSettings], labels: dict[str, Any]
) -> Iterator[Job]:
    columns = {"dataset": source.name} | labels
    return create_adaptation_jobs(adapt_and_score, source, encoders, seeds, grid, CPU, columns)
