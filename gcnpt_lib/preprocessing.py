"""Turn any numeric node features into at most `MAX_WIDTH` principal components.

One rule serves word counts, one-hot categories and measurements in any unit, and no label is used.
"""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn

from gcnpt_lib.utils.sparse import SparseMatrix

MAX_WIDTH = 256
NUM_POWER_ITERATIONS = 2
BLOCK_ROWS = 1024

Matrix = Any  # a NumPy array or a SciPy sparse array: both have the operators used here


def preprocess_features(features: Any, num_nodes: int) -> Tensor:
    """Impute, scale and compress node features.

    Args:
        features: [num_nodes, features], an array, a tensor or a SciPy sparse matrix. NaN marks a
            missing value.
        num_nodes: The expected number of rows.

    Returns:
        [num_nodes, width] principal components on the CPU, by decreasing variance. The width is 0
        if every column is constant.

    Raises:
        ValueError: If `features` has the wrong shape, is not real-valued or has an infinite value.
    """
    return FeatureCompressor.fit(_convert_matrix(features, num_nodes))[1]


class FeatureCompressor(nn.Module):
    """The map that `preprocess_features` fits, which a saved model applies to other graphs."""

    median: Tensor
    factor: Tensor  # brings a column's typical values to the linear range of `compress_outliers`
    basis: Tensor
    shift: Tensor

    def __init__(self, num_features: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.register_buffer("median", torch.zeros(num_features))
        self.register_buffer("factor", torch.zeros(num_features))
        self.register_buffer("basis", torch.zeros(num_features, width))
        self.register_buffer("shift", torch.zeros(width))

    @classmethod
    def fit(cls, x: Matrix) -> tuple["FeatureCompressor", Tensor]:
        """Return the compressor of the [num_nodes, features] `x`, and its output for `x`."""
        is_dense = 2 * (x != 0).sum(0) > x.shape[0]  # NaN counts as non-zero
        *blocks, median = center_columns(x, is_dense)
        scaled, is_kept, factors, weights = zip(*map(scale_columns, blocks), strict=True)
        z, basis, mean = compute_principal_components(*scaled)
        columns = np.concatenate([np.flatnonzero(is_dense), np.flatnonzero(~is_dense)])
        columns = columns[np.concatenate(is_kept)]
        compressor = cls(x.shape[1], z.shape[1])
        compressor.median[is_dense] = median.float()
        compressor.factor[columns] = torch.from_numpy(np.concatenate(factors)).float()
        compressor.basis[columns] = torch.from_numpy(np.concatenate(weights)[:, None]) * basis
        compressor.shift -= mean
        return compressor, z

    def forward(self, x: Tensor) -> Tensor:
        """[num_nodes, num_features] -> [num_nodes, width], in blocks that stay in the cache."""
        blocks = ((rows - self.median).mul_(self.factor) for rows in x.split(BLOCK_ROWS))
        return torch.cat([compress_outliers(rows) @ self.basis for rows in blocks]) + self.shift


def center_columns(x: Matrix, is_dense: np.ndarray) -> tuple[Matrix, Matrix, Tensor]:
    """Subtract each column's median, and impute it where the value is NaN.

    Unlike the mean, the median of a mostly zero column is zero, so such columns stay sparse.

    Returns:
        The dense columns and the sparse columns, in float32, and the dense ones' medians.
    """
    dense, sparse = x[:, is_dense], scipy.sparse.csr_array(x[:, ~is_dense], dtype=np.float32)
    dense = torch.from_numpy(dense.toarray() if scipy.sparse.issparse(dense) else dense)
    median = dense.nanmedian(0).values
    dense = dense.sub_(median).float().nan_to_num_()
    np.nan_to_num(sparse.data, copy=False)
    return dense.numpy(), sparse, median


def compress_outliers(x: Tensor) -> Tensor:
    """In place: linear for small values, logarithmic for large ones, bounded for huge ones."""
    return x.asinh_().div_(3).tanh_()


def scale_columns(x: Matrix) -> tuple[Matrix, np.ndarray, np.ndarray, np.ndarray]:
    """Compress outliers, and weight each column by its inverse document frequency (IDF).

    The non-zero values of a column end with a mean square equal to its IDF, which is 1 for a
    continuous column and larger for a rare word. All-zero columns are dropped.

    Returns:
        The scaled columns; which columns those are; their factors before and after compression.
    """
    counts = (x != 0).sum(0)
    is_kept = counts > 0
    x, counts = x[:, is_kept], counts[is_kept].astype(np.float32)
    # A power mean near the geometric one, which neither huge nor tiny outliers dominate.
    typical = ((abs(x) ** (1 / 16)).sum(0) / counts) ** 16
    factor = 0.25 / typical.clip(1e-30)
    with np.errstate(over="ignore"):  # tanh maps infinity to 1
        x = x * factor
    compress_outliers(torch.from_numpy(x.data if scipy.sparse.issparse(x) else x))
    idf = 1 + np.log(x.shape[0] / counts)
    weight = np.sqrt(idf * counts / (x * x).sum(0))
    return x * weight, is_kept, factor, weight


def compute_principal_components(
    dense_columns: Matrix, sparse_columns: Matrix
) -> tuple[Tensor, Tensor, Tensor]:
    """PCA of the two blocks X side by side, by randomized subspace iteration.

    Returns:
        The components `X @ basis - mean`, the basis and the mean.
    """
    dense, csr = torch.from_numpy(dense_columns), scipy.sparse.csr_array(sparse_columns)
    row_start, columns = (torch.from_numpy(a).long() for a in (csr.indptr, csr.indices))
    sparse = SparseMatrix(row_start, columns, torch.from_numpy(csr.data), csr.shape[1])
    num_nodes, widths = len(dense), [dense.shape[1], csr.shape[1]]
    if sum(widths) == 0:
        return dense, torch.zeros(0, 0), torch.zeros(0)

    def project(basis: Tensor) -> tuple[Tensor, Tensor]:
        dense_basis, sparse_basis = basis.split(widths)
        z = dense @ dense_basis
        if len(sparse_basis):
            z += sparse @ sparse_basis
        mean = z.mean(0)
        return z.sub_(mean), mean

    width = min(MAX_WIDTH, num_nodes)
    if sum(widths) <= width:
        basis = torch.eye(sum(widths))
    else:
        basis = torch.randn(sum(widths), width, generator=torch.Generator().manual_seed(0))
        for _ in range(NUM_POWER_ITERATIONS):
            z, _ = project(basis)
            basis = torch.linalg.qr(torch.cat([dense.T @ z, sparse.transpose() @ z])).Q
    z, mean = project(basis)
    variances, rotation = torch.linalg.eigh((z.T @ z).double())
    rotation = rotation[:, variances > 1e-6 * variances[-1]].flip(1).float()
    z = z @ rotation
    # An eigenvector's sign is arbitrary. Positive skewness fixes it on every platform.
    signs = torch.where(z.pow(3).sum(0) < 0, -1, 1)
    return z.mul_(signs), basis @ rotation * signs, mean @ rotation * signs


def _convert_matrix(features: Any, num_nodes: int) -> Matrix:
    if isinstance(features, Tensor):
        features = features.detach().cpu()
        if features.layout != torch.strided:
            coo = features.to_sparse_coo().coalesce()
            entries = coo.values().double().numpy(), tuple(coo.indices().numpy())
            features = scipy.sparse.coo_array(entries, shape=coo.shape)
        elif features.is_floating_point() and features.dtype != torch.float64:
            features = features.float()  # NumPy has no bfloat16
    is_sparse = scipy.sparse.issparse(features)
    x = scipy.sparse.csr_array(features) if is_sparse else np.asarray(features)
    if x.ndim != 2 or x.shape[0] != num_nodes:
        raise ValueError(f"features must have shape [{num_nodes}, features], got {[*x.shape]}")
    if x.dtype.kind not in "biuf":
        raise ValueError(f"features must be real numbers, got dtype {x.dtype}")
    x = x.astype(np.result_type(x.dtype, np.float32), copy=False)
    if (np.abs(x.data if is_sparse else x) > 1e37).any():
        raise ValueError("features must be finite (at most 1e37 in magnitude) or NaN")
    return x
