"""The expected calibration error (ECE), from counts that can be pooled over splits."""

import pandas as pd
from torch import Tensor

from gcnpt_lib.completion.complete import compute_tie_aware_accuracy

NUM_BINS = 10  # of confidence, equally wide


def compute_confidence_bins(probabilities: Tensor, classes: Tensor) -> pd.DataFrame:
    """Group predictions by confidence.

    Args:
        probabilities: [nodes, classes].
        classes: [nodes], the true classes.

    Returns:
        For each `bin`, its `nodes` and the `expected` and actual numbers that are `correct`.
    """
    confidence = probabilities.amax(1).double()
    columns = {
        "bin": (confidence * NUM_BINS).long().clamp(max=NUM_BINS - 1),
        "nodes": 1,
        "expected": confidence,
        "correct": compute_tie_aware_accuracy(probabilities, classes).double(),
    }
    return pd.DataFrame(columns).groupby("bin", as_index=False).sum()


def compute_calibration_error(bins: pd.DataFrame) -> float:
    """The ECE of rows from `compute_confidence_bins`. Rows of the same bin are pooled."""
    pooled = bins.groupby("bin")[["nodes", "expected", "correct"]].sum()
    return float((pooled["expected"] - pooled["correct"]).abs().sum() / pooled["nodes"].sum())
