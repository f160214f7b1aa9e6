"""The jobs that build corpora and pre-train encoders.

They have a module of their own so that an edit to adaptation does not invalidate their records.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import joblib
import pandas as pd
import torch

from gcnpt_lib.encoder import Encoder, EncoderSettings
from gcnpt_lib.experiment.fingerprints import PRETRAINING, compute_source_hashes
from gcnpt_lib.experiment.profiles import Recipe
from gcnpt_lib.experiment.records import MAX_WORKERS, Job, Row, run_jobs
from gcnpt_lib.pretext import (
    TASKS,
    CorpusSettings,
    PretextBatch,
    PretrainSettings,
    compute_pretext_targets,
    evaluate,
    generate_corpus_graph,
    pretrain,
)
from gcnpt_lib.pretext.train import Tasks
from gcnpt_lib.utils.checkpoint import compute_weights_hash
from gcnpt_lib.utils.runtime import use_seed

NUM_UNSEEN_GRAPHS = 8  # the pretext tasks are scored on graphs from another seed
NUM_HISTORY_POINTS = 100


@dataclass(frozen=True)
class EncoderSource:
    """A saved encoder or, with no `weights`, the control: new random weights for every seed."""

    settings: EncoderSettings
    weights: str | None = None  # their hash
    directory: Path = Path()

    @classmethod
    def store(cls, encoder: Encoder, directory: Path) -> EncoderSource:
        source = cls(encoder.settings, compute_weights_hash(encoder), directory)
        encoder.save(source.path)
        return source

    @property
    def path(self) -> Path:
        return self.directory / f"{self.weights}.safetensors"

    def load(self, seed: int) -> Encoder:
        if self.weights:
            return Encoder.pretrained(self.path, "cpu")
        with use_seed(1000 + seed):  # not the stream that initializes the task's own layers
            return Encoder(self.settings)

    def get_cache_key(self) -> object:
        """What enters a job's fingerprint: the content, not its location."""
        return self.settings, self.weights


@dataclass(frozen=True)
class ArtifactCache:
    """The directory in which jobs cache corpora and save encoders."""

    directory: Path

    def load_corpus(self, settings: CorpusSettings) -> list[PretextBatch]:
        """Return `build_corpus(settings)`, which is computed once, on all cores."""
        location = self.directory / f"corpus-{joblib.hash(compute_source_hashes(PRETRAINING))}"
        return joblib.Memory(location, verbose=0).cache(_build_corpus_in_parallel)(settings)

    def get_cache_key(self) -> None:
        """The location does not affect a job's result, so it stays out of the fingerprint."""


def describe_corpus(
    corpus: CorpusSettings, cache: ArtifactCache, device: torch.device
) -> list[Row]:
    """Build the corpus, and return a row for each of its graphs."""
    return [
        {
            "nodes": part.graph.num_nodes,
            "edges": part.graph.num_edges,
            "max_degree": part.graph.degree_bound,
            "clusters": part.num_clusters,
        }
        for part in cache.load_corpus(corpus)
    ]


def pretrain_and_save(
    corpus: CorpusSettings,
    tasks: Tasks,
    settings: PretrainSettings,
    cache: ArtifactCache,
    device: torch.device,
) -> Row:
    """Pre-train an encoder, save it under its hash, and score it on unseen graphs."""
    model, history = pretrain(cache.load_corpus(corpus), tasks, settings, device)
    interval = ((history["step"] - 1) * NUM_HISTORY_POINTS // settings.steps).rename("interval")
    history = history.groupby([interval, "task"], sort=False).agg(
        {"step": "max", "loss": "mean", "accuracy": "mean"}
    )
    return {
        "weights": EncoderSource.store(cast(Encoder, model.encoder), cache.directory).weights,
        "scores": evaluate(model, cache.load_corpus(_get_unseen(corpus))).to_dict("records"),
        "history": history.reset_index("task").to_dict("records"),
    }


def train_encoders(
    recipes: Mapping[str, Recipe], directory: Path, device: torch.device, task_types: Tasks = TASKS
) -> tuple[dict[str, EncoderSource], pd.DataFrame]:
    """Pre-train an encoder by each recipe, in parallel. Return the encoders and their records."""
    cache = ArtifactCache(directory)
    for corpus in dict.fromkeys(recipe.corpus for recipe in recipes.values()):
        cache.load_corpus(corpus)  # here, where it can use every core
        cache.load_corpus(_get_unseen(corpus))
    jobs = [
        Job(
            pretrain_and_save,
            {
                "corpus": recipe.corpus,
                "tasks": {task: task_types[task] for task in recipe.tasks},
                "settings": recipe.training,
                "cache": cache,
            },
            {"pretrain": name, "steps": recipe.training.steps},
        )
        for name, recipe in recipes.items()
    ]
    records = run_jobs(jobs, directory, device, "pre-training")
    sources = {
        name: EncoderSource(recipe.training.encoder, weights, directory)
        for (name, recipe), weights in zip(recipes.items(), records["weights"], strict=True)
    }
    return sources, records


def explode_records(records: pd.DataFrame, part: str) -> pd.DataFrame:
    """Expand the "scores" or the "history" of `train_encoders`' records into rows."""
    shared = ["pretrain"] if part == "history" else records.columns.drop(["scores", "history"])
    rows = records[part].explode()
    return records[shared].join(pd.DataFrame(rows.tolist(), rows.index))


def _get_unseen(corpus: CorpusSettings) -> CorpusSettings:
    return replace(corpus, num_graphs=NUM_UNSEEN_GRAPHS, seed=corpus.seed + 1)


def _build_corpus_in_parallel(settings: CorpusSettings) -> list[PretextBatch]:
    parallel = joblib.Parallel(min(joblib.cpu_count(), MAX_WORKERS))
    graphs = (generate_corpus_graph(settings, index) for index in range(settings.num_graphs))
    return parallel(map(joblib.delayed(compute_pretext_targets), graphs))
