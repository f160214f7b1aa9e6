"""Kernels, optimizers, checkpoints, devices and seeds."""

from typing import TYPE_CHECKING

from gcnpt_lib.utils.files import atomic_write
from gcnpt_lib.utils.lazy import export_lazily

if TYPE_CHECKING:
    from gcnpt_lib.utils.checkpoint import compute_weights_hash
    from gcnpt_lib.utils.runtime import Device, resolve_device, use_seed
    from gcnpt_lib.utils.sparse import SparseMatrix

__all__ = [
    "Device",
    "SparseMatrix",
    "atomic_write",
    "compute_weights_hash",
    "resolve_device",
    "use_seed",
]
__getattr__ = export_lazily(
    __name__,
    {
        "checkpoint": ["compute_weights_hash"],
        "runtime": ["Device", "resolve_device", "use_seed"],
        "sparse": ["SparseMatrix"],
    },
)
