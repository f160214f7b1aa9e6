"""Adaptation: applying a pre-trained encoder to a labelled task (section 2.2)."""

from gcnpt_lib.adapt import metrics
from gcnpt_lib.adapt.adapted import Adapted
from gcnpt_lib.adapt.feature_extraction import FeatureExtraction
from gcnpt_lib.adapt.fine_tuning import FineTuning
from gcnpt_lib.adapt.heads import GraphHead, LinkHead, NodeHead
from gcnpt_lib.adapt.model import prepare_batch
from gcnpt_lib.adapt.normalization import FeatureNormalizer
from gcnpt_lib.adapt.prepared import PreparedExamples, compute_receptive_field
from gcnpt_lib.adapt.run import adapt
from gcnpt_lib.adapt.settings import (
    AdaptSettings,
    ExtractionSettings,
    FineTuningSettings,
    TrainSettings,
)
from gcnpt_lib.adapt.stack import adapt_stacked
from gcnpt_lib.adapt.tasks import create_graph_task, create_link_task, create_node_task

__all__ = [
    "AdaptSettings",
    "Adapted",
    "ExtractionSettings",
    "FeatureExtraction",
    "FeatureNormalizer",
    "FineTuning",
    "FineTuningSettings",
    "GraphHead",
    "LinkHead",
    "NodeHead",
    "PreparedExamples",
    "TrainSettings",
    "adapt",
    "adapt_stacked",
    "compute_receptive_field",
    "create_graph_task",
    "create_link_task",
    "create_node_task",
    "metrics",
    "prepare_batch",
]
