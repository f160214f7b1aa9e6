"""The experiment behind the book's tables: profiles, recorded runs, and their summaries."""

from gcnpt_lib.experiment import tables
from gcnpt_lib.experiment.experiment import Experiment
from gcnpt_lib.experiment.jobs import DataSource, compute_probe_accuracy
from gcnpt_lib.experiment.pretraining import EncoderSource
from gcnpt_lib.experiment.profiles import PROFILES, ROOT
from gcnpt_lib.experiment.records import Job
from gcnpt_lib.experiment.tables import DISPLAY_NAMES, compute_confidence_interval

__all__ = [
    "DISPLAY_NAMES",
    "PROFILES",
    "ROOT",
    "DataSource",
    "EncoderSource",
    "Experiment",
    "Job",
    "compute_confidence_interval",
    "compute_probe_accuracy",
    "tables",
]
