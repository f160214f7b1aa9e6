"""The jobs of the second experiment, and the published scores that it is compared with."""

from collections.abc import Iterator
from itertools import product

from gcnpt_course.studies.features import PUBLISHED_GCN_ACCURACY, FeatureSource
from gcnpt_course.studies.self_supervised.runs import METHODS, train_and_score
from gcnpt_course.studies.self_supervised.settings import (
    get_candidates,
    get_demo_candidates,
)
from gcnpt_lib.experiment.experiment import Experiment
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.records import Job

DATASETS = ("cora", "citeseer", "pubmed")
NUM_SEEDS = 5

# Test accuracy in percent, on the public split.
PUBLISHED_ACCURACY = {
    "sgc": {"cora": 81.0, "citeseer": 71.9, "pubmed": 78.9},  # Wu et al. 2019
    "gcn": PUBLISHED_GCN_ACCURACY,
    "dgi": {"cora": 82.3, "citeseer": 71.8, "pubmed": 76.8},  # Veličković et al. 2019
    # The last two are from Table 1 of Hou et al. 2022. GRACE's own paper uses random splits.
    "grace": {"cora": 81.9, "citeseer": 71.2, "pubmed": 80.6},
    "graphmae": {"cora": 84.2, "citeseer": 73.4, "pubmed": 81.1},
}


def create_jobs(experiment: Experiment) -> Iterator[Job]:
    """Yield a job for each seed, graph and method. The demo profile uses one generated graph."""
    is_demo = bool(experiment.profile.dataset_substitutes)
    seeds = range(min(experiment.profile.seeds, NUM_SEEDS))
    for seed, dataset, method in product(seeds, ["demo-nodes"] if is_demo else DATASETS, METHODS):
        arguments = {
            "method": method,
            "data": DataSource(dataset),
            "features": FeatureSource(dataset),
            "candidates": get_demo_candidates(method)
            if is_demo
            else get_candidates(method, dataset),
            "seed": seed,
        }
        yield Job(train_and_score, arguments, {"dataset": dataset, "method": method, "seed": seed})
