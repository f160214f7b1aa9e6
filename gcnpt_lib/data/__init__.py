"""Benchmarks and built-in data sets: `load("cora")`, `load("demo-nodes")`, and so on."""

from gcnpt_lib.data.cache import data_home
from gcnpt_lib.data.dataset import Dataset, Examples
from gcnpt_lib.data.download import DataError
from gcnpt_lib.data.fingerprint import content_hash
from gcnpt_lib.data.registry import (
    FEATURE_NAMES,
    KINDS,
    NAMES,
    folds,
    load,
    load_random_split,
    load_sparse_features,
    node_features,
    node_labels,
    with_labels_per_class,
)
from gcnpt_lib.data.synthetic import generate_citation_graph

__all__ = [
    "FEATURE_NAMES",
    "KINDS",
    "NAMES",
    "DataError",
    "Dataset",
    "Examples",
    "content_hash",
    "data_home",
    "folds",
    "generate_citation_graph",
    "load",
    "load_random_split",
    "load_sparse_features",
    "node_features",
    "node_labels",
    "with_labels_per_class",
]
