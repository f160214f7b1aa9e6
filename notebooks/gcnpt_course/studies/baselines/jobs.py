"""The baselines as recorded jobs."""

from collections.abc import Iterator, Sequence

import torch

from gcnpt_course.studies.baselines import BASELINES
from gcnpt_lib import data
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.records import Job, Row


def score_baseline(data: DataSource, baseline: str, seed: int, device: torch.device) -> Row:
    """Score one run of a baseline. They are small, so all run on the CPU."""
    return BASELINES[baseline](data.load(), seed)


def create_baseline_jobs(source: DataSource, seeds: Sequence[int], columns: Row) -> Iterator[Job]:
    """Yield the runs of every baseline that applies. A deterministic one runs once."""
    for name, baseline in BASELINES.items():
        if data.KINDS[source.name] in baseline.kinds:
            for seed in seeds if baseline.random else seeds[:1]:
                labels = {"dataset": source.name, "baseline": name, "seed": seed} | columns
                yield Job(score_baseline, {"data": source, "baseline": name, "seed": seed}, labels)
