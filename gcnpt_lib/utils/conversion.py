"""Tensors from other libraries' objects. Duck typing avoids importing those libraries."""

from typing import Any

import torch
from torch import Tensor


def is_pyg_data(value: Any) -> bool:
    """Whether `value` is a PyG `Data` or `Batch`."""
    return hasattr(value, "edge_stores")


def get_pyg_edges(data: Any) -> tuple[Tensor, Tensor | None]:
    """Return the [2, num_edges] edges of a PyG `Data`, and their weights if it has any.

    Raises:
        ValueError: If `data` has neither `edge_index` nor `adj_t`.
    """
    if getattr(data, "edge_index", None) is not None:
        weights = getattr(data, "edge_weight", None)
        return data.edge_index, None if weights is None else weights.detach().reshape(-1)
    adjacency = getattr(data, "adj_t", None)  # the transpose, as `ToSparseTensor` leaves it
    if adjacency is None:
        raise ValueError(f"the {type(data).__name__} has no edges: set its edge_index or adj_t")
    if not isinstance(adjacency, Tensor):  # a SparseTensor of the package torch-sparse
        adjacency = adjacency.to_torch_sparse_coo_tensor()
    entries = adjacency.detach().to_sparse_coo().coalesce()
    values = entries.values()
    return entries.indices().flip(0), values if values.dim() == 1 else None


def convert_features(values: Any, row_count: int, name: str) -> Tensor:
    """Convert an array or tensor to [row_count, width] floats, with NaN as its column's median.

    Raises:
        ValueError: If the parameter `name` has another shape, or an infinite value.
    """
    x = torch.as_tensor(values).detach().to_dense().float()
    x = x[:, None] if x.dim() == 1 else x
    if x.dim() != 2 or len(x) != row_count:
        raise ValueError(f"{name} must have shape [{row_count}, features], got {[*x.shape]}")
    if x.sum().isfinite():  # one pass, with no mask as large as `x`
        return x
    if x.isinf().any():
        raise ValueError(f"{name} must be finite in float32, or NaN where a value is missing")
    return x.where(~x.isnan(), x.nanmedian(0).values.nan_to_num())
