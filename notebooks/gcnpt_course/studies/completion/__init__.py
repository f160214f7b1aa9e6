"""Pre-training and evaluation of label completion."""

from gcnpt_course.studies.completion.calibration import (
    compute_calibration_error,
    compute_confidence_bins,
)
from gcnpt_course.studies.completion.evaluation import (
    HELD_OUT_GRAPHS,
    AttributedSource,
    create_calibration_jobs,
    create_feature_jobs,
    create_structure_jobs,
    create_timing_jobs,
    summarize_runs,
)
from gcnpt_course.studies.completion.tasks import KINDS, Task, sample_task
from gcnpt_course.studies.completion.training import build_episode, compute_episode_metrics

__all__ = [
    "HELD_OUT_GRAPHS",
    "KINDS",
    "AttributedSource",
    "Task",
    "build_episode",
    "compute_calibration_error",
    "compute_confidence_bins",
    "compute_episode_metrics",
    "create_calibration_jobs",
    "create_feature_jobs",
    "create_structure_jobs",
    "create_timing_jobs",
    "sample_task",
    "summarize_runs",
]
