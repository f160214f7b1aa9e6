"""Dividing a task's examples into training, validation and test sets."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gcnpt_lib.io import EdgeList

SPLIT_NAMES = ("training", "validation", "test")


def split_randomly(labels: Tensor, held_out: tuple[float, float], seed: int) -> list[Tensor]:
    """Return the positions of each split. Classes are stratified, and training keeps every one."""
    if min(held_out) <= 0 or sum(held_out) >= 1:
        raise ValueError(f"held_out must be two positive fractions with a sum < 1, got {held_out}")
    classes = labels if labels.dim() == 1 else torch.zeros(len(labels), dtype=torch.long)
    order = torch.randperm(len(classes), generator=torch.Generator().manual_seed(seed))
    parts = []
    for members in order[classes[order].argsort(stable=True)].split(classes.bincount().tolist()):
        limit = (len(members) - 1) // 2
        num_val, num_test = (min(max(1, round(f * len(members))), limit) for f in held_out)
        parts.append(members.split([len(members) - num_val - num_test, num_val, num_test]))
    split = [torch.cat(part).sort().values for part in zip(*parts, strict=True)]
    if not len(split[1]):
        raise ValueError("a split needs a class with at least three labels, and none has")
    return split


def read_split(split: Sequence[Any], find_keys: Callable[[Any], Tensor]) -> list[Tensor]:
    """Convert each of the user's three splits to distinct integer keys, with `find_keys`.

    Raises:
        ValueError: If there are not three, or one is empty, or two overlap.
    """
    if len(split) != 3 or not all(len(part) for part in split):
        raise ValueError("split must be (training, validation, test), and none may be empty")
    keys = [find_keys(part).unique() for part in split]
    for first, second in ((0, 1), (0, 2), (1, 2)):
        if count := int(torch.isin(keys[first], keys[second]).sum()):
            names = f"{SPLIT_NAMES[first]} and {SPLIT_NAMES[second]}"
            raise ValueError(f"split: the {names} sets share examples ({count:,})")
    return keys


def find_positions(labelled_keys: Tensor, split_keys: list[Tensor]) -> list[Tensor]:
    """Return each split's positions in `labelled_keys`. Unlabelled examples are left out."""
    positions = [torch.isin(labelled_keys, keys).nonzero()[:, 0] for keys in split_keys]
    for name, part in zip(SPLIT_NAMES, positions, strict=True):
        if not len(part):
            raise ValueError(f"split: the {name} set has no labelled example")
    return positions


def convert_mask(part: Any, nodes: EdgeList | int, labels: Any = None) -> Any:
    """Convert a Boolean mask, such as PyG's `train_mask`, to the ids that it selects.

    A mask has no ids, so like a list of `labels` it needs `nodes` to have one plausible order.
    """
    values = part.tolist() if hasattr(part, "tolist") else list(part)
    if not all(isinstance(value, bool | np.bool_) for value in values):
        return values
    if isinstance(part, pd.Series) and not isinstance(nodes, int):  # it names its own rows
        has_row_numbers = isinstance(labels, pd.DataFrame) and part.index.name is None
        if has_row_numbers and labels.shape[1] > 1 and part.index.equals(labels.index):
            raise ValueError("split: the mask's index may hold row numbers; give the nodes' ids")
        return part.index[part.to_numpy(bool)].tolist()
    count = nodes if isinstance(nodes, int) else len(nodes.ids)
    if len(values) != count:
        raise ValueError(f"split: a mask must have {count:,} entries, got {len(values):,}")
    ids = range(count) if isinstance(nodes, int) else nodes.get_row_ids(count, "split")
    return [node for node, is_selected in zip(ids, values, strict=True) if is_selected]
