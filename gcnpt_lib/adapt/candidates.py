"""The settings that `adapt` tries when it is given none.

They were chosen on the development graphs that `book/reference.md` names. The list is short,
because a small validation set cannot tell many candidates apart.
"""

from dataclasses import replace
from math import ceil

from gcnpt_lib.adapt.settings import AdaptSettings, ExtractionSettings, FineTuningSettings
from gcnpt_lib.data.dataset import Dataset
from gcnpt_lib.encoder import Encoder

MIN_EPOCHS = 20
MAX_STEPS = 4000
MAX_VALIDATIONS = 40
MIN_LABELS_FOR_DEPTH = 200  # with fewer, the deep model wins on validation data only by chance

# With features: linear models, which suit few labels, then one and two layers.
_LINEAR = ExtractionSettings(
    steps=100, weight_decay=1.0, depth=0, encoder_weight=0.1, feature_emphasis=2.0
)
HOMOPHILOUS = replace(_LINEAR, feature_views=("diffusion",))
HETEROPHILOUS = replace(_LINEAR, feature_views=("node", "neighbors", "diffusion"))
SHALLOW = replace(
    _LINEAR,
    depth=1,
    layer="sage",
    init_scale=0.1,
    dropout=0.5,
    feature_views=("node", "diffusion"),
    feature_emphasis=1.0,
)
DEEP = ExtractionSettings(
    steps=300,
    learning_rate=0.02,
    weight_decay=0.7,
    dropout=0.1,
    layer="sage",
    init_scale=0.3,
    encoder_weight=0.1,
)

# From structure: a node's role, or its position, as the strong controls find it.
ROLE = ExtractionSettings(steps=100, depth=1, normalise="standardise")
POSITION = ExtractionSettings(
    steps=100, learning_rate=0.003, dropout=0.5, depth=1, normalise="whiten", floor=1e-2, hops=24
)
FINE_TUNING = FineTuningSettings(steps=100, learning_rate=0.003)
LINK = ExtractionSettings(weight_decay=0.1, depth=0, width=32, pair_features=True)


def list_candidates(encoder: Encoder, dataset: Dataset) -> list[AdaptSettings]:
    """Return the settings that suit the kind of `dataset`, with schedules that suit its size."""
    has_features = any(dataset.val.graph.feature_widths)
    label_counts = [len(examples.labels) for examples in dataset.train]
    candidates: list[AdaptSettings]
    if dataset.kind == "link":
        candidates = [LINK, replace(LINK, encoder_weight=0.0)]
        candidates += [replace(DEEP, depth=1, steps=200, pair_features=True)] * has_features
    elif dataset.kind == "graph":
        candidates = [ROLE, FINE_TUNING, *[DEEP] * has_features]
    elif has_features:
        candidates = [HOMOPHILOUS, HETEROPHILOUS, SHALLOW, replace(POSITION, feature_views=())]
        candidates += [DEEP] * (sum(label_counts) >= MIN_LABELS_FOR_DEPTH)
        candidates += [replace(ROLE, feature_views=()), FINE_TUNING] * encoder.has_features
    else:
        candidates = [ROLE, POSITION, FINE_TUNING]

    sizes = {"link": LINK.links_per_step, "graph": LINK.graphs_per_step}
    num_batches = sum(ceil(count / sizes.get(dataset.kind, count)) for count in label_counts)
    return [_set_schedule(settings, num_batches) for settings in candidates]


def _set_schedule(settings: AdaptSettings, num_batches: int) -> AdaptSettings:
    steps = min(max(settings.steps, MIN_EPOCHS * num_batches), MAX_STEPS)
    interval = max(5, steps // MAX_VALIDATIONS)
    return replace(settings, steps=steps, validate_every=interval, select_by="error")
