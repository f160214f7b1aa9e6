"""The synthetic tasks, and the command that trains a stacking model on them."""

import json

import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from safetensors import safe_open
from torch.testing import assert_close
from typer.testing import CliRunner

from gcnpt_course.studies.completion import (
    KINDS,
    build_episode,
    compute_episode_metrics,
    sample_task,
)
from gcnpt_course.studies.completion.__main__ import app
from gcnpt_course.studies.completion.training import TrainingSettings
from gcnpt_lib.completion import StackingModel
from gcnpt_lib.experiment import Experiment
from gcnpt_lib.utils.checkpoint import WEIGHTS_DIRECTORY, compute_weights_hash


@pytest.mark.parametrize("kind", KINDS)
def test_sample_task_same_seed_same_graph_and_disjoint_query_nodes(kind):
    for seed in range(8):
        task, again = sample_task(seed, kind, 100), sample_task(seed, kind, 100)
        assert torch.equal(task.graph.edges, again.graph.edges)
        assert not torch.isin(task.query_index, task.support_index).any()
        counts = task.classes[task.support_index].bincount()
        assert len(counts) >= 2 and counts.min() >= 1
        assert task.classes[task.query_index].max() < len(counts)


def test_sample_task_unknown_kind_raises_value_error():
    with pytest.raises(ValueError, match=r"one of homophily, .* got 'clans'"):
        sample_task(0, "clans")


def test_compute_episode_metrics_mixed_class_counts_equals_mean_cross_entropy():
    model = StackingModel.pretrained()
    episodes = [build_episode(sample_task(seed, num_nodes=150)) for seed in range(5)]
    assert len({len(episode.context) for episode in episodes}) > 1
    losses = [F.cross_entropy(model(e.inputs.float(), e.context).T, e.targets) for e in episodes]
    assert_close(compute_episode_metrics(model, episodes)[0], torch.stack(losses).mean())


def test_main_new_output_trains_and_existing_output_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(torch, "set_num_threads", lambda num_threads: None)
    output = tmp_path / "model.safetensors"
    assert CliRunner().invoke(app, [str(output), "--tasks", "25"]).exit_code == 0
    history = pd.read_csv(output.with_suffix(".csv"), dtype={"weights": str})
    assert history["train_loss"].iloc[-1] < 0.9 * history["train_loss"].iloc[0]
    assert CliRunner().invoke(app, [str(output), "--tasks", "50"]).exit_code == 2
    assert compute_weights_hash(StackingModel.pretrained(output)) == history["weights"][0]


def test_shipped_checkpoint_hash_equals_recorded_run_of_default_settings():
    last, settings = Experiment().read("completion-pretraining").iloc[-1], TrainingSettings()
    # The stored hash covers the tensor names of the release that wrote the file.
    with safe_open(WEIGHTS_DIRECTORY / "completion.safetensors", "pt") as file:
        assert last["weights"] == json.loads(file.metadata()["gcnpt"])["weights_hash"]
    assert (last["tasks"], last["epoch"]) == (settings.num_tasks, settings.epochs)
