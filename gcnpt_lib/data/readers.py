"""Parsers from each publisher's raw files to arrays.

Every reader returns `edges` ([2, num_edges] node indices) and `labels`, and may add a split,
node features or `graph_of_node`.
"""

import json
import pickle
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

Arrays = dict[str, np.ndarray]

UNKNOWN = -1  # the label of an unlabelled node


def read_planetoid(directory: Path, name: str) -> Arrays:
    """Read a citation graph, its public split, and the non-zero entries of its word features."""

    def unpickle(part: str) -> Any:
        # A pickle can run code. These are safe to open because their hashes have been checked.
        with warnings.catch_warnings(action="ignore"):  # they name modules that have since moved
            return pickle.loads((directory / f"ind.{name}.{part}").read_bytes(), encoding="latin1")

    neighbors = unpickle("graph")
    # Row i of `allx` and `ally` is node i, and row i of `tx` and `ty` is node test[i].
    # Fifteen of CiteSeer's nodes are in neither.
    test = np.loadtxt(directory / f"ind.{name}.test.index", dtype=np.int64)
    one_hot = np.concatenate([unpickle("ally"), unpickle("ty")])
    node_of_row = np.concatenate([np.arange(len(one_hot) - len(test)), test])
    labels = np.full(len(neighbors), UNKNOWN)
    labels[node_of_row] = one_hot.argmax(axis=1)
    features = np.concatenate([unpickle("allx").toarray(), unpickle("tx").toarray()])
    rows, columns = features.nonzero()
    num_train = len(unpickle("y"))
    return {
        "edges": np.array([(u, v) for u, row in neighbors.items() for v in row]).T,
        "labels": labels,
        "train": np.arange(num_train),
        "val": np.arange(num_train, num_train + 500),
        "test": np.sort(test),
        "feature_shape": np.array([len(labels), features.shape[1]]),
        "feature_index": np.stack([node_of_row[rows], columns]),
        "feature_values": features[rows, columns].astype(np.float32),
    }


def read_airports(directory: Path, name: str) -> Arrays:
    """Read a flight network. Airports are indexed in the order of their ids as strings."""
    ids, labels = np.loadtxt(directory / f"labels-{name}-airports.txt", dtype=str, skiprows=1).T
    edges = np.loadtxt(directory / f"{name}-airports.edgelist", dtype=str).T
    order = np.argsort(ids)
    return {"edges": np.searchsorted(ids[order], edges), "labels": labels[order].astype(np.int64)}


def read_ppi(directory: Path) -> Arrays:
    """Read the disjoint union of the 24 protein graphs: training, then validation, then test."""
    edges, labels, graph_of_node = [], [], []
    node_offset = graph_offset = 0
    for split in ("train", "valid", "test"):
        links = json.loads((directory / f"{split}_graph.json").read_bytes())["links"]
        edges.append(np.array([(link["source"], link["target"]) for link in links]).T + node_offset)
        labels.append(np.nan_to_num(np.load(directory / f"{split}_labels.npy"), nan=UNKNOWN))
        graph_ids = np.load(directory / f"{split}_graph_id.npy")
        ids, graph_index = np.unique(graph_ids, return_inverse=True)
        graph_of_node.append(graph_index + graph_offset)
        node_offset, graph_offset = node_offset + len(graph_index), graph_offset + len(ids)
    return {
        "edges": np.concatenate(edges, axis=1),
        "labels": np.concatenate(labels).astype(np.int8),
        "graph_of_node": np.concatenate(graph_of_node),
    }


def read_movielens(directory: Path) -> Arrays:
    """Read the ratings of `u1.base`, then of `u1.test`. Users are indexed before items."""
    base, test = (np.loadtxt(directory / f"u1.{x}", np.int64, ndmin=2) for x in ("base", "test"))
    users, items, ratings = np.concatenate([base, test])[:, :3].T - 1
    return {
        "edges": np.stack([users, users.max() + 1 + items]),
        "labels": ratings,
        "test": np.arange(len(base), len(ratings)),
    }


def read_tu(directory: Path, name: str) -> Arrays:
    """Read a TUDataset collection: the disjoint union of its graphs, and a class for each."""

    def read_table(part: str) -> np.ndarray:
        return np.loadtxt(directory / f"{name}_{part}.txt", np.int64, delimiter=",", ndmin=1)

    return {
        "edges": read_table("A").T - 1,
        "labels": np.unique(read_table("graph_labels"), return_inverse=True)[1],
        "graph_of_node": read_table("graph_indicator") - 1,
    }


def read_attributed(directory: Path, name: str) -> Arrays:
    """Read a graph with node features from `name`.npz, in any of three layouts."""
    with (directory / f"{name}.npz").open("rb") as file:
        arrays = dict(np.load(file))

    def read_matrix(prefix: str) -> csr_array:
        parts = tuple(arrays[prefix + part] for part in ("data", "indices", "indptr"))
        return csr_array(parts, tuple(arrays[f"{prefix}shape"]))

    if "node_features" in arrays:  # Platonov et al.
        edges, x, labels = arrays["edges"].T, arrays["node_features"], arrays["node_labels"]
    elif "attr_data" in arrays:  # Shchur et al., with the features binarized as PyG does
        edges, x, labels = read_matrix("adj_").nonzero(), read_matrix("attr_") > 0, arrays["labels"]
    else:  # a converted copy, with the features in CSR form
        edges, x, labels = arrays["edges"].T, read_matrix(""), arrays["labels"]
    entries = coo_array(x)
    return {
        "edges": np.array(edges, np.int64),
        "labels": labels.astype(np.int64),
        "feature_shape": np.array(entries.shape),
        "feature_index": np.stack([entries.row, entries.col]),
        "feature_values": entries.data.astype(np.float32),
    }
