"""The hyperparameters of each method on each graph.

They start from the published ones, with fewer steps so that the experiment runs on two CPU cores.
They were set by hand, from one-seed trials scored on nodes outside the training and test sets.
"""

from dataclasses import replace

from gcnpt_course.studies.self_supervised.encoder import FeatureEncoderSettings
from gcnpt_course.studies.self_supervised.training import RunSettings

SGC_HOPS = (1, 2, 3, 4, 6, 8)

DGI_SETTINGS = {
    "cora": RunSettings(FeatureEncoderSettings(512, 1), 120, 2e-3),
    "citeseer": RunSettings(FeatureEncoderSettings(512, 1), 120, 2e-3, feature_norm=1),
    "pubmed": RunSettings(FeatureEncoderSettings(256, 1), 96, 5e-3),
}

GRACE_SETTINGS = {
    "cora": RunSettings(
        FeatureEncoderSettings(256, activation="relu"),
        steps=100,
        weight_decay=1e-3,
        cosine_decay=True,
        options={
            "edge_rates": (0.3, 0.4),
            "feature_rates": (0.3, 0.4),
            "temperature": 1.0,
            "batch_size": 1024,
        },
    ),
    "citeseer": RunSettings(
        FeatureEncoderSettings(256),
        steps=64,
        weight_decay=1e-5,
        options={"edge_rates": (0.3, 0.3), "feature_rates": (0.3, 0.3), "temperature": 0.9},
    ),
    "pubmed": RunSettings(
        FeatureEncoderSettings(256),
        steps=80,
        learning_rate=2e-3,
        weight_decay=1e-5,
        cosine_decay=True,
        options={"edge_rates": (0.4, 0.1), "feature_rates": (0.2, 0.3), "temperature": 0.7},
    ),
}

# A wide encoder with a short schedule validated better than a narrow one with a long schedule.
_GAT = FeatureEncoderSettings(512, num_heads=1, dropout=0.2, attention_dropout=0.1)
GRAPHMAE_SETTINGS = {
    "cora": RunSettings(
        _GAT,
        steps=64,
        weight_decay=1e-4,
        cosine_decay=True,
        options={"mask_rate": 0.25, "replace_rate": 0.05, "gamma": 3},
    ),
    "citeseer": RunSettings(
        _GAT,
        steps=64,
        weight_decay=2e-5,
        cosine_decay=True,
        options={"mask_rate": 0.25, "replace_rate": 0.1, "gamma": 1},
    ),
    "pubmed": RunSettings(
        replace(_GAT, dropout=0.0, attention_dropout=0.0),
        steps=24,
        weight_decay=1e-5,
        cosine_decay=True,
        options={"mask_rate": 0.75, "replace_rate": 0.0, "gamma": 3},
    ),
}

# Short schedules: on Cora, the three tasks together validated best within ten steps.
PRETEXT_CANDIDATES = [
    RunSettings(FeatureEncoderSettings(256, depth=1), steps=16, learning_rate=3e-3),
    RunSettings(FeatureEncoderSettings(256, depth=2), steps=40, learning_rate=2e-3),
]

# Kipf and Welling 2017, unchanged.
GCN_SETTINGS = RunSettings(
    FeatureEncoderSettings(16, depth=1, activation="relu", dropout=0.5),
    steps=200,
    learning_rate=1e-2,
    weight_decay=5e-4,
    feature_norm=1,
)

_TUNED = {"dgi": DGI_SETTINGS, "grace": GRACE_SETTINGS, "graphmae": GRAPHMAE_SETTINGS}


def get_candidates(method: str, dataset: str) -> list[RunSettings]:
    """Return the settings that a run of `method` on `dataset` chooses among, on validation."""
    if method == "sgc":
        return [RunSettings(FeatureEncoderSettings(depth=hops)) for hops in SGC_HOPS]
    if method == "random":  # every architecture of the trained methods, at the largest width
        architectures = [FeatureEncoderSettings(depth=1), FeatureEncoderSettings(), _GAT]
        return [RunSettings(encoder) for encoder in architectures]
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
