"""Pre-train a stacking model: `python -m gcnpt_course.studies.completion OUTPUT`."""

import time
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
import typer
from tqdm import trange

from gcnpt_course.studies.completion.tasks import sample_task
from gcnpt_course.studies.completion.training import (
    TrainingSettings,
    build_episode,
    train_stacking_model,
)
from gcnpt_lib.completion import StackingModel
from gcnpt_lib.experiment.records import write_table
from gcnpt_lib.utils import compute_weights_hash, use_seed

app = typer.Typer(add_completion=False, rich_markup_mode=None)


def pretrain_stacking_model(settings: TrainingSettings) -> tuple[StackingModel, pd.DataFrame]:
    """A new model, and its scores after each epoch. The first seeds give the validation tasks."""
    start, num_validation = time.process_time(), settings.num_validation_tasks
    seeds = trange(num_validation + settings.num_tasks, desc="episodes", mininterval=5)
    episodes = [build_episode(sample_task(seed)) for seed in seeds]
    validation, training = episodes[:num_validation], episodes[num_validation:]
    history = []
    with use_seed(0):
        model = StackingModel()
        for scores in train_stacking_model(model, training, validation, settings):
            print(", ".join(f"{name} {value:.4g}" for name, value in scores.items()), flush=True)
            history.append(scores | {"cpu_seconds": time.process_time() - start})
    table = pd.DataFrame(history)
    return model, table.assign(tasks=settings.num_tasks, weights=compute_weights_hash(model))


@app.command()
def main(
    output: Annotated[Path, typer.Argument(help="A new .safetensors file. Scores go to a .csv.")],
    tasks: Annotated[
        int, typer.Option(min=25, help="The number of training tasks.")
    ] = TrainingSettings.num_tasks,
) -> None:
    """Pre-train label completion's stacking model on synthetic graphs."""
    history_path = output.with_suffix(".csv")
    if output.suffix != ".safetensors":
        raise typer.BadParameter(f"OUTPUT must end in .safetensors, got {output}")
    for path in (output, history_path):
        if path.exists():
            raise typer.BadParameter(f"{path} already exists")
    torch.set_num_threads(1)  # the graphs are small, and rounding is then the same on any machine
    model, history = pretrain_stacking_model(TrainingSettings(tasks, tasks // 25))
    model.save(output)
    write_table(history, history_path)


if __name__ == "__main__":
    app()
