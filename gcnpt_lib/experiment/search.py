"""Choose every setting on validation data: `python -m gcnpt_lib.experiment.search`.

It writes its measurements to book/results/search.csv and its choices to settings.json, which
`make results` reads. No test score is computed. An interrupted search resumes.
"""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
from typer import Option

from gcnpt_lib.encoder import PRETRAINED
from gcnpt_lib.experiment import grids, recipe_grids
from gcnpt_lib.experiment.commands import run_command
from gcnpt_lib.experiment.experiment import get_build_directory
from gcnpt_lib.experiment.jobs import (
    DataSource,
    Encoders,
    adapt_and_validate,
    create_adaptation_jobs,
    probe_encoder,
)
from gcnpt_lib.experiment.pretraining import EncoderSource, train_encoders
from gcnpt_lib.experiment.profiles import (
    SETTINGS_PATH,
    STRONG_COLUMNS,
    Cells,
    Profile,
    Recipe,
    save_settings,
)
from gcnpt_lib.experiment.records import Job, run_jobs, write_table
from gcnpt_lib.utils.runtime import resolve_device

FIRST_SEED = 100  # the tables use seeds from 0, so no choice is tuned to a reported seed
MIN_PROBE_GAIN = 0.5  # points; with one seed a smaller lead is noise, so the default stays
PROBED_DATASETS = ("cora", "pubmed")


def probe_recipes(
    recipes: Mapping[str, Recipe], directory: Path, device: torch.device, column: str = ""
) -> pd.DataFrame:
    """Pre-train by each recipe, and probe each encoder and a random one on non-test nodes."""
    labelled = {f"{column} {name}": recipe for name, recipe in recipes.items()}  # unique in logs
    trained, _ = train_encoders(labelled, directory, device, recipe_grids.TASK_TYPES)
    encoders = dict(zip(recipes, trained.values(), strict=True))
    encoders["none"] = EncoderSource(next(iter(recipes.values())).training.encoder)
    jobs = (
        Job(
            probe_encoder,
            {"source": DataSource(dataset), "encoder": encoders[name]},
            {"dataset": dataset, "recipe": name, "pretrain": column or None},
        )
        for dataset, name in product(PROBED_DATASETS, encoders)
    )
    return run_jobs(jobs, directory, device, "probing")


def choose_recipes(
    default: Recipe, directory: Path, device: torch.device
) -> tuple[dict[str, Recipe], pd.DataFrame]:
    """For each column, choose the candidate recipe whose short run has the best mean probe."""
    recipes, measurements = {}, []
    for column in reversed(PRETRAINED):
        candidates = recipe_grids.list_column_candidates(default, column)
        steps = recipe_grids.TRIAL_STEPS
        trials = {name: recipe.with_training(steps=steps) for name, recipe in candidates.items()}
        probes = probe_recipes(trials, directory, device, column)
        means = probes.groupby("recipe")["val"].mean()[[*trials]]
        is_clear = means.max() > means.iloc[0] + MIN_PROBE_GAIN
        recipes[column] = candidates[str(means.idxmax() if is_clear else means.index[0])]
        measurements.append(probes)
    return recipes, pd.concat(measurements)


def choose_settings(
    encoders: Encoders, choices: grids.Grids, directory: Path, device: torch.device
) -> tuple[Cells, pd.DataFrame]:
    """For each cell, choose the setting of its row's grid with the best mean validation score."""
    jobs: list[Job] = []
    for (dataset, adapt), grid in choices.items():
        seeds = range(FIRST_SEED, FIRST_SEED + grids.NUM_SEEDS.get(dataset, 1))
        for index, settings in enumerate(grid):
            labels = {"dataset": dataset, "adapt": adapt, "setting": index}
            jobs += create_adaptation_jobs(
                adapt_and_validate, DataSource(dataset), encoders, seeds, [settings], device, labels
            )
    runs = run_jobs(jobs, directory, device, "comparing settings")
    means = runs.groupby(["dataset", "adapt", "pretrain", "setting"])["val"].mean()
    cells = {
        (*row, column): grid[int(means[*row, column].idxmax())]
        for (row, grid), column in product(choices.items(), encoders)
    }
    return cells, runs


def run_search(default: Recipe, device: torch.device, settings_path: Path = SETTINGS_PATH) -> None:
    """Search around the `default` recipe, and write the results beside `settings_path`."""
    directory = get_build_directory("paper") / "records"  # `make results` reuses the encoders
    stages = {"design": probe_recipes(recipe_grids.list_design_trials(default), directory, device)}
    recipes, stages["recipe"] = choose_recipes(default, directory, device)
    stages["full length"] = probe_recipes(recipes, directory, device)
    trained, _ = train_encoders(recipes, directory, device)
    encoders = {"none": EncoderSource(default.training.encoder)}
    encoders |= {column: trained[column] for column in PRETRAINED}
    cells, stages["adaptation"] = choose_settings(encoders, grids.GRIDS, directory, device)
    strong_cells, stages["strong controls"] = choose_settings(
        {column: encoders[column] for column in STRONG_COLUMNS},
        grids.STRONG_GRIDS,
        directory,
        device,
    )
    measurements = pd.concat(stages, names=["stage"]).reset_index("stage")
    write_table(measurements, settings_path.with_name("search.csv"))
    save_settings(Profile(recipes, cells, strong_cells), settings_path)


def main(device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto") -> None:
    """Choose the experiment's settings."""
    run_search(Recipe(), resolve_device(device))
    print(f"Wrote {SETTINGS_PATH}. Commit it, then run `make results`.")


if __name__ == "__main__":
    run_command(main)
