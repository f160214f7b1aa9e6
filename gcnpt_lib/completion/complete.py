"""Classify every node of a graph from a few labels, with no training run."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from scipy.special import betainc, ndtr
from torch import Tensor

from gcnpt_lib.completion.features import StackingFeatures
from gcnpt_lib.completion.folds import NO_FOLD, FoldMasks
from gcnpt_lib.completion.model import StackingModel
from gcnpt_lib.completion.pooling import pool_predictions, stack_inputs
from gcnpt_lib.completion.predictors import run_base_predictors
from gcnpt_lib.completion.ridge import predict_from_features
from gcnpt_lib.graph import Graph
from gcnpt_lib.preprocessing import preprocess_features
from gcnpt_lib.utils.runtime import Device, resolve_device

PAIRS_PER_CHUNK = 16_384  # (class, node) pairs: few enough to stay in the CPU's cache
SIGNIFICANCE_LEVEL = 0.01


@dataclass(frozen=True, eq=False)
class Completion:
    """The predictions of `complete_labels`, and an estimate of their accuracy.

    Attributes:
        probabilities: [nodes, classes], on the CPU. A labelled node has 1 at its own class.
        reached: [nodes], on the CPU. False where no path leads to a labelled node.
        accuracy: The accuracy under nested cross-validation, on at most 2,000 labels. A
            class's only label counts as an error. NaN if no class has two labels.
        majority_accuracy: The fraction of the labels that are of the most frequent class.
        is_above_majority: Whether a one-sided binomial test finds `accuracy` above
            `majority_accuracy` at the 1% level. False if `accuracy` is NaN.
        recall: For each class, the cross-validated fraction of its nodes that are predicted as it.
            NaN for a class with fewer than two labels.
        auc: For two classes, the cross-validated probability that a node of one class is ranked
            above a node of the other. Otherwise NaN.
        has_signal: Whether `is_above_majority`, or a rank-sum test at the 1% level finds that some
            class's probabilities rank its nodes above the rest. Unlike accuracy, this test detects
            a rare class.
    """

    probabilities: Tensor
    reached: Tensor
    accuracy: float
    majority_accuracy: float
    is_above_majority: bool
    recall: tuple[float, ...]
    auc: float
    has_signal: bool


@torch.no_grad()
def complete_labels(
    graph: Graph,
    nodes: Any,
    classes: Any,
    num_classes: int,
    device: Device = None,
    judge: StackingModel | None = None,
    features: Any = None,
) -> Completion:
    """Predict every node's class, given that node `nodes[i]` has class `classes[i]`.

    Time and memory are linear in the edges, in nodes times classes, and in the features.

    Args:
        graph: The graph.
        nodes: [labels], distinct node indices.
        classes: [labels], from 0 to `num_classes - 1`. A class with no label gets probability 0.
        num_classes: The number of columns of the probabilities.
        device: Where to compute. `None` selects the GPU if there is one.
        judge: A `StackingModel` to use in place of the shipped one.
        features: [nodes, features] in node order: an array, a tensor or a SciPy sparse matrix.
            NaN marks a missing value. Categorical values must be one-hot encoded.

    Raises:
        ValueError: If `nodes` or `classes` is empty, out of range or not integer, if a node is
            repeated, or if `features` has the wrong shape or an infinite value.
    """
    device = resolve_device(device)
    nodes, classes = torch.as_tensor(nodes, device=device), torch.as_tensor(classes, device=device)
    _check_labels(nodes, classes, graph.num_nodes, num_classes)
    nodes, classes = nodes.long(), classes.long()
    x = None if features is None else preprocess_features(features, graph.num_nodes).to(device)
    model = (judge or StackingModel.pretrained()).to(device).eval()
    present_classes, renumbered = classes.unique(return_inverse=True)
    masks = FoldMasks(graph.to(device), nodes, renumbered, nested=True)
    (final, *held_out), reached = predict_splits(masks, model, x)

    probabilities = torch.zeros(graph.num_nodes, num_classes, device=device)
    probabilities[:, present_classes] = final
    probabilities[nodes] = 0
    probabilities[nodes, classes] = 1
    majority_accuracy = int(classes.bincount().max()) / len(classes)
    accuracy, p_value = _estimate_accuracy(masks, held_out, majority_accuracy)
    is_above_majority = p_value < SIGNIFICANCE_LEVEL
    recall = torch.full((num_classes,), math.nan, dtype=torch.float64)
    recall[present_classes.cpu()], auc, rank_p_value = _score_classes(masks, held_out)
    return Completion(
        probabilities.cpu(),
        reached.cpu(),
        accuracy,
        majority_accuracy,
        is_above_majority,
        recall=tuple(recall.tolist()),
        auc=auc,
        has_signal=is_above_majority or rank_p_value < SIGNIFICANCE_LEVEL,
    )


def predict_splits(
    masks: FoldMasks, model: StackingModel, x: Tensor | None = None
) -> tuple[list[Tensor], Tensor]:
    """Run the method on each split of `masks`, with preprocessed features `x` or without.

    Returns:
        For each split, the class probabilities: of all nodes in the final split, and of the test
        labels in an outer split. Then the [nodes] mask of nodes with a path to a label.
    """
    predictions = run_base_predictors(masks)
    stacks = [StackingFeatures(masks, predictions, split) for split in masks.splits]
    targets = [masks.splits[0].nodes, *(split.test.index for split in masks.splits[1:])]
    logits = {
        stack.split.held_out_fold: _compute_logits(model, stack, index)
        for stack, index in zip(stacks, targets, strict=True)
    }
    if x is None or x.shape[1] == 0:
        return [values.softmax(1) for values in logits.values()], stacks[0].reached

    scores, probabilities = predict_from_features(masks, x), []
    for split, stack, index in zip(masks.splits, stacks, targets, strict=True):
        # Pooling needs the stacking model's own logits out of fold. The final split has them from
        # the outer splits. An outer split computes them from its own training labels.
        validation, split_scores = split.validation, scores[split.rows]
        out_of_fold = scores.new_zeros(len(validation.index), masks.num_classes)
        for fold in validation.folds.unique().tolist():
            in_fold = validation.folds == fold
            out_of_fold[in_fold] = (
                logits[fold]
                if split.held_out_fold == NO_FOLD
                else _compute_logits(model, stack, validation.index[in_fold], without_fold=fold)
            )
        counts = masks.class_counts[split.held_out_fold]
        inputs = stack_inputs(logits[split.held_out_fold], counts, split_scores[index])
        validation_inputs = stack_inputs(out_of_fold, counts, split_scores[validation.index])
        probabilities.append(pool_predictions(inputs, validation_inputs, validation.classes))
    return probabilities, stacks[0].reached


def compute_tie_aware_accuracy(scores: Tensor, classes: Tensor) -> Tensor:
    """[rows]: 1/k where the true class is one of k tied maxima of `scores`, and otherwise 0."""
    is_maximum = (scores >= scores.amax(1, keepdim=True) - 1e-5).float()
    return is_maximum.gather(1, classes[:, None])[:, 0] / is_maximum.sum(1)


def _compute_logits(
    model: StackingModel, stack: StackingFeatures, index: Tensor, without_fold: int = -1
) -> Tensor:
    statistics = stack.compute_statistics(without_fold)
    chunks = index.split(max(PAIRS_PER_CHUNK // stack.num_classes, 64))
    logits = [model(stack.compute_inputs(c, statistics), statistics.context) for c in chunks]
    return torch.cat(logits, 1).T


def _estimate_accuracy(
    masks: FoldMasks, held_out: list[Tensor], majority_accuracy: float
) -> tuple[float, float]:
    """The cross-validated accuracy, and the p-value of its excess over `majority_accuracy`."""
    if not held_out:
        return math.nan, math.nan
    classes = torch.cat([split.test.classes for split in masks.splits[1:]])
    correct = float(compute_tie_aware_accuracy(torch.cat(held_out), classes).sum())
    # A class's only label is never held out. It counts as an error, in proportion.
    num_labels, num_singletons = len(masks.classes), int((masks.classes.bincount() == 1).sum())
    trials = len(classes) * num_labels / (num_labels - num_singletons)
    # The binomial tail P(X >= correct), which is also defined for the fractions that ties give.
    p_value = float(betainc(correct, trials - correct + 1, majority_accuracy)) if correct else 1.0
    return correct / trials, p_value


def _score_classes(masks: FoldMasks, held_out: list[Tensor]) -> tuple[Tensor, float, float]:
    """The [classes] recall, the AUC of two classes, and the p-value of the best-ranked class."""
    if not held_out:
        return torch.full((masks.num_classes,), math.nan, dtype=torch.float64), math.nan, math.nan
    classes = torch.cat([split.test.classes for split in masks.splits[1:]]).cpu()
    scores = torch.cat(held_out).cpu()  # [labels, classes]
    counts = classes.bincount(minlength=masks.num_classes).double()
    is_correct = compute_tie_aware_accuracy(scores, classes).double()
    recall = classes.bincount(is_correct, masks.num_classes) / counts

    # Each fold has its own model, so labels are ranked within their fold (van Elteren's test).
    wins, pairs, variance = torch.zeros(3, masks.num_classes, dtype=torch.float64)
    sizes = [len(fold) for fold in held_out]
    for fold_scores, fold_classes in zip(scores.split(sizes), classes.split(sizes), strict=True):
        columns = fold_scores.T.contiguous()
        ordered = columns.sort().values
        ranks = sum(torch.searchsorted(ordered, columns, right=right) for right in (False, True))
        is_member = fold_classes == torch.arange(masks.num_classes)[:, None]
        members = is_member.sum(1)
        fold_pairs = members * (len(fold_classes) - members)
        wins += ((ranks * is_member).sum(1) - members**2) / 2  # a tie counts as half
        pairs += fold_pairs
        variance += fold_pairs * (len(fold_classes) + 1) / 12
    z_score = ((wins - pairs / 2 - 0.5) / variance.sqrt()).nan_to_num(0, 0, 0).max()
    is_binary = masks.num_classes == 2
    p_value = float(ndtr(-float(z_score))) * (1 if is_binary else masks.num_classes)  # Bonferroni
    return recall, float(wins[1] / pairs[1]) if is_binary else math.nan, p_value


def _check_labels(nodes: Tensor, classes: Tensor, num_nodes: int, num_classes: int) -> None:
    if nodes.dim() != 1 or nodes.shape != classes.shape:
        shapes = f"{[*nodes.shape]} and {[*classes.shape]}"
        raise ValueError(f"nodes and classes must be two lists of one length, got shapes {shapes}")
    if len(nodes) == 0:
        raise ValueError("nodes is empty: label completion needs at least one known label")
    for name, values, limit in ("nodes", nodes, num_nodes), ("classes", classes, num_classes):
        if values.is_floating_point() or values.dtype == torch.bool:
            raise ValueError(f"{name} must be integers, got {values.dtype}")
        low, high = int(values.min()), int(values.max())
        if low < 0 or high >= limit:
            raise ValueError(f"{name} must lie between 0 and {limit - 1}, got {low} to {high}")
    distinct, counts = nodes.unique(return_counts=True)
    if len(distinct) < len(nodes):
        raise ValueError(f"nodes lists node {int(distinct[counts.argmax()])} more than once")
