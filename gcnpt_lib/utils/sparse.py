"""The product of a constant sparse matrix and a dense one, the core operation of a GCN layer."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnpt_lib.utils.acceleration import is_accelerated


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A matrix in CSR format: row `i` holds the entries `row_start[i] : row_start[i + 1]`.

    `matrix @ dense` is differentiable in `dense`. It adds each row's terms in a fixed order, so
    that it repeats exactly on a GPU, which cuSPARSE and `index_add` do not guarantee.
    """

    row_start: Tensor  # [num_rows + 1]
    columns: Tensor  # [num_entries]
    values: Tensor  # [num_entries]
    num_columns: int
    symmetric: bool = False

    @classmethod
    def from_index(cls, index: Tensor, num_columns: int) -> SparseMatrix:
        """Build the one-hot matrix S for which `S @ h` is `h[index]`.

        `S.transpose() @ x` then sums the rows of `x` that share a value of `index`.
        """
        row_start = torch.arange(len(index) + 1, device=index.device)
        values = torch.ones(len(index), device=index.device)
        return cls(row_start, index.contiguous(), values, num_columns)

    @property
    def num_rows(self) -> int:
        return self.row_start.shape[0] - 1

    @property
    def rows(self) -> Tensor:
        """[num_entries]: the row of each entry."""
        return torch.repeat_interleave(self.row_start.diff(), output_size=len(self.columns))

    def __matmul__(self, dense: Tensor) -> Tensor:
        """[..., num_columns, width] -> [..., num_rows, width]."""
        self.validate_operand(dense)
        return _SparseProduct.apply(self, dense)

    def validate_operand(self, dense: Tensor) -> None:
        """Raise a ValueError unless `dense` has `num_columns` rows. The kernels do not check."""
        if dense.dim() < 2 or dense.shape[-2] != self.num_columns:
            raise ValueError(f"expected shape [{self.num_columns}, width], got {[*dense.shape]}")
        if dense.device != self.values.device:
            raise ValueError(f"expected a tensor on {self.values.device}, got {dense.device}")

    def transpose(self) -> SparseMatrix:
        """Return the transpose, which is computed once."""
        return self if self.symmetric else self._transposed

    @cached_property
    def _transposed(self) -> SparseMatrix:
        sorted_columns, order = self.columns.sort(stable=True)
        row_start = compute_row_starts(sorted_columns, self.num_columns)
        return SparseMatrix(row_start, self.rows[order], self.values[order], self.num_rows)

    def select_rows(self, index: Tensor) -> SparseMatrix:
        """Return the matrix whose row `i` is row `index[i]` of this one."""
        entries, starts = find_row_entries(self.row_start, index)
        return SparseMatrix(starts, self.columns[entries], self.values[entries], self.num_columns)

    def reindex_columns(self, new_index: Tensor, num_columns: int) -> SparseMatrix:
        """Move column `j` to `new_index[j]`. Columns with the same new index are summed."""
        columns = new_index.index_select(0, self.columns)
        return replace(self, columns=columns, num_columns=num_columns, symmetric=False)

    def to_dense(self) -> Tensor:
        dense = self.values.new_zeros(self.num_rows, self.num_columns)
        return dense.index_put((self.rows, self.columns), self.values, accumulate=True)


def compute_row_starts(sorted_rows: Tensor, num_rows: int) -> Tensor:
    """[num_rows + 1]: the offset of each row in a list of entries that is sorted by row."""
    return torch.searchsorted(sorted_rows, torch.arange(num_rows + 1, device=sorted_rows.device))


def find_row_entries(row_start: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return the entries of `rows` of a CSR matrix, and each row's offset among those entries."""
    lengths = row_start[rows + 1] - row_start[rows]
    starts = F.pad(lengths.cumsum(0), (1, 0))
    shift = (row_start[rows] - starts[:-1]).repeat_interleave(lengths)
    return shift + torch.arange(len(shift), device=shift.device), starts


def gather_rows(h: Tensor, index: Tensor) -> Tensor:
    """Return `h[index]` for `h` of shape [rows, width], with a deterministic backward pass."""
    return (SparseMatrix.from_index(index.flatten(), len(h)) @ h).unflatten(0, index.shape)


@cache
def has_triton(device: torch.device) -> bool:
    """Triton ships with PyTorch for Linux only, and needs a C compiler and a recent GPU."""
    index, ones = torch.arange(2, device=device), torch.ones(1, 1, device=device)
    try:
        from gcnpt_lib.utils.sparse_triton import multiply_csr

        return bool(multiply_csr(index, index[:1], ones[0], ones) == 1)
    except Exception:  # the compiler's errors have no common base class
        return False


def multiply_constant(matrix: SparseMatrix, dense: Tensor) -> Tensor:
    """Compute `matrix @ dense` outside autograd."""
    is_supported = dense.is_cuda and dense.dtype != torch.float64
    if is_supported and is_accelerated() and has_triton(dense.device):
        from gcnpt_lib.utils.sparse_triton import multiply_csr

        return multiply_csr(matrix.row_start, matrix.columns, matrix.values, dense)
    # Each output row is a weighted sum of input rows, which is what `embedding_bag` computes.
    by_row = dense.detach().movedim(-2, 0)  # leading dimensions become extra columns
    product = F.embedding_bag(
        matrix.columns,
        by_row.flatten(1).contiguous(),  # a strided input takes a kernel that is 25 times slower
        matrix.row_start,
        mode="sum",
        per_sample_weights=matrix.values.to(dense.dtype),
        include_last_offset=True,
    )
    return product if dense.dim() == 2 else product.unflatten(1, by_row.shape[1:]).movedim(0, -2)


class _SparseProduct(torch.autograd.Function):
    """The gradient of `M @ h` is the same product with the transpose of M."""

    @staticmethod
    def forward(matrix: SparseMatrix, dense: Tensor) -> Tensor:
        return multiply_constant(matrix, dense)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[SparseMatrix, Tensor], output: Tensor) -> None:
        ctx.matrix = inputs[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[None, Tensor]:
        return None, ctx.matrix.transpose() @ gradient

    @staticmethod
    def vmap(info: Any, in_dims: Any, matrix: SparseMatrix, dense: Tensor) -> tuple[Tensor, int]:
        """Stacked models share the matrix, so one product serves them all."""
        return matrix @ dense.movedim(in_dims[1], 0), 0


# `apply` inspects `forward` on each call, which takes as long as a small kernel.
_SparseProduct.forward.__signature__ = inspect.signature(_SparseProduct.forward)  # type: ignore[attr-defined]
