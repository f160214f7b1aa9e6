"""The stages of the experiment on a tiny profile: what they record, resume and rerun."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import product

import pandas as pd
import pytest
import torch

from gcnpt_lib import Encoder, data
from gcnpt_lib.adapt import adapt
from gcnpt_lib.encoder import PRETRAINED
from gcnpt_lib.experiment import PROFILES, Experiment, jobs, pretraining, profiles, records
from gcnpt_lib.experiment import experiment as experiment_module
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.pretraining import EncoderSource
from gcnpt_lib.experiment.profiles import COLUMNS
from gcnpt_lib.pretext import TASKS
from gcnpt_lib.utils.checkpoint import compute_weights_hash

pytestmark = pytest.mark.usefixtures("in_process")
RUN = ["dataset", "adapt", "pretrain", "seed"]

# The experiment on real worker processes. The runs on links announce themselves and never end.
STALLING = """
import pickle, sys, threading
from gcnpt_lib.experiment import PROFILES, Experiment, experiment, records

def stall(**arguments):
    print("in flight", flush=True)
    threading.Event().wait(600)

def create_jobs(function, source, *rest, original=experiment.create_adaptation_jobs):
    return original(stall if source.name == "demo-links" else function, source, *rest)

experiment.create_adaptation_jobs = create_jobs
profile = pickle.load(sys.stdin.buffer)
PROFILES["demo"], records.MAX_WORKERS = lambda: profile, 2
Experiment("demo", "cpu").runs()
"""


def create_experiment(profile, device="cpu"):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PROFILES, "demo", lambda: profile)
        return Experiment("demo", device)


@pytest.fixture(scope="module")
def finished(tiny_profile, tmp_path_factory):
    """The experiment, run to its end without a stop."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (records, pretraining):
            patch.setattr(module, "MAX_WORKERS", 1)
        patch.setenv("GCNPT_BUILD", str(tmp_path_factory.mktemp("finished")))
        experiment = create_experiment(tiny_profile)
        experiment.runs()
    return experiment


@pytest.fixture
def rerun(finished, tmp_path, monkeypatch):
    """A function that resumes a moved copy of that work, and returns the jobs that ran."""
    shutil.copytree(finished.directory, tmp_path / "demo")
    executed, compute = [], records._run_job
    monkeypatch.setattr(
        records, "_run_job", lambda job, *a: executed.append(job) or compute(job, *a)
    )

    def resume(profile):
        create_experiment(profile).runs()
        labels = ([job.columns[key] for key in RUN if key in job.columns] for job in executed)
        return {tuple(v[0] if isinstance(v, list) else v for v in label) for label in labels}

    return resume


def list_runs(datasets=("cora", "movielens"), adapts=("fe", "ft"), columns=COLUMNS, seeds=(0, 1)):
    return set(product(datasets, adapts, columns, seeds))


def test_runs_has_one_row_per_run(finished):
    runs = finished.read("runs")
    assert len(runs) == runs["fingerprint"].nunique() == 40
    assert set(runs[RUN].itertuples(index=False)) == list_runs()
    assert runs[["val", "test", "seconds"]].gt(0).all(axis=None) and set(runs["device"]) == {"cpu"}
    assert [*runs] == [*Experiment().read("runs").drop(columns="commit", errors="ignore"), "commit"]


def test_runs_row_matches_direct_call(finished):
    encoder, links = finished.encoder("cluster"), data.load("demo-links")
    settings = finished.profile.settings["movielens", "ft", "cluster"]
    expected = adapt(encoder, links, settings, seed=1, device="cpu").score(links.test)
    expected = {key: expected[key] for key in ("val", "test", "test_like", "test_rmse")}
    row = finished.read("runs").set_index(RUN).loc["movielens", "ft", "cluster", 1]
    assert row[[*expected]].to_dict() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", PRETRAINED)
def test_pretrain_uses_own_tasks_and_saves_by_name(finished, name):
    scores, history = finished.pretrain(name)
    assert list(scores["task"]) == (list(TASKS) if name == "all" else [name])
    assert history[["step", "task"]].values.tolist() == [
        *map(list, product([1, 2], scores["task"]))
    ]
    saved = Encoder.pretrained(finished.directory / "weights" / f"{name}.safetensors")
    assert (
        set(scores["weights"])
        == {compute_weights_hash(saved)}
        == {compute_weights_hash(finished.encoder(name))}
    )


