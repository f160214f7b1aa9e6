"""The supervised GCN baselines for classification with node features."""

import warnings
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize
from torch import Tensor, nn

from gcnpt_course.studies.completion.attributed import AttributedSource
from gcnpt_lib.data import Dataset
from gcnpt_lib.experiment.records import Row
from gcnpt_lib.graph import Graph
from gcnpt_lib.utils import SparseMatrix, use_seed
from gcnpt_lib.utils.dropout import dropout


@dataclass(frozen=True)
class GcnSettings:
    """The defaults are the optimizer settings of Kipf and Welling (2017), with 64 hidden units."""

    num_layers: int = 2
    width: int = 64
    skip_connections: bool = False  # whether each layer adds a linear map of the node's own input
    normalize_features: bool = False  # whether each row of the features gets unit length
    weight_decay: float = 5e-4
    learning_rate: float = 0.01
    dropout: float = 0.5
    epochs: int = 200
    early_stopping_epochs: int = 50  # without a higher validation accuracy


TUNING_GRID = tuple(
    GcnSettings(skip_connections=skip_connections, normalize_features=normalize_features)
    for skip_connections, normalize_features in product((False, True), repeat=2)
)


class SparseInputGcn(nn.Module):
    """PyG's `models.GCN` on the library's kernels, with sparse features and optional skips."""

    def __init__(self, num_features: int, num_classes: int, settings: GcnSettings) -> None:
        super().__init__()
        self.settings = settings
        widths = [num_features, *[settings.width] * (settings.num_layers - 1), num_classes]
        num_maps = 1 + settings.skip_connections
        self.weights = nn.ParameterList(
            torch.cat([nn.init.xavier_uniform_(torch.empty(shape)) for _ in range(num_maps)], 1)
            for shape in pairwise(widths)
        )
        self.biases = nn.ParameterList(torch.zeros(width) for width in widths[1:])

    def forward(self, graph: Graph, x: SparseMatrix) -> Tensor:
        """[nodes, classes] logits."""
        h = x @ self.weights[0]
        for layer, bias in enumerate(self.biases):
            if layer > 0:
                h = dropout(h.relu(), self.settings.dropout, self.training) @ self.weights[layer]
            messages, *skip = h.split(len(bias), 1)
            h = sum(skip, graph.propagate(messages) + bias)
        return h


def score_gcn(data: AttributedSource, grid: tuple[GcnSettings, ...], device: torch.device) -> Row:
    """Train with each of the settings in `grid`, and report the run that validates best."""
    dataset, x = data.load(), data.load_features()
    with use_seed(data.seed):
        rows = [train_gcn(dataset, x, settings, device) for settings in grid]
    return max(rows, key=lambda row: row["val"])


def train_gcn(dataset: Dataset, x: csr_array, settings: GcnSettings, device: torch.device) -> Row:
    """The validation and test accuracy (%) at the epoch that validates best."""
    features = convert_features(normalize(x) if settings.normalize_features else x, device)
    graph = dataset.test.graph.to(device)
    (train_index, train_labels), (val_index, val_labels), (test_index, test_labels) = (
        (split.index.to(device), split.labels.to(device))
        for split in (dataset.train[0], dataset.val, dataset.test)
    )
    model = SparseInputGcn(x.shape[1], dataset.num_classes, settings).to(device)
    optimizer = _create_optimizer(model, settings)
    best_val, best_test, best_epoch = -1.0, 0.0, 0
    for epoch in range(settings.epochs):
        optimizer.zero_grad()
        F.cross_entropy(model.train()(graph, features)[train_index], train_labels).backward()
        optimizer.step()
        with torch.no_grad():
            predictions = model.eval()(graph, features).argmax(1)
        val = float((predictions[val_index] == val_labels).float().mean())
        best_epoch = epoch if val > best_val else best_epoch
        if val >= best_val:  # of equal epochs, keep the longest trained
            best_val, best_test = (
                val,
                float((predictions[test_index] == test_labels).float().mean()),
            )
        if epoch - best_epoch == settings.early_stopping_epochs:
            break
    return {
        "val": 100 * best_val,
        "test": 100 * best_test,
        "settings": f"layers={settings.num_layers} skip={settings.skip_connections} "
        f"normalize={settings.normalize_features}",
    }


def train_pyg_gcn(dataset: Dataset, x: Tensor, settings: GcnSettings = GcnSettings()) -> Tensor:
    """Train PyG's own GCN on dense `x`, with no validation pass. Returns every node's logits."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from torch_geometric.nn.models import GCN

    [train] = dataset.train
    sizes = x.shape[1], settings.width, settings.num_layers, dataset.num_classes
    model = GCN(*sizes, dropout=settings.dropout, cached=True)
    optimizer = _create_optimizer(model, settings)
    for _ in range(settings.epochs):
        optimizer.zero_grad()
        F.cross_entropy(model(x, train.graph.edge_index)[train.index], train.labels).backward()
        optimizer.step()
    return model.eval()(x, train.graph.edge_index).detach()


def convert_features(x: csr_array, device: torch.device) -> SparseMatrix:
    """`x` as the library's sparse matrix, on `device`."""
    arrays = x.indptr.astype(np.int64), x.indices.astype(np.int64), x.data
    row_start, columns, values = (torch.tensor(array, device=device) for array in arrays)
    return SparseMatrix(row_start, columns, values, x.shape[1])


def _create_optimizer(model: nn.Module, settings: GcnSettings) -> torch.optim.Optimizer:
    return torch.optim.Adam(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )
