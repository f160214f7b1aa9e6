"""The whole search, on tiny grids and generated data."""

from itertools import product

import pytest
import torch

from gcnpt_lib.adapt import Adapted, scoring
from gcnpt_lib.adapt.settings import ADAPTATIONS
from gcnpt_lib.experiment import compute_probe_accuracy, grids, recipe_grids, search
from gcnpt_lib.experiment.profiles import COLUMNS, DATASETS, load_settings, save_settings
from gcnpt_lib.experiment.records import read_table

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def run_search(tiny_profile, tmp_path, monkeypatch):
    """A function that searches from nothing, and returns the choices and the measurements."""
    base = {adapt: tiny_profile.settings["cora", adapt, "none"] for adapt in ADAPTATIONS}
    tiny = {
        ("demo-nodes", "fe"): grids.build_grid(base["fe"], {"learning_rate": 0.1}),
        ("demo-links", "ft"): grids.build_grid(base["ft"], {"learning_rate": 0.1}),
    }
    monkeypatch.setattr(grids, "GRIDS", tiny)
    monkeypatch.setattr(grids, "STRONG_GRIDS", dict([next(iter(tiny.items()))]))
    monkeypatch.setattr(grids, "NUM_SEEDS", {"demo-nodes": 2})
    monkeypatch.setattr(recipe_grids, "TRIAL_STEPS", 1)
    monkeypatch.setattr(recipe_grids, "TRIAL_GRAPHS", 1)
    monkeypatch.setattr(search, "PROBED_DATASETS", ("demo-nodes",))
    for owner, name in [(Adapted, "score"), (scoring, "compute_test_scores")]:
        monkeypatch.setattr(owner, name, lambda *_: pytest.fail("the search scored a test set"))

    def run(name):
        monkeypatch.setenv("GCNPT_BUILD", str(tmp_path / name))
        path = tmp_path / name / "settings.json"
        search.run_search(tiny_profile.recipe, torch.device("cpu"), path)
        return load_settings(path), read_table(path.with_name("search.csv"))

    return run


def test_run_search_ignores_test_labels(run_search, change_test_labels):
    profile, measurements = run_search("first")
    change_test_labels("demo-nodes")
    change_test_labels("demo-links")
    other_profile, other = run_search("second")
    assert not set(measurements["fingerprint"]) & set(other["fingerprint"])  # the data differ
    assert profile == other_profile and measurements["val"].equals(other["val"])
    assert not [column for column in measurements if "test" in column]


def test_run_search_gives_each_column_same_trials_and_own_winner(run_search, monkeypatch):
    def adapt_and_validate(data, encoders, seeds, grid, device):
        """The control prefers the high rate on average, though not with its best seed."""
        [name], [seed], [settings] = encoders, seeds, grid
        is_preferred = (settings.learning_rate == 0.1) == (name == "none")
        noise = 0 if is_preferred or data.name == "demo-links" else 15 * (-1) ** seed
        return [{"pretrain": name, "seed": seed, "val": 50 + 10 * is_preferred + noise}]

    monkeypatch.setattr(search, "adapt_and_validate", adapt_and_validate)
    profile, measurements = run_search("scripted")
    trials = measurements[measurements["stage"] == "adaptation"]
    for ((dataset, adapt), grid), column in product(grids.GRIDS.items(), COLUMNS):
        cell = trials[(trials["dataset"] == dataset) & (trials["pretrain"] == column)]
        seeds = [100, 101] if dataset == "demo-nodes" else [100]  # none is a seed of the table
        assert list(zip(cell["setting"], cell["seed"], strict=True)) == [*product([0, 1], seeds)]
        assert profile.settings[dataset, adapt, column] == grid[column == "none"]


def test_save_settings_round_trips(tiny_profile, tmp_path):
    recipes = dict(tiny_profile.recipes)
    recipes["cluster"] = recipes["cluster"].with_training(loss_weights=(("cluster", 3.0),))
    tiny = type(tiny_profile)(recipes, tiny_profile.settings, tiny_profile.strong_settings)
    save_settings(tiny, tmp_path / "settings.json")
    assert load_settings(tmp_path / "settings.json") == tiny


@pytest.mark.parametrize("row", list(product(DATASETS, ADAPTATIONS)), ids=" ".join)
def test_grids_table_1_has_only_the_papers_method(row):
    for grid in (grids.GRIDS[row], grids.STRONG_GRIDS[row]):
        assert {type(settings) for settings in grid} == {ADAPTATIONS[row[1]]}
        assert len(set(grid)) == len(grid) > 1
    assert {(settings.normalise, settings.hops) for settings in grids.GRIDS[row]} == {("none", 0)}


def test_compute_probe_accuracy_separates_signal_from_noise():
    labels, noise = torch.arange(600) % 3, torch.randn(600, 16)
    assert compute_probe_accuracy(noise, labels) == pytest.approx(100 / 3, abs=3)
    signal = noise + 9 * torch.eye(16)[labels]
    signal[:100] = noise[:100]  # these nodes are left out, so they must not count
    assert compute_probe_accuracy(signal, labels.index_fill(0, torch.arange(100), -1)) == 100
