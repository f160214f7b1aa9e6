"""Ten benchmark graphs with node features, and their random 10/10/80 splits."""

import hashlib
import warnings
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pooch
import torch
from scipy.sparse import csr_array
from torch import Tensor

from gcnpt_lib import data
from gcnpt_lib.data import Dataset, Examples
from gcnpt_lib.graph import Graph

HETEROPHILOUS_URL = (
    "https://github.com/yandex-research/heterophilous-graphs/raw/"
    "a431395582e929d88271309716bea4fe24ce6318/data"
)
PYG_DATASETS = {
    "amazon_photo": ("Amazon", "Photo"),
    "amazon_computers": ("Amazon", "Computers"),
    "coauthor_cs": ("Coauthor", "CS"),
}
# (nodes, edges, features). The publishers' files have no known hash, so we check these.
EXPECTED_COUNTS = {
    "cora": (2_708, 5_278, 1_433),
    "citeseer": (3_327, 4_552, 3_703),
    "pubmed": (19_717, 44_324, 500),
    "amazon_photo": (7_650, 119_081, 745),
    "amazon_computers": (13_752, 245_861, 767),
    "coauthor_cs": (18_333, 81_894, 6_805),
    "texas": (183, 279, 1_703),
    "cornell": (183, 277, 1_703),
    "wisconsin": (251, 450, 1_703),
    "chameleon_filtered": (890, 8_854, 2_325),
}


@dataclass(frozen=True)
class AttributedSource:
    """The split `seed` of the graph `name`: a key of `EXPECTED_COUNTS`, or "demo-nodes"."""

    name: str
    seed: int = 0

    def load(self) -> Dataset:
        """A tenth of the nodes for training, a tenth for validation, and the rest for the test."""
        graph, _, labels = load_attributed_graph(self.name)
        order = torch.from_numpy(np.random.default_rng(self.seed).permutation(len(labels)))
        parts = order.tensor_split([len(order) // 10, len(order) // 5])
        indices = (part[labels[part] >= 0] for part in parts)  # CiteSeer has unlabelled nodes
        train, val, test = (Examples(graph, index, labels[index]) for index in indices)
        return Dataset(self.name, "node", int(labels.max()) + 1, (train,), val, test)

    def load_features(self) -> csr_array:
        """The [nodes, features] matrix."""
        return load_attributed_graph(self.name)[1]

    def identity(self) -> list[object]:
        """What a job's fingerprint covers: the split and the content of the data."""
        graph, x, labels = load_attributed_graph(self.name)
        arrays = [graph.edges.numpy(), labels.numpy(), x.data, x.indices.astype(np.int64)]
        return [self.seed, hashlib.sha256(b"".join(a.tobytes() for a in arrays)).hexdigest()]


@lru_cache(maxsize=2)
def load_attributed_graph(name: str) -> tuple[Graph, csr_array, Tensor]:
    """The graph, its features and its labels (-1 if unlabelled). Downloads on first use.

    Raises:
        ValueError: If `name` is unknown.
        DataError: If the files do not have the published numbers of nodes, edges and features.
    """
    if name == "demo-nodes":
        labels = data.node_labels(name)
        return data.load(name).test.graph, generate_word_counts(labels), labels
    if name not in EXPECTED_COUNTS:
        raise ValueError(f"name must be demo-nodes or one of {[*EXPECTED_COUNTS]}, got {name!r}")
    edges, x, classes = _read_arrays(name, data.data_home() / "attributed")
    graph = Graph.from_edge_index(edges.astype(np.int64), len(classes))
    counts = graph.num_nodes, graph.num_edges, x.shape[1]
    if counts != EXPECTED_COUNTS[name]:
        raise data.DataError(
            f"{name} must have (nodes, edges, features) = {EXPECTED_COUNTS[name]}, got {counts}: "
            f"delete its files in {data.data_home() / 'attributed'}"
        )
    return graph, csr_array(x, dtype=np.float32).sorted_indices(), torch.tensor(classes).long()


def generate_word_counts(classes: Tensor, num_words: int = 500, length: int = 20) -> csr_array:
    """[nodes, num_words]: documents of `length` words, of which a quarter depend on the class."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(num_words, 0.3), int(classes.max()) + 2)
    frequencies = 0.25 * topics[classes.numpy()] + 0.75 * topics[-1]
    return csr_array(rng.multinomial(length, frequencies), dtype=np.float32)


def _read_arrays(name: str, directory: Path) -> tuple[np.ndarray, csr_array, np.ndarray]:
    """The [2, edges] edge list, the features and the labels."""
    if name in data.NAMES:
        edges, x = data.load(name).test.graph.edges, data.node_features(name)
        return edges.numpy(), csr_array(x.numpy()), data.node_labels(name).numpy()
    if (path := directory / f"{name}.npz").exists():  # a local copy with the features in CSR form
        with np.load(path) as file:
            x = csr_array((file["data"], file["indices"], file["indptr"]), tuple(file["shape"]))
            return file["edges"].T, x, file["labels"]
    if name in PYG_DATASETS:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            from torch_geometric import datasets
        class_name, part = PYG_DATASETS[name]
        graph = getattr(datasets, class_name)(directory / class_name, part)[0]
        return graph.edge_index.numpy(), csr_array(graph.x.numpy()), graph.y.numpy()
    url = f"{HETEROPHILOUS_URL}/{name}.npz"
    with np.load(pooch.retrieve(url, None, f"{name}.npz", directory / "Heterophilous")) as file:
        return file["edges"].T, csr_array(file["node_features"]), file["node_labels"]
