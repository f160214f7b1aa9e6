"""The grids of chapter 16's studies. Each run picks from one, on its own validation data."""

from typing import Any

from gcnpt_lib.adapt import AdaptSettings, ExtractionSettings, FineTuningSettings
from gcnpt_lib.experiment.grids import build_grid

ADDITIONS: dict[str, dict[str, Any]] = {
    "Neither": {},
    "Standardization": {"normalise": "standardise"},
    "Whitening": {"normalise": "whiten"},
    "Propagation": {"hops": 24},
    "Whitening and propagation": {"normalise": "whiten", "hops": 24},
}
CORA: dict[str, list[AdaptSettings]] = {
    "fe": build_grid(
        ExtractionSettings(
            steps=50, validate_every=5, learning_rate=0.003, dropout=0.5, depth=5, skip="messages"
        ),
        {"init_scale": 0.1, "floor": 1e-2},
        {"init_scale": 0.1, "dropout": 0, "weight_scale": 4, "steps": 100},
    ),
    "ft": build_grid(
        FineTuningSettings(steps=40, validate_every=4, dropout=0.5, encoder_rate=2e-4, floor=1e-2),
        {"encoder_rate": 1e-6, "floor": 1e-4},
        {"encoder_rate": 1e-3, "dropout": 0, "weight_scale": 4, "steps": 80},
    ),
}

_AIRPORT_FE = build_grid(
    ExtractionSettings(steps=60, validate_every=5, depth=1, width=32, dropout=0.5),
    {"dropout": 0},
    {"normalise": "standardise"},
    {"normalise": "whiten", "floor": 0.1},
)
_AIRPORT_FT = build_grid(
    FineTuningSettings(steps=50, validate_every=5, dropout=0.1, learning_rate=0.02, floor=1e-2),
    {"encoder_rate": 1e-6},
    {"normalise": "standardise"},
    {"encoder_rate": 1e-6, "normalise": "standardise"},
    {"encoder_rate": 1e-6, "normalise": "whiten"},
)
# "paper" offers no normalization, as in Table 1; "strong" offers it to both encoders.
AIRPORTS: dict[tuple[str, str], list[AdaptSettings]] = {
    ("fe", "paper"): _AIRPORT_FE[:2],
    ("fe", "strong"): _AIRPORT_FE,
    ("ft", "paper"): _AIRPORT_FT[:2],
    ("ft", "strong"): _AIRPORT_FT,
}
ROLE_BASELINES = ("constant", "degree", "label-propagation")
