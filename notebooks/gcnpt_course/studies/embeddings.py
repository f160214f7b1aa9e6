"""The vectors of `embed` under a linear probe, beside a random encoder's and DeepWalk's."""

from collections.abc import Iterator
from itertools import chain, product

import torch

from gcnpt_course.studies.baselines import fit_logistic_regressions, score_best
from gcnpt_lib.baselines import WalkSettings, node2vec
from gcnpt_lib.embedding import compute_embeddings
from gcnpt_lib.experiment.experiment import Experiment
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.pretraining import EncoderSource
from gcnpt_lib.experiment.records import Job, Row

LABELS_FOLLOW = {
    **dict.fromkeys(["cora", "citeseer", "pubmed"], "communities"),
    **dict.fromkeys(["usa", "europe", "brazil"], "roles"),
}
NUM_SEEDS = {"communities": 5, "roles": 10}
PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)  # inverse strengths, as scikit-learn's C


def probe_embeddings(
    data: DataSource, encoder: EncoderSource | None, seed: int, device: torch.device
) -> Row:
    """Score logistic regression on `encoder`'s default vectors, or with None on DeepWalk's.

    Validation data choose the penalty, and whether to standardize, which suits a random encoder.
    """
    dataset = data.load()
    graph, splits = dataset.val.graph, [*dataset.train, dataset.val, dataset.test]
    if encoder:
        vectors = compute_embeddings(encoder.load(seed), graph)
    else:
        vectors = node2vec(graph, WalkSettings(), seed, "cpu")
    candidates = (
        fit_logistic_regressions(dataset, [x[split.index].numpy() for split in splits], PENALTIES)
        for x in (vectors, (vectors - vectors.mean(0)) / (vectors.std(0) + 1e-8))
    )
    return score_best(dataset, chain(*candidates))


def create_embedding_jobs(experiment: Experiment) -> Iterator[Job]:
    """A seed draws the labelled nodes (20 of each class, or an airport split) and the control."""
    encoders = experiment.encoders()
    methods = {"all": encoders["all"], "none": encoders["none"], "deepwalk": None}
    for (name, kind), (method, encoder) in product(LABELS_FOLLOW.items(), methods.items()):
        for seed in range(NUM_SEEDS[kind]):
            source = DataSource(name, seed, labels_per_class=20 if kind == "communities" else None)
            labels = {"dataset": name, "labels_follow": kind, "method": method, "seed": seed}
            yield Job(probe_embeddings, {"data": source, "encoder": encoder, "seed": seed}, labels)
