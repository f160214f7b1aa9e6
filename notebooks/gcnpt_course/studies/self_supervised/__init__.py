"""Self-supervised learning on the graph itself: the second experiment, of chapter 24."""

from gcnpt_course.studies.features import WordSource
from gcnpt_course.studies.self_supervised.dgi import DGI
from gcnpt_course.studies.self_supervised.encoder import (
    FeatureEncoder,
    FeatureEncoderSettings,
    to_sparse_matrix,
)
from gcnpt_course.studies.self_supervised.grace import GRACE, compute_info_nce
from gcnpt_course.studies.self_supervised.graphmae import (
    GraphMAE,
    compute_scaled_cosine_error,
)
from gcnpt_course.studies.self_supervised.study import PUBLISHED_ACCURACY, create_jobs
from gcnpt_course.studies.self_supervised.training import evaluate_linear_probe

__all__ = [
    "DGI",
    "GRACE",
    "PUBLISHED_ACCURACY",
    "FeatureEncoder",
    "FeatureEncoderSettings",
    "GraphMAE",
    "WordSource",
    "compute_info_nce",
    "compute_scaled_cosine_error",
    "create_jobs",
    "evaluate_linear_probe",
    "to_sparse_matrix",
]
