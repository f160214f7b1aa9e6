"""Self-supervised learning on the graph itself: the second experiment, of chapter 24."""

from gcnpt_course.studies.self_supervised.study import PUBLISHED_ACCURACY, create_jobs

__all__ = ["PUBLISHED_ACCURACY", "create_jobs"]
