"""The hyperparameters of each method on each graph.

They start from the published ones, with fewer steps so that the experiment runs on two CPU cores.
They were set by hand, from one-seed trials scored on nodes outside the training and test sets.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from gcnpt_course.studies.self_supervised.models import ModelSettings


@dataclass(frozen=True)
class RunSettings:
    """The hyperparameters of one method on one data set.

    Attributes:
        encoder: The encoder's architecture. SGC reads only `depth`, its number of hops.
        steps: The number of full-batch steps.
        learning_rate: AdamW's peak rate, on the schedule of `pretrain`.
        feature_norm: Each row of the features is scaled to a norm of 1: the L1 or the L2 norm.
        options: Keyword arguments of the task's class.
    """

    encoder: ModelSettings = field(default_factory=ModelSettings)
    steps: int = 0
    learning_rate: float = 1e-3
    feature_norm: int = 2
    options: dict[str, Any] = field(default_factory=dict)


SGC_HOPS = (1, 2, 3, 4, 6, 8)

DGI_SETTINGS = {
    "cora": RunSettings(ModelSettings(512, 1), 120, 4e-3),
    "citeseer": RunSettings(ModelSettings(512, 1), 120, 4e-3, feature_norm=1),
    "pubmed": RunSettings(ModelSettings(256, 1), 96, 1e-2),
}

GRACE_SETTINGS = {
    "cora": RunSettings(
        ModelSettings(256, activation="relu"),
        steps=100,
        options={
            "edge_rates": (0.3, 0.4),
            "feature_rates": (0.3, 0.4),
            "temperature": 1.0,
            "batch_size": 1024,
        },
    ),
    "citeseer": RunSettings(ModelSettings(256), 64, 2e-3, options={"temperature": 0.9}),
    "pubmed": RunSettings(
        ModelSettings(256),
        steps=80,
        learning_rate=2e-3,
        options={"edge_rates": (0.4, 0.1), "feature_rates": (0.2, 0.3), "temperature": 0.7},
    ),
}

# A wide encoder with a short schedule validated better than a narrow one with a long schedule.
_GAT = ModelSettings(512, num_heads=1, dropout=0.2)
GRAPHMAE_SETTINGS = {
    "cora": RunSettings(_GAT, 64, options={"mask_rate": 0.25, "replace_rate": 0.05}),
    "citeseer": RunSettings(_GAT, 64, options={"mask_rate": 0.25, "replace_rate": 0.1, "gamma": 1}),
    "pubmed": RunSettings(replace(_GAT, dropout=0.0), 24, options={"mask_rate": 0.75}),
}

# Short schedules: on Cora, the three tasks together validated best within ten steps.
PRETEXT_CANDIDATES = [
    RunSettings(ModelSettings(256, depth=1, normalize=True), steps=16, learning_rate=6e-3),
    RunSettings(ModelSettings(256, depth=2, normalize=True), steps=40, learning_rate=4e-3),
]

GCN_SETTINGS = RunSettings(steps=200)  # the other settings are those of `KIPF_WELLING`

_TUNED = {"dgi": DGI_SETTINGS, "grace": GRACE_SETTINGS, "graphmae": GRAPHMAE_SETTINGS}


def get_candidates(method: str, dataset: str) -> list[RunSettings]:
    """Return the settings that a run of `method` on `dataset` chooses among, on validation."""
    if method == "sgc":
        return [RunSettings(ModelSettings(depth=hops)) for hops in SGC_HOPS]
    if method == "random":  # every architecture of the trained methods, at the largest width
        return [RunSettings(encoder) for encoder in (ModelSettings(depth=1), ModelSettings(), _GAT)]
    if method == "gcn":
        return [GCN_SETTINGS]
    return [_TUNED[method][dataset]] if method in _TUNED else PRETEXT_CANDIDATES


def get_demo_candidates(method: str) -> list[RunSettings]:
    """Return Cora's first two candidates for `method`, reduced to a fraction of a second."""
    return [
        replace(
            settings, encoder=replace(settings.encoder, width=32), steps=min(settings.steps, 20)
        )
        for settings in get_candidates(method, "cora")[:2]
    ]
