"""Checkpoints: safetensors files whose metadata holds the settings that rebuild the model."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from gcnpt_lib.utils.files import atomic_write
from gcnpt_lib.utils.runtime import use_seed

FORMAT_VERSION = 2  # adds settings for features and regression; each has a default for version 1
WEIGHTS_DIRECTORY = Path(__file__).parents[1] / "weights"


def save_checkpoint(
    model: nn.Module, path: Path | str, kind: str, settings: dict[str, Any]
) -> None:
    """Write `model`'s weights to `path`, with its `kind` and the `settings` that build it."""
    header = {"format_version": FORMAT_VERSION, "kind": kind, "settings": settings}
    header["weights_hash"] = compute_weights_hash(model)
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    with atomic_write(Path(path)) as temporary_path:
        temporary_path.write_bytes(save(tensors, {"gcnpt": json.dumps(header)}))


def load_checkpoint[Model: nn.Module](
    path: Path | str,
    kind: str,
    build_model: Callable[[dict[str, Any]], Model],
    renamed_keys: Mapping[str, str] | None = None,
) -> Model:
    """Build a model from the settings in a checkpoint, and load the checkpoint's weights.

    Args:
        path: A file that `save_checkpoint` wrote.
        kind: The kind that the file must declare.
        build_model: Maps the stored settings to a model.
        renamed_keys: Old prefix -> new prefix, for attributes renamed since the file was written.

    Raises:
        FileNotFoundError: If `path` is not a file.
        ValueError: If the file is corrupt, newer, of another kind, or holds NaN or infinity.
    """
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no checkpoint at {path}")
    with _wrap_checkpoint_errors(path), safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["gcnpt"])
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        is_newer = header["format_version"] > FORMAT_VERSION
    if is_newer:
        raise ValueError(f"{path} was written by a newer gcnpt: upgrade to open it")
    if header.get("kind") != kind:
        raise ValueError(f"{path} is a checkpoint of kind {header.get('kind')!r}, not {kind!r}")
    with _wrap_checkpoint_errors(path), use_seed(0):  # leaves the caller's generator as it is
        model = build_model(header["settings"])
        model.load_state_dict({_rename_key(k, renamed_keys or {}): v for k, v in tensors.items()})
        is_intact = header["weights_hash"] == _hash_tensors(tensors)
    if not is_intact:
        raise ValueError(f"{path} is damaged: its weights do not match their checksum")
    if invalid := [name for name, tensor in tensors.items() if not tensor.isfinite().all()]:
        raise ValueError(f"{path} holds NaN or infinite values, first in {invalid[0]}")
    return model


def compute_weights_hash(model: nn.Module) -> str:
    """Hash the names and values of `model`'s tensors. A file's bytes differ between saves."""
    return _hash_tensors(model.state_dict())


def _hash_tensors(tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return digest.hexdigest()[:16]


def _rename_key(key: str, renamed_keys: Mapping[str, str]) -> str:
    for old_prefix, new_prefix in renamed_keys.items():
        if key.startswith(old_prefix):
            return new_prefix + key.removeprefix(old_prefix)
    return key


@contextmanager
def _wrap_checkpoint_errors(path: Path | str) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path} is damaged or is not a gcnpt checkpoint") from error
