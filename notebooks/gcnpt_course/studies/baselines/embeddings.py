"""DeepWalk and node2vec as classifiers: logistic regression on the embeddings."""

from collections.abc import Iterator, Sequence

import torch.nn.functional as F
from torch import Tensor

from gcnpt_course.studies.baselines.selection import (
    Predictions,
    fit_logistic_regressions,
    get_training_index,
)
from gcnpt_lib.baselines.skip_gram import WalkSettings, node2vec
from gcnpt_lib.data.dataset import Dataset

INITIAL_LENGTHS = (1e-4, 0.1)  # on a dense graph, a small initial norm grows too slowly
DEEPWALK = [WalkSettings(initial_length=length) for length in INITIAL_LENGTHS]
NODE2VEC = [
    WalkSettings(p=p, q=q, initial_length=length)
    for p, q in ((2.0, 0.5), (0.5, 2.0))  # like depth-first and like breadth-first search
    for length in INITIAL_LENGTHS
]


def fit_embedding_classifiers(dataset: Dataset, vectors: Tensor) -> Iterator[Predictions]:
    """Fit logistic regressions on [num_nodes, width] `vectors`, raw and L2-normalized."""
    splits = get_training_index(dataset), dataset.val.index, dataset.test.index
    for z in (vectors, F.normalize(vectors)):
        yield from fit_logistic_regressions(dataset, [z[nodes].numpy() for nodes in splits])


def predict_candidates(
    dataset: Dataset, seed: int, grid: Sequence[WalkSettings]
) -> Iterator[Predictions]:
    """Train embeddings with each setting of `grid`, and fit classifiers on them."""
    for settings in grid:
        yield from fit_embedding_classifiers(
            dataset, node2vec(dataset.val.graph, settings, seed, device="cpu")
        )