def test_pretrain_scores_unseen_graphs(tiny_profile, monkeypatch):
    graphs = {}

    def spy_on(name, position):
        original = getattr(pretraining, name)

        def spy(*arguments):
            graphs[name] = {str(part.graph.edges.tolist()) for part in arguments[position]}
            return original(*arguments)

        monkeypatch.setattr(pretraining, name, spy)

    spy_on("pretrain", 0)
    spy_on("evaluate", 1)
    experiment = create_experiment(tiny_profile)
    experiment.pretrain("all")
    assert len(graphs["pretrain"]) == len(experiment.corpus()) == 4
    assert graphs["evaluate"] and not graphs["pretrain"] & graphs["evaluate"]


def test_encoders_control_differs_by_seed(finished):
    control = finished.encoders()["none"]
    first, again, other = (compute_weights_hash(control.load(seed)) for seed in (0, 0, 1))
    assert first == again != other
    assert control.load(0).settings == finished.encoder("all").settings


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no process groups to signal")
def test_runs_killed_process_loses_only_running_jobs(finished, tmp_path):
    command = [sys.executable, "-c", STALLING]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, start_new_session=True) as job:
        try:
            pickle.dump(finished.profile, job.stdin)
            job.stdin.close()
            assert b"in flight" in job.stdout.readline()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGTERM)  # Python dies of it at once, with no tidying up
        job.stdout.read()  # ends when the last worker has gone

    experiment = create_experiment(finished.profile)
    kept = {path: path.read_bytes() for path in experiment.records.glob("[!.]*.json")}
    assert 4 + 19 <= len(kept) <= 4 + 20  # the other worker may have been on the last run on nodes
    assert not (experiment.results / "runs.csv").exists()

    runs = experiment.runs()
    assert {path: path.read_bytes() for path in kept} == kept  # a rerun would take other seconds
    expected = finished.read("runs")
    pd.testing.assert_frame_equal(
        runs.drop(columns="seconds"), expected.drop(columns="seconds"), atol=1e-3
    )


def test_runs_unchanged_settings_rerun_nothing(rerun, tiny_profile):
    assert rerun(tiny_profile) == set()


def test_runs_changed_cell_reruns_only_that_cell(rerun, tiny_profile):
    cell = ("cora", "ft", "denoise")
    changed = {cell: replace(tiny_profile.settings[cell], encoder_rate=0.5)}
    executed = rerun(replace(tiny_profile, settings=tiny_profile.settings | changed))
    assert executed == {(*cell, 0), (*cell, 1)}


def test_runs_added_seed_runs_only_that_seed(rerun, tiny_profile):
    assert rerun(replace(tiny_profile, seeds=3)) == list_runs(seeds=[2])


def test_runs_changed_weights_rerun_only_their_columns(rerun, tiny_profile):
    recipes = {name: r.with_training(seed=1) for name, r in tiny_profile.recipes.items()}
    executed = rerun(replace(tiny_profile, recipes=recipes, seeds=1))
    assert executed == {(name,) for name in PRETRAINED} | list_runs(columns=PRETRAINED, seeds=[0])


def test_runs_changed_data_reruns_only_its_rows(rerun, tiny_profile, change_test_labels):
    change_test_labels("demo-links")
    assert rerun(replace(tiny_profile, seeds=1)) == list_runs(["movielens"], seeds=[0])


def test_runs_subset_does_not_replace_table(finished):
    part = finished.runs("fe", ["movielens"])
    assert set(part[RUN].itertuples(index=False)) == list_runs(["movielens"], ["fe"])
    assert len(finished.read("runs")) == 40


def test_column_matches_all_tasks_column(finished):
    column = finished.column("mine", finished.encoder("all"))
    table = finished.read("runs").replace({"pretrain": {"all": "mine"}})
    table = table[table["pretrain"].isin(["none", "mine"])]
    assert (
        column[[*RUN, "fingerprint"]].values.tolist()
        == table[[*RUN, "fingerprint"]].values.tolist()
    )
    with pytest.raises(ValueError, match="already has a column"):
        finished.column("cluster", finished.encoder("all"))


