"""Simple methods that a GCN has to beat: `BASELINES["degree"](dataset, seed)`, and so on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import get_args

from gcnpt_course.studies.baselines import (
    biases,
    constant,
    degree,
    embeddings,
    label_propagation,
)
from gcnpt_course.studies.baselines.embeddings import fit_embedding_classifiers
from gcnpt_course.studies.baselines.selection import (
    Predictions,
    evaluate_linear_probe,
    fit_linear_probes,
    fit_logistic_regressions,
    score_best,
)
from gcnpt_lib.data.dataset import Dataset, Kind

__all__ = [
    "BASELINES",
    "Baseline",
    "evaluate_linear_probe",
    "fit_embedding_classifiers",
    "fit_linear_probes",
    "fit_logistic_regressions",
    "score_best",
]


@dataclass(frozen=True)
class Baseline:
    """A method, given as its predictions under each setting of a small grid."""

    predict_candidates: Callable[[Dataset, int], Iterable[Predictions]]
    kinds: tuple[Kind, ...]  # the tasks that it applies to
    random: bool = False  # whether the seed matters

    def __call__(self, dataset: Dataset, seed: int = 0) -> dict[str, float]:
        """Return `val`, `test` and the other scores of the setting that validates best.

        Raises:
            ValueError: If `dataset.kind` is not one of `kinds`.
        """
        if dataset.kind not in self.kinds:
            raise ValueError(
                f"{dataset.name} is a {dataset.kind} task, "
                f"but this baseline is for {' and '.join(self.kinds)} tasks"
            )
        return score_best(dataset, self.predict_candidates(dataset, seed))


BASELINES = {
    "constant": Baseline(constant.predict_candidates, get_args(Kind)),
    "degree": Baseline(degree.predict_candidates, get_args(Kind)),
    "label-propagation": Baseline(label_propagation.predict_candidates, ("node",)),
    "deepwalk": Baseline(
        partial(embeddings.predict_candidates, grid=embeddings.DEEPWALK), ("node",), random=True
    ),
    "node2vec": Baseline(
        partial(embeddings.predict_candidates, grid=embeddings.NODE2VEC), ("node",), random=True
    ),
    "biases": Baseline(biases.predict_additive_biases, ("link",)),
    "biases-per-rating": Baseline(biases.predict_per_rating_biases, ("link",)),
}
