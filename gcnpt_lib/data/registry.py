"""Data sets by name, and the ways to split them."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gcnpt_lib.data import assemble
from gcnpt_lib.data.assemble import Split
from gcnpt_lib.data.cache import load_cached_arrays
from gcnpt_lib.data.dataset import Dataset, Kind
from gcnpt_lib.data.readers import UNKNOWN, Arrays
from gcnpt_lib.data.sources import ATTRIBUTED, SOURCES
from gcnpt_lib.data.synthetic import BUILT_IN, generate_word_features
from gcnpt_lib.graph import Graph

KINDS: dict[str, Kind] = {name: source.kind for name, source in SOURCES.items()}
KINDS |= {name: kind for name, (kind, _) in BUILT_IN.items()}
NAMES = tuple(KINDS)
FEATURE_NAMES = ("cora", "citeseer", "pubmed", *ATTRIBUTED, "demo-nodes")


def load(name: str, seed: int = 0) -> Dataset:
    """Load a data set. A benchmark is downloaded on first use.

    Args:
        name: One of `NAMES`.
        seed: Seeds the split of the sets that have no fixed one: a set of nodes then has
            the split of `load_random_split`, and a set of graphs the first of its `folds`.

    Raises:
        ValueError: If `name` is unknown.
        DataError: If the benchmark's files are corrupt or cannot be downloaded.
    """
    arrays = _load_arrays(name)
    edges, labels = arrays["edges"], arrays["labels"]
    if KINDS[name] == "multilabel":
        graphs = assemble.unbatch_graphs(edges, arrays["graph_of_node"])
        return assemble.build_multilabel_dataset(name, graphs, labels)
    if KINDS[name] == "link":
        return assemble.build_link_dataset(name, edges, labels, arrays["test"])
    return _create_builder(name, arrays)(_get_default_split(name, arrays, seed))


def load_random_split(name: str, seed: int = 0) -> Dataset:
    """Split the nodes of `name` by `seed`: 10% for training, 10% for validation, 80% for testing.

    Raises:
        ValueError: If `name` is not a node classification data set.
    """
    arrays = _load_arrays(name, kinds=("node",))
    return _create_builder(name, arrays)(_split_nodes_randomly(arrays["labels"], seed))


def folds(name: str, seed: int = 0) -> list[Dataset]:
    """Split the data set `name` into ten stratified folds, shuffled with `seed`.

    Each fold tests on a different tenth, and validates on a stratified tenth of the rest.

    Raises:
        ValueError: If `name` is not a node or graph classification data set.
    """
    arrays = _load_arrays(name, kinds=("node", "graph"))
    return list(map(_create_builder(name, arrays), _generate_fold_splits(arrays["labels"], seed)))


def with_labels_per_class(name: str, k: int, seed: int = 0) -> Dataset:
    """Return `load(name, seed)` with a training set of `k` nodes per class, none held out.

    For a fixed `seed`, the training set of a larger `k` contains that of a smaller one.

    Raises:
        ValueError: If `name` is not a node classification data set, or `k` is out of range.
    """
    arrays = _load_arrays(name, kinds=("node",))
    labels = arrays["labels"]
    _, val, test = _get_default_split(name, arrays, seed)
    candidates = np.setdiff1d(np.arange(len(labels)), np.concatenate([val, test]))
    shuffled = np.random.default_rng(seed).permutation(candidates)
    by_class = [shuffled[labels[shuffled] == label] for label in range(labels.max() + 1)]
    max_k = min(map(len, by_class))
    if not 1 <= k <= max_k:
        raise ValueError(f"k must be from 1 to {max_k} for {name}, got {k}")
    train = np.sort(np.concatenate([nodes[:k] for nodes in by_class]))
    return _create_builder(name, arrays)((train, val, test))


def node_labels(name: str) -> Tensor:
    """Return all [num_nodes] classes of `name`, held-out ones included; -1 if unlabelled."""
    return torch.from_numpy(_load_arrays(name, kinds=("node",))["labels"]).long()


def node_features(name: str) -> Tensor:
    """Return the [num_nodes, num_features] features of `name`, one of `FEATURE_NAMES`."""
    return torch.from_numpy(load_sparse_features(name).toarray())


def load_sparse_features(name: str) -> csr_array:
    """Return `node_features(name)` as a SciPy matrix. Dense, Coauthor CS's take 500 MB."""
    if name not in FEATURE_NAMES:
        raise ValueError(f"only {', '.join(FEATURE_NAMES)} have node features, got {name!r}")
    arrays = _load_arrays(name)
    if name in BUILT_IN:
        return csr_array(generate_word_features(arrays["labels"]))
    entries = arrays["feature_values"], tuple(arrays["feature_index"])
    return csr_array(entries, tuple(arrays["feature_shape"]))


def _load_arrays(name: str, kinds: tuple[Kind, ...] | None = None) -> Arrays:
    choices = [choice for choice in NAMES if kinds is None or KINDS[choice] in kinds]
    if name not in choices:
        raise ValueError(f"name must be one of {', '.join(choices)}, got {name!r}")
    if name in BUILT_IN:
        _, generate = BUILT_IN[name]
        return generate(np.random.default_rng(0))
    return load_cached_arrays(SOURCES[name])


def _create_builder(name: str, arrays: Arrays) -> Callable[[Split], Dataset]:
    edges, labels = arrays["edges"], arrays["labels"]
    if KINDS[name] == "graph":
        graphs = assemble.unbatch_graphs(edges, arrays["graph_of_node"])
        return partial(assemble.build_graph_dataset, name, graphs, labels)
    graph = Graph.from_edge_index(edges, len(labels))
    return partial(assemble.build_node_dataset, name, graph, labels)


def _get_default_split(name: str, arrays: Arrays, seed: int) -> Split:
    if "train" in arrays:
        return arrays["train"], arrays["val"], arrays["test"]
    if KINDS[name] == "graph":
        return next(_generate_fold_splits(arrays["labels"], seed))
    return _split_nodes_randomly(arrays["labels"], seed)


def _split_nodes_randomly(labels: np.ndarray, seed: int) -> Split:
    nodes = np.random.default_rng(seed).permutation(len(labels))
    parts = np.split(nodes, [len(nodes) // 10, len(nodes) // 5])
    return [part[labels[part] != UNKNOWN] for part in parts]


def _generate_fold_splits(labels: np.ndarray, seed: int) -> Iterator[Split]:
    from sklearn.model_selection import StratifiedKFold, train_test_split

    labelled = np.flatnonzero(labels != UNKNOWN)
    splitter = StratifiedKFold(10, shuffle=True, random_state=seed)
    for remaining_index, test_index in splitter.split(labelled, labels[labelled]):
        remaining = labelled[remaining_index]
        train, val = train_test_split(
            remaining, test_size=0.1, stratify=labels[remaining], random_state=seed
        )
        yield np.sort(train), np.sort(val), labelled[test_index]