def test_adapt_and_score_grid_scores_best_validation_setting(tiny_profile):
    frozen = replace(tiny_profile.settings["cora", "fe", "none"], learning_rate=0)
    grid = [frozen, replace(frozen, learning_rate=0.05, steps=20), frozen]
    encoders = {"none": EncoderSource(tiny_profile.recipe.training.encoder)}
    [actual], [expected] = (
        jobs.adapt_and_score(DataSource("demo-nodes"), encoders, [0], choices, torch.device("cpu"))
        for choices in (grid, grid[1:2])
    )
    assert (actual["setting"], actual["val"], actual["test"]) == (
        1,
        expected["val"],
        expected["test"],
    )


def test_published_profile_only_reads(tmp_path, monkeypatch):
    for writer in ("run_jobs", "write_table"):
        monkeypatch.setattr(experiment_module, writer, lambda *_: pytest.fail("it computed"))
    published = Experiment()
    part = published.runs("ft", ["ppi"])
    assert set(part["dataset"] + " " + part["adapt"]) == {"ppi ft"}
    assert list(published.pretrain("cluster").scores["task"]) == ["cluster"]
    assert len(published.corpus()) > 0
    assert compute_weights_hash(published.encoder("all")) == compute_weights_hash(
        Encoder.pretrained("all")
    )
    for compute in (published.encoders, lambda: published.column("mine", Encoder())):
        with pytest.raises(ValueError, match="computes nothing"):
            compute()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Experiment("papr"), "profile must be one of published, demo, paper"),
        (lambda: Experiment("demo", "gpu"), "unknown device 'gpu'"),
        (lambda: Experiment("demo").pretrain("none"), "pre-training must be one of"),
        (lambda: Experiment("demo").runs("FE"), "adapt must be one of fe, ft"),
        (lambda: Experiment().runs("cora"), "adapt must be one of fe, ft"),
        (lambda: Experiment().runs("fe", []), "data set must be one of"),
        (lambda: Experiment("demo").runs("fe", ["citeseer"]), "data set must be one of"),
    ],
)
def test_experiment_unknown_name_raises_before_work(tmp_path, call, message):
    with pytest.raises(ValueError, match=message):
        call()
    assert not list(tmp_path.iterdir())


@pytest.mark.cuda
def test_runs_on_cuda_give_same_rows(finished):
    runs = create_experiment(finished.profile, "cuda").runs()
    assert set(runs["device"]) == {"cuda"} and runs["test"].notna().all()
    assert runs[RUN].equals(finished.read("runs")[RUN])


def test_strong_controls_have_table_columns_and_own_settings(finished):
    strong, runs = finished.strong_controls(), finished.read("runs")
    assert [*strong] == [*runs]
    assert set(strong[RUN].itertuples(index=False)) == list_runs(columns=("none", "all"))
    assert not {*strong["fingerprint"]} & {*runs["fingerprint"]}


def test_stacked_job_gives_each_run_its_own_row(finished):
    """A GPU gets one stacked job for a cell. Its rows are those of the CPU's separate jobs."""
    settings = replace(finished.profile.settings["cora", "ft", "all"], dropout=0)
    arguments = (
        jobs.adapt_and_score,
        DataSource("demo-nodes"),
        finished.encoders(),
        [0, 1],
        [settings],
    )
    cpu = torch.device("cpu")
    [stacked] = jobs.create_adaptation_jobs(*arguments, torch.device("cuda"), {})
    separate = jobs.create_adaptation_jobs(*arguments, cpu, {})
    actual, expected = (
        records.run_jobs(work, finished.records, cpu, "test")[["pretrain", "seed", "val", "test"]]
        for work in ([stacked], separate)
    )
    assert len(actual) == 10
    pd.testing.assert_frame_equal(actual, expected, atol=1)


def test_experiment_outside_a_clone_says_what_it_needs(tmp_path, monkeypatch):
    with pytest.raises(FileNotFoundError, match="clone the repository"):
        profiles.load_settings(tmp_path / "settings.json")
    monkeypatch.setattr(experiment_module, "ROOT", tmp_path)
    monkeypatch.delenv("GCNPT_BUILD")
    with pytest.raises(FileNotFoundError, match="needs a clone"):
        Experiment("demo")
