"""The committed records, settings, weights and headline belong together, and can be repeated.

If a test here fails after a deliberate change, run `make search` and `make results` again.
"""

from itertools import product

import pandas as pd
import pytest
import torch

from gcnpt_lib import Encoder, data
from gcnpt_lib.adapt import adapt
from gcnpt_lib.encoder import PRETRAINED
from gcnpt_lib.experiment import (
    ROOT,
    DataSource,
    EncoderSource,
    Experiment,
    compute_probe_accuracy,
    grids,
    jobs,
    recipe_grids,
    tables,
)
from gcnpt_lib.experiment.profiles import COLUMNS, DATASETS, STRONG_COLUMNS, Recipe
from gcnpt_lib.experiment.publish import HEADLINE
from gcnpt_lib.experiment.search import MIN_PROBE_GAIN
from gcnpt_lib.utils import compute_weights_hash

RUN = [*tables.CELL, "seed"]
ROWS = list(product(DATASETS, ["fe", "ft"]))
ROUNDING = 1e-3  # search.csv has four decimals, so near ties may have fallen either way
TABLES = {"runs": COLUMNS, "strong-controls": STRONG_COLUMNS}


@pytest.fixture(scope="module")
def published():
    return Experiment("published", "cpu")


@pytest.fixture(scope="module")
def cora(real_data):
    return data.load("cora")


def get_cells(published, table):
    return published.profile.settings if table == "runs" else published.profile.strong_settings


@pytest.mark.parametrize("table", TABLES)
def test_table_every_cell_has_ten_seeds_on_real_data(published, table):
    runs = published.read(table)
    expected = product(DATASETS, ["fe", "ft"], TABLES[table], range(10))
    assert sorted(runs[RUN].itertuples(index=False, name=None)) == sorted(expected)
    assert runs["data"].tolist() == runs["dataset"].tolist()
    assert runs[["val", "test", "seconds"]].gt(0).all(axis=None) and runs["device"].notna().all()
    metrics = {"ppi": ["test_at_half", "threshold"], "movielens": ["test_like", "test_rmse"]}
    for dataset, columns in metrics.items():
        assert runs.loc[runs["dataset"] == dataset, columns].notna().all(axis=None)


@pytest.mark.parametrize("name", PRETRAINED)
def test_shipped_encoder_matches_its_recipe_and_record(published, name):
    recipe, encoder = published.profile.recipes[name], published.encoder(name)
    scores = published.pretrain(name).scores
    assert set(scores["weights"]) == {compute_weights_hash(encoder)}
    assert encoder.settings == recipe.training.encoder
    assert tuple(scores["task"]) == recipe.tasks and (scores["accuracy"] > scores["trivial"]).all()


def test_library_defaults_are_the_shipped_recipe(published):
    assert published.profile.recipe == Recipe()


@pytest.mark.parametrize("column", PRETRAINED)
def test_recipe_is_within_noise_of_best_candidate(published, column):
    trials = published.read("search").query("stage == 'recipe' and pretrain == @column")
    means = trials.groupby("recipe")["val"].mean()
    candidates = recipe_grids.list_column_candidates(Recipe(), column)
    [name] = [name for name, r in candidates.items() if r == published.profile.recipes[column]]
    assert means[name] >= means[[*candidates]].max() - MIN_PROBE_GAIN


@pytest.mark.parametrize("row", ROWS, ids=" ".join)
@pytest.mark.parametrize("table", TABLES)
def test_cell_settings_win_on_validation_in_shared_grid(published, row, table):
    search = published.read("search")
    stage = "adaptation" if table == "runs" else "strong controls"
    grid = (grids.GRIDS if table == "runs" else grids.STRONG_GRIDS)[row]
    trials = search[search["stage"] == stage].groupby(tables.CELL)
    seeds = trials.get_group((*row, "all"))["seed"].unique()
    assert not set(seeds) & set(published.runs()["seed"])
    assert not [column for column in search if "test" in column]
    for column in TABLES[table]:
        cell = trials.get_group((*row, column))
        tried = cell[["setting", "seed"]].itertuples(index=False, name=None)
        assert sorted(tried) == sorted(product(range(len(grid)), seeds))
        val = cell.groupby("setting")["val"].mean()
        winners = [grid[int(index)] for index in val.index[val > val.max() - ROUNDING]]
        assert get_cells(published, table)[*row, column] in winners


def test_cora_cell_rerun_through_jobs_matches_published_rows(published, real_data, tmp_path):
    """Fine-tuning the all-tasks encoder, on the runner's own path and the published seeds."""
    expected = published.runs("ft", ["cora"]).query("pretrain == 'all'")
    encoders = {"all": EncoderSource.store(published.encoder("all"), tmp_path)}
    grid, cpu = [published.profile.settings["cora", "ft", "all"]], torch.device("cpu")
    actual = pd.DataFrame(
        row
        for seed in expected["seed"]
        for row in jobs.adapt_and_score(DataSource("cora"), encoders, [seed], grid, cpu)
    )
    for split in ("val", "test"):  # another processor rounds differently, so means are compared
        assert abs(actual[split].mean() - expected[split].mean()) < expected[split].std()


@pytest.mark.parametrize("adaptation", ["fe", "ft"])
def test_cora_cell_recomputed_matches_record_and_beats_control(published, cora, adaptation):
    """Another processor rounds differently, and a GPU draws other masks, so means are compared.

    The floor is the control's mean plus half the recorded gain, which random weights fail.
    """
    means = published.runs(adaptation, ["cora"]).groupby("pretrain")["test"].mean()
    settings = published.profile.settings["cora", adaptation, "all"]

    def score(encoder, seeds):
        runs = (adapt(encoder, cora, settings, seed, "cpu") for seed in seeds)
        return sum(run.score(cora.test)["test"] for run in runs) / len(seeds)

    actual, floor = score(published.encoder("all"), range(3)), means[["none", "all"]].mean()
    assert actual == pytest.approx(means["all"], abs=2.5)
    assert actual > floor > score(Encoder(), [0])


@pytest.mark.parametrize("name", PRETRAINED)
def test_shipped_encoder_probe_on_cora_beats_random_encoders(published, cora, name):
    labels = data.node_labels("cora")

    def probe(encoder):
        return compute_probe_accuracy(encoder(cora.val.graph)[-1], labels)

    assert probe(published.encoder(name)) > max(probe(Encoder()) for _ in range(3)) + 2


def test_readme_shows_published_headline():
    shown = HEADLINE.search((ROOT / "README.md").read_text(encoding="utf-8"))
    assert shown[0] == f"{shown[1]}\n{tables.format_headline().strip()}\n{shown[2]}"
