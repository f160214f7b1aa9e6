"""The two studies of chapter 18: joining inputs, and aligning the embeddings of two graphs.

Their classifiers are logistic regressions, on the CPU. Only DeepWalk uses the job's device.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_course.studies.alignment import (
    compute_structural_embeddings,
    diffuse_and_normalize,
    find_anchors,
    solve_procrustes,
)
from gcnpt_course.studies.baselines.selection import (
    fit_logistic_regressions,
    project_on_training_span,
    score_best,
    select_rows,
    split_rows,
)
from gcnpt_lib import data
from gcnpt_lib.baselines import node2vec
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.experiment.experiment import Experiment
from gcnpt_lib.experiment.jobs import DataSource
from gcnpt_lib.experiment.pretraining import EncoderSource
from gcnpt_lib.experiment.records import Job, Row
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils.runtime import use_seed

__all__ = [
    "PUBLISHED_GCN_ACCURACY",
    "FeatureSource",
    "Grid",
    "create_alignment_jobs",
    "create_feature_jobs",
    "sample_noisy_copies",
]

# Kipf and Welling 2017, Table 2.
PUBLISHED_GCN_ACCURACY = {"cora": 81.5, "citeseer": 70.3, "pubmed": 79.0}
ADDED_INPUTS = (  # each variant's inputs besides the words
    (),
    ("pretrained",),
    ("random",),
    ("deepwalk",),
    ("deepwalk", "pretrained"),
    ("deepwalk", "random"),
)
LABELS_PER_CLASS = 20  # as in the public split
EDGE_DROP_RATE = 0.1
NUM_KNOWN_ANCHORS = 500
MAX_SEEDS = 5  # each seed trains DeepWalk and fits hundreds of classifiers


@dataclass(frozen=True)
class Grid:
    """The hyperparameters. Each variant tries every combination of those that apply to it."""

    idf_powers: tuple[int, ...] = (0, 1)  # 1 weights each word by its inverse document frequency
    restarts: tuple[float, ...] = (0.05, 0.15)
    weights: tuple[float, ...] = (0.2, 0.4, 0.8)  # of each added input; the first has weight 1
    inverse_penalties: tuple[float, ...] = (0.5, 2.0, 8.0)


@dataclass(frozen=True)
class FeatureSource:
    """The node features of the data set `name`. Those of demo-nodes are generated."""

    name: str

    def load(self) -> Tensor:
        """Return the [num_nodes, num_features] features."""
        return data.node_features(self.name)

    def get_cache_key(self) -> str:
        """Return a hash of the features, for `Job.fingerprint`."""
        return hashlib.sha256(self.load().numpy().tobytes()).hexdigest()


def create_feature_jobs(experiment: Experiment) -> Iterator[Job]:
    """Yield a job for each data set of `experiment`. Its seeds share the diffused words."""
    encoder, num_seeds = experiment.encoders()["all"], min(experiment.profile.seeds, MAX_SEEDS)
    for name in _get_dataset_names(experiment):
        arguments = {"source": DataSource(name), "words": FeatureSource(name), "grid": Grid()}
        arguments |= {"encoder": encoder, "num_seeds": num_seeds}
        yield Job(score_joined_inputs, arguments, {"dataset": name})


def create_alignment_jobs(experiment: Experiment) -> Iterator[Job]:
    """Yield a job for each data set and seed of `experiment`."""
    seeds = range(min(experiment.profile.seeds, MAX_SEEDS))
    encoder = experiment.encoders()["all"]
    for name, seed in product(_get_dataset_names(experiment), seeds):
        arguments = {"source": DataSource(name), "encoder": encoder, "grid": Grid(), "seed": seed}
        arguments |= {"drop_rate": EDGE_DROP_RATE, "num_known_anchors": NUM_KNOWN_ANCHORS}
        yield Job(score_alignments, arguments, {"dataset": name, "seed": seed})


def score_joined_inputs(
    source: DataSource,
    words: FeatureSource,
    encoder: EncoderSource,
    grid: Grid,
    num_seeds: int,
    device: torch.device,
) -> list[Row]:
    """Score the words with each of `ADDED_INPUTS`, on the public split and on redrawn ones.

    Args:
        source: The data set, with its public split.
        words: Its features.
        encoder: The pre-trained encoder. The random one has the same settings.
        grid: The hyperparameters, which each run chooses on validation.
        num_seeds: A seed draws the random encoder, DeepWalk and the redrawn training nodes.
        device: The device on which DeepWalk trains.

    Returns:
        A row for each seed, split and variant: `split`, `inputs`, `seed`, `val` and `test`.
    """
    public, x = source.load(), words.load()
    graph = public.val.graph
    idf = (len(x) / (1 + x.count_nonzero(0))).log()
    diffused_words = [
        (restart, diffuse_and_normalize(graph, x * idf**power, restart))
        for power, restart in product(grid.idf_powers, grid.restarts)
    ]

    def diffuse_embeddings(z: Tensor) -> dict[float, Tensor]:
        return {restart: diffuse_and_normalize(graph, z, restart) for restart in grid.restarts}

    def diffuse_encoder(encoder: EncoderSource, seed: int) -> dict[float, Tensor]:
        return diffuse_embeddings(compute_structural_embeddings(encoder.load(seed), graph)[0])

    embeddings = {"pretrained": diffuse_encoder(encoder, seed=0)}
    rows: list[Row] = []
    scores: dict[tuple[str, tuple[str, ...]], Row] = {}
    for seed in range(num_seeds):
        embeddings["random"] = diffuse_encoder(EncoderSource(encoder.settings), seed)
        embeddings["deepwalk"] = diffuse_embeddings(node2vec(graph, seed=seed, device=device).cpu())
        redrawn = data.with_labels_per_class(source.name, LABELS_PER_CLASS, seed)
        for split, dataset in (("public", public), ("redrawn", redrawn)):
            word_rows = [
                (restart, project_on_training_span(dataset, select_rows(dataset, z)))
                for restart, z in diffused_words
            ]
            for added in ADDED_INPUTS:
                # A variant with no random part gives the same result for every seed.
                if seed == 0 or split == "redrawn" or not {*added} <= {"pretrained"}:
                    candidates = (
                        _join(z, [select_rows(dataset, embeddings[k][restart]) for k in added], w)
                        for restart, z in word_rows
                        for w in (grid.weights if added else [0])
                    )
                    scores[split, added] = tune_and_score(dataset, candidates, grid)
                columns = {"split": split, "inputs": "+".join(["words", *added]), "seed": seed}
                rows.append(columns | scores[split, added])
    return rows


def score_alignments(
    source: DataSource,
    encoder: EncoderSource,
    grid: Grid,
    drop_rate: float,
    num_known_anchors: int,
    seed: int,
    device: torch.device,
) -> list[Row]:
    """Train and validate on one noisy copy of a graph, and test on another, permuted one.

    Args:
        source: The data set.
        encoder: The pre-trained encoder. The random one has the same settings.
        grid: The hyperparameters, which each method chooses on validation.
        drop_rate: The fraction of the edges that each copy lacks.
        num_known_anchors: The number of true matches given to the method "known anchors".
        seed: Draws the copies, their embeddings and the random encoder.
        device: The device on which DeepWalk trains.

    Returns:
        A row for each `method`, with `val` and `test`. Where an encoder found the anchors,
        `anchors` is their number and `precision` the percentage that are true matches.
    """
    dataset = source.load()
    old, new, new_index = sample_noisy_copies(dataset.val.graph, drop_rate, seed)
    old_z = F.normalize(node2vec(old, seed=2 * seed, device=device)).cpu()
    new_z = F.normalize(node2vec(new, seed=2 * seed + 1, device=device)).cpu()

    def align_embeddings(anchors: Tensor) -> Tensor:
        return new_z @ solve_procrustes(new_z[anchors[1]], old_z[anchors[0]])

    def score_method(method: str, pairs: Iterable[tuple[Tensor, Tensor]]) -> Row:
        # `new_index` only looks up which of the new graph's nodes are the test nodes.
        candidates = (select_rows(dataset, z, test_z[new_index]) for z, test_z in pairs)
        return {"method": method} | tune_and_score(dataset, candidates, grid)

    known = new_index.argsort()[:num_known_anchors]  # a random sample, as `new_index` is random
    known_anchors = torch.stack([known, new_index[known]])
    rows = [
        score_method("unaligned", [(old_z, new_z)]),
        score_method("known anchors", [(old_z, align_embeddings(known_anchors))]),
        score_method("retrained", [(new_z[new_index], new_z)]),
    ]
    encoders = {"pretrained": encoder, "random": EncoderSource(encoder.settings)}
    for name, encoder_source in encoders.items():
        model = encoder_source.load(seed)
        anchors = find_anchors(model, old, new)
        precision = 100 * (new_index[anchors[0]] == anchors[1]).double().mean().item()
        aligned_z = align_embeddings(anchors)
        old_structure, new_structure = compute_structural_embeddings(model, old, new)
        structures = [
            (
                diffuse_and_normalize(old, old_structure, restart),
                diffuse_and_normalize(new, new_structure, restart),
            )
            for restart in grid.restarts
        ]
        joined = (
            (_join(old_z, [old_part], weight), _join(aligned_z, [new_part], weight))
            for (old_part, new_part), weight in product(structures, grid.weights)
        )
        anchor_columns = {"anchors": anchors.shape[1], "precision": precision}
        rows += [
            score_method(f"{name} anchors", [(old_z, aligned_z)]) | anchor_columns,
            score_method(f"{name} alone", structures),
            score_method(f"{name} joined", joined),
        ]
    return rows


def sample_noisy_copies(graph: Graph, drop_rate: float, seed: int) -> tuple[Graph, Graph, Tensor]:
    """Copy a graph twice, drop edges from each copy independently, and permute the second.

    Args:
        graph: The graph.
        drop_rate: The fraction of the edges that each copy lacks.
        seed: The random seed.

    Returns:
        The copies `old` and `new`, and [num_nodes] `new_index`: old node v is `new_index[v]`.
    """
    num_kept = round((1 - drop_rate) * graph.num_edges)
    with use_seed(seed):
        old, new = (graph.keep_edges(torch.randperm(graph.num_edges)[:num_kept]) for _ in range(2))
        new_index = torch.randperm(graph.num_nodes)
    return old, Graph.from_edge_index(new_index[new.edges], graph.num_nodes), new_index


def tune_and_score(dataset: Dataset, candidates: Iterable[Tensor], grid: Grid) -> Row:
    """Return `val` and `test` for the candidate input and the penalty that validate best.

    Args:
        dataset: The node classification task.
        candidates: Input matrices, with the rows that `select_rows` gives.
        grid: Supplies the penalties.
    """
    predictions = (
        prediction
        for z in candidates
        for prediction in fit_logistic_regressions(
            dataset, split_rows(dataset, z), grid.inverse_penalties
        )
    )
    return score_best(dataset, predictions)


def _join(first: Tensor, others: Sequence[Tensor], weight: float) -> Tensor:
    return torch.cat([first, *(weight * other for other in others)], dim=1)


def _get_dataset_names(experiment: Experiment) -> list[str]:
    return ["demo-nodes"] if experiment.profile.dataset_substitutes else [*PUBLISHED_GCN_ACCURACY]
