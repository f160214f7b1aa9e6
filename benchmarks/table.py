"""Table 1 on a CUDA device, without papermill: `python -m benchmarks.table OUTPUT.csv`."""

from pathlib import Path

from gcnpt_lib import data
from gcnpt_lib.experiment import Experiment
from gcnpt_lib.experiment.commands import run_command
from gcnpt_lib.experiment.records import write_table


def main(output: Path) -> None:
    """Build the corpus, pre-train the four encoders, and write a row for each run to OUTPUT."""
    experiment = Experiment("paper", "cuda")
    for name in experiment.profile.datasets:
        data.load(name)  # so that missing data fail before any training
    write_table(experiment.runs(), output)


if __name__ == "__main__":
    run_command(main)
