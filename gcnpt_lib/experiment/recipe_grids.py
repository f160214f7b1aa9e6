"""The pre-training recipes that the search compares."""

import torch
from torch import Tensor, nn

from gcnpt_lib.experiment.profiles import Recipe
from gcnpt_lib.pretext import TASKS, ClusterDetection, PretextBatch

TRIAL_STEPS = 500
TRIAL_GRAPHS = 24


class BilinearClusterDetection(ClusterDetection):
    """The alternative decoder: a learned bilinear form in place of the cosine."""

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.bilinear = nn.Linear(width, width, bias=False)

    def compute_logits(self, h: Tensor, batch: PretextBatch) -> Tensor:
        pooled = self.bilinear(self.pool_clusters(h, batch.cluster, batch.num_clusters))
        is_other_graph = super().compute_logits(h, batch).isinf()
        return (h @ pooled.T / h.shape[1] ** 0.5).masked_fill(is_other_graph, -torch.inf)


TASK_TYPES = {**TASKS, "bilinear-cluster": BilinearClusterDetection}


def list_design_trials(default: Recipe) -> dict[str, Recipe]:
    """Short cluster-task runs, each with one design choice of the `default` recipe undone."""
    base = default.with_column("cluster").with_training(steps=TRIAL_STEPS)
    base = base.with_corpus(num_graphs=TRIAL_GRAPHS)
    small = base.with_corpus(sizes=(256,), num_graphs=16 * TRIAL_GRAPHS)
    return {
        "default": base,
        "small graphs": small.with_training(graphs_per_step=16),  # as many nodes in each step
        "few triangles": base.with_corpus(triangle_probability=(0.0, 0.4)),
        "denser graphs": base.with_corpus(edges_per_node=(2, 3, 4, 8)),
        "bilinear decoder": Recipe(base.corpus, base.training, ("bilinear-cluster",)),
        "AdamW only": base.with_training(muon_rate=None),
        "residual carries the input": base.with_encoder(skip="input"),
    }


def list_column_candidates(default: Recipe, column: str) -> dict[str, Recipe]:
    """Full-length recipes for one column. Every column has three, the default first."""
    base = default.with_column(column)
    if column == "all":
        weighted = base.with_training(loss_weights=(("centrality", 0.1),))
        return {
            "equal weights": base.with_training(loss_weights=()),
            "centrality weight 0.1": weighted,
            "centrality weight 0.1, low AdamW rate": weighted.with_training(learning_rate=4e-4),
        }
    return {
        "default": base,
        "low Muon rate": base.with_training(muon_rate=0.003),
        "low AdamW rate": base.with_training(learning_rate=4e-4),
    }
