"""The supervised baseline on node features: PyG's GCN, and one function that trains it."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnpt_course.studies.baselines.selection import score_best
from gcnpt_lib.data.dataset import Dataset


@dataclass(frozen=True)
class GcnSettings:
    """The defaults are the optimizer settings of Kipf and Welling (2017), with 64 hidden units."""

    num_layers: int = 2
    width: int = 64
    skip_connections: bool = False  # whether each layer adds a linear map of the node's own input
    feature_norm: int | None = None  # 1 or 2 scales each row of the features to that unit norm
    sparse_features: bool = True  # whether the first layer multiplies a CSR or a dense matrix
    weight_decay: float = 5e-4
    learning_rate: float = 0.01
    dropout: float = 0.5  # of the hidden units
    input_dropout: float = 0.0  # of the features
    epochs: int = 200
    early_stopping_epochs: int | None = 50  # without a higher accuracy; None skips validation


KIPF_WELLING = GcnSettings(width=16, feature_norm=1, input_dropout=0.5)
TUNING_GRID = tuple(
    GcnSettings(skip_connections=skip_connections, feature_norm=feature_norm)
    for skip_connections, feature_norm in product((False, True), (None, 2))
)


class SkipConnection(nn.Module):
    """A PyG convolution plus a linear map of each node's own input."""

    def __init__(self, convolution: nn.Module, in_width: int, out_width: int) -> None:
        super().__init__()
        self.convolution, self.linear = convolution, nn.Linear(in_width, out_width, bias=False)
        nn.init.xavier_uniform_(self.linear.weight)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.convolution(x, edge_index, edge_weight) + self.linear(x)


def create_gcn(num_features: int, num_classes: int, settings: GcnSettings) -> nn.Module:
    """Return PyG's `GCN`, which caches the normalized adjacency of the first graph it sees."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from torch_geometric.nn.models import GCN  # deferred: the import takes seconds

    sizes = num_features, settings.width, settings.num_layers, num_classes
    model = GCN(*sizes, dropout=settings.dropout, cached=True)
    if settings.skip_connections:
        model.convs = nn.ModuleList(
            SkipConnection(conv, conv.in_channels, conv.out_channels) for conv in model.convs
        )
    return model


def train_gcn(
    dataset: Dataset,
    x: Tensor,
    settings: GcnSettings = GcnSettings(),
    device: torch.device | str = "cpu",
) -> Tensor:
    """Train a GCN on the node classification task `dataset`, with torch's global random state.

    Args:
        dataset: The graph and its splits. No test label is read.
        x: [num_nodes, num_features] dense features.
        settings: The architecture and the optimizer's settings.
        device: Where the model is trained.

    Returns:
        [num_nodes, num_classes] probabilities on the CPU, from the epoch that validates best.
    """
    [train], val = dataset.train, dataset.val
    edge_index, x = train.graph.edge_index.to(device), x.to(device)
    if settings.feature_norm:
        x = F.normalize(x, p=settings.feature_norm)
    if settings.sparse_features:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # CSR is in beta
            x = x.to_sparse_csr()
    train_index, train_labels = train.index.to(device), train.labels.to(device)
    model = create_gcn(x.shape[1], dataset.num_classes, settings).to(device)
    optimizer = torch.optim.Adam(
        model.parameters(), settings.learning_rate, weight_decay=settings.weight_decay, fused=True
    )

    @torch.no_grad()
    def predict_probabilities() -> Tensor:
        return model.eval()(x, edge_index).softmax(1).cpu()

    best_probabilities, best_count, best_epoch = None, -1, 0
    for epoch in range(settings.epochs):
        optimizer.zero_grad()
        logits = model.train()(_drop_features(x, settings.input_dropout), edge_index)
        F.cross_entropy(logits[train_index], train_labels).backward()
        optimizer.step()
        if settings.early_stopping_epochs is None:
            continue
        probabilities = predict_probabilities()
        correct_count = int((probabilities[val.index].argmax(1) == val.labels).sum())
        if correct_count > best_count:
            best_epoch = epoch
        if correct_count >= best_count:  # of equal epochs, keep the longest trained
            best_probabilities, best_count = probabilities, correct_count
        if epoch - best_epoch == settings.early_stopping_epochs:
            break
    return predict_probabilities() if best_probabilities is None else best_probabilities


def score_gcn(
    dataset: Dataset, x: Tensor, grid: Iterable[GcnSettings], device: torch.device | str = "cpu"
) -> dict[str, float]:
    """Train with each of `grid`. Return the best `val` accuracy (%), its `test` and `setting`."""
    rows = []
    for index, settings in enumerate(grid):
        probabilities = train_gcn(dataset, x, settings, device)
        predictions = probabilities[dataset.val.index], probabilities[dataset.test.index]
        rows.append(score_best(dataset, [predictions]) | {"setting": index})
    return max(rows, key=lambda row: row["val"])


def _drop_features(x: Tensor, rate: float) -> Tensor:
    if not rate or x.layout == torch.strided:
        return F.dropout(x, rate)
    dropped = x.clone()
    F.dropout(dropped.values(), rate, inplace=True)
    return dropped
