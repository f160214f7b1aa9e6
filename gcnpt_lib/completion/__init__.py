"""Node classification with no training run, by stacking closed-form base predictors.

`folds` defines the nested cross-validation. `predictors` holds the structural base predictors,
and `features` turns their predictions into the inputs of the pre-trained `model`. Node features
go through `preprocessing` to the base predictors in `ridge`, and `pooling` combines both kinds.
`complete` runs it all.
"""

from gcnpt_lib.completion.complete import Completion, complete_labels
from gcnpt_lib.completion.features import StackingFeatures
from gcnpt_lib.completion.folds import FoldMasks
from gcnpt_lib.completion.model import StackingModel
from gcnpt_lib.completion.predictors import run_base_predictors
from gcnpt_lib.completion.ridge import predict_by_ridge
from gcnpt_lib.preprocessing import preprocess_features

__all__ = [
    "Completion",
    "FoldMasks",
    "StackingFeatures",
    "StackingModel",
    "complete_labels",
    "predict_by_ridge",
    "preprocess_features",
    "run_base_predictors",
]
