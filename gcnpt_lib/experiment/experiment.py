"""The stages of the experiment, as the chapters call them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from gcnpt_lib.adapt.settings import ADAPTATIONS
from gcnpt_lib.encoder import PRETRAINED, Encoder
from gcnpt_lib.experiment.jobs import DataSource, Encoders, adapt_and_score, create_adaptation_jobs
from gcnpt_lib.experiment.pretraining import (
    ArtifactCache,
    EncoderSource,
    describe_corpus,
    explode_records,
    train_encoders,
)
from gcnpt_lib.experiment.profiles import COLUMNS, DATASETS, PROFILES, PUBLISHED, ROOT, Cells
from gcnpt_lib.experiment.records import Job, read_table, run_jobs, write_table
from gcnpt_lib.utils.runtime import Device, resolve_device

RUN_COLUMNS = [
    *("dataset", "adapt", "pretrain", "seed", "data", "val", "test", "seconds", "device"),
    *("fingerprint", "test_at_half", "threshold", "test_like", "test_rmse", "commit"),
]


class Pretraining(NamedTuple):
    scores: pd.DataFrame  # on unseen graphs: task, loss, accuracy, trivial, seconds, ...
    history: pd.DataFrame  # during training: task, step, loss, accuracy


class Experiment:
    """The recorded experiment.

    Args:
        profile: "published" only reads the committed records. "demo" and "paper" compute their
            own in `_build`, and resume from there.
        device: Where jobs run.

    Raises:
        ValueError: If `profile` or `device` is unknown.
        FileNotFoundError: If the profile needs a clone of the repository, and there is none.
    """

    def __init__(self, profile: str = "published", device: Device = "auto") -> None:
        _validate_names("profile", [profile], [*PROFILES])
        self.name, self.profile, self.device = profile, PROFILES[profile](), resolve_device(device)
        self.is_published = profile == "published"
        if not (self.is_published or "GCNPT_BUILD" in os.environ or (ROOT / "_toc.yml").exists()):
            raise FileNotFoundError(
                f"the {profile} profile needs a clone of the repository, installed with "
                '`pip install -e ".[course]"`, or a directory for its records in GCNPT_BUILD'
            )
        self.directory = get_build_directory(profile)
        self.records = self.directory / "records"
        self.results = PUBLISHED if self.is_published else self.directory / "results"

    def corpus(self) -> pd.DataFrame:
        """Build the corpus. Returns a row for each graph: nodes, edges, max_degree, clusters."""
        arguments = {"corpus": self.profile.recipe.corpus, "cache": ArtifactCache(self.records)}
        return self.study("corpus", [Job(describe_corpus, arguments)])

    def pretrain(self, name: str) -> Pretraining:
        """Return the `scores` and `history` of encoder `name`. The first call trains all four."""
        _validate_names("pre-training", [name], PRETRAINED)
        if not self.is_published:
            self.encoders()
        tables = (self.read(f"pretraining-{part}") for part in Pretraining._fields)
        return Pretraining(*(t[t["pretrain"] == name].reset_index(drop=True) for t in tables))

    def encoder(self, name: str) -> Encoder:
        """Load this profile's encoder `name`."""
        path = name if self.is_published else self.encoders()[name].path
        return Encoder.pretrained(path, self.device)

    def encoders(self) -> dict[str, EncoderSource]:
        """Train the encoder of each column of Table 1, and return them with the control."""
        self._require_computing()
        recipes = {name: self.profile.recipes[name] for name in reversed(PRETRAINED)}
        sources, records = train_encoders(recipes, self.records, self.device)  # slowest first
        for part in Pretraining._fields:
            write_table(explode_records(records, part), self.results / f"pretraining-{part}.csv")
        for name, source in sources.items():
            source.load(seed=0).save(self.directory / "weights" / f"{name}.safetensors")
        return {"none": EncoderSource(self.profile.recipe.training.encoder)} | sources

    def runs(self, adapt: str | None = None, datasets: Sequence[str] = DATASETS) -> pd.DataFrame:
        """Return a row for each run of Table 1, the paper's method. The whole is `runs.csv`.

        Args:
            adapt: "fe", "ft", or None for both.
            datasets: Some of "cora", "pubmed", "ppi" and "movielens".

        Raises:
            ValueError: If the table has no such adaptation or data set.
        """
        adaptations = [*ADAPTATIONS] if adapt is None else [adapt]
        datasets = [datasets] if isinstance(datasets, str) else datasets
        _validate_names("adapt", adaptations, [*ADAPTATIONS])
        _validate_names("data set", datasets, DATASETS)
        if self.is_published:
            runs = self.read("runs")
            is_selected = runs["adapt"].isin(adaptations) & runs["dataset"].isin(datasets)
            return runs[is_selected].reset_index(drop=True)
        cells = {
            cell: settings
            for cell, settings in self.profile.settings.items()
            if cell[0] in datasets and cell[1] in adaptations
        }
        runs = self._run_cells(cells, self.encoders(), "Table 1")
        if adapt is None and {*datasets} == {*DATASETS}:
            write_table(runs, self.results / "runs.csv")
        return runs

    def strong_controls(self) -> pd.DataFrame:
        """Return a row for each run with whitening and extra propagation allowed."""
        if not self.is_published:
            runs = self._run_cells(self.profile.strong_settings, self.encoders(), "strong controls")
            write_table(runs, self.results / "strong-controls.csv")
        return self.read("strong-controls")

    def column(self, name: str, encoder: Encoder, strong: bool = False) -> pd.DataFrame:
        """Run a new column `name` and its control. `encoder` uses the all-tasks column's settings.

        With `strong`, the column belongs to the table of strong controls.
        """
        self._require_computing()
        if name in COLUMNS:
            raise ValueError(f"the table already has a column {name!r}")
        sources = {
            "none": EncoderSource(encoder.settings),
            "all": EncoderSource.store(encoder, self.records),
        }
        table = self.profile.strong_settings if strong else self.profile.settings
        cells = {cell: settings for cell, settings in table.items() if cell[2] in sources}
        return self._run_cells(cells, sources, name).replace({"pretrain": {"all": name}})

    def study(self, name: str, work: Iterable[Job], device: Device = None) -> pd.DataFrame:
        """Return the rows of the jobs in `work`, which are saved as `name`.csv.

        The "published" profile never iterates over `work`, so a generator needs no data.
        `device` overrides the experiment's, for jobs that a GPU would not speed up.
        """
        if not self.is_published:
            rows = run_jobs(work, self.records, resolve_device(device or self.device), name)
            write_table(rows, self.results / f"{name}.csv")
        return self.read(name)

    def read(self, name: str) -> pd.DataFrame:
        """Read this profile's table `name`.csv."""
        return read_table(self.results / f"{name}.csv")

    def _run_cells(self, cells: Cells, encoders: Encoders, title: str) -> pd.DataFrame:
        jobs: list[Job] = []
        for (dataset, adapt, column), settings in cells.items():
            source = DataSource(self.profile.dataset_substitutes.get(dataset, dataset))
            jobs += create_adaptation_jobs(
                adapt_and_score,
                source,
                {column: encoders[column]},
                range(self.profile.seeds),
                [settings],
                self.device,
                {"table": title, "dataset": dataset, "adapt": adapt, "data": source.name},
            )
        return run_jobs(jobs, self.records, self.device, title).reindex(columns=RUN_COLUMNS)

    def _require_computing(self) -> None:
        if self.is_published:  # training would overwrite the committed records
            raise ValueError("the published profile computes nothing: use demo or paper")


def get_build_directory(name: str) -> Path:
    """Return the directory of the unpublished work called `name`."""
    return Path(os.environ.get("GCNPT_BUILD", ROOT / "_build")).absolute() / name


def _validate_names(parameter: str, names: Sequence[str], choices: Sequence[str]) -> None:
    if not names or not {*names} <= {*choices}:
        raise ValueError(f"{parameter} must be one of {', '.join(choices)}, got {[*names]}")
