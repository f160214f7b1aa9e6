"""A trained model's test scores, beside those of the best constant prediction."""

import torch
from torch import Tensor

from gcnpt_lib.adapt import metrics
from gcnpt_lib.data.dataset import Objective

MIN_LIKED_CLASS = 3  # four stars: this rating and higher ones count as "like"
MIN_Z_SCORE = 1.645  # a one-sided test at the 5% level


def compute_test_scores(
    objective: Objective, predictions: Tensor, labels: Tensor, threshold: float, is_rating: bool
) -> dict[str, float]:
    """Compute the test metrics that `Adapted.score` describes.

    Args:
        objective: The kind of labels.
        predictions: [num_examples, num_classes] probabilities or values.
        labels: As in `Examples`.
        threshold: For a multi-label task, the one chosen on validation data.
        is_rating: Adds `test_like` (accuracy on four stars or more) and `test_rmse`.
    """
    scores: dict[str, Tensor | float] = {}
    if objective == "multilabel":
        scores["test"] = metrics.compute_micro_f1(predictions.double() >= threshold, labels)
        scores["test_at_half"] = metrics.compute_micro_f1(predictions >= 0.5, labels)
        scores["threshold"] = threshold
    else:
        scores["test"] = metrics.compute_validation_score(objective, predictions, labels)
    if objective == "regression":
        scores["test_rmse"] = (predictions - labels).double().square().nanmean(0).sqrt().nanmean()
    elif objective in ("link", "multilabel") or predictions.shape[1] == 2:
        scores["test_auc"] = 100 * compute_aucs(predictions, labels)[0].nanmean()
    if is_rating:
        is_liked = predictions[:, MIN_LIKED_CLASS:].sum(1) > 0.5
        ratings = torch.arange(predictions.shape[1], device=predictions.device)
        expected_rating = predictions @ ratings.to(predictions.dtype)
        scores["test_like"] = metrics.compute_accuracy(is_liked, labels >= MIN_LIKED_CLASS)
        scores["test_rmse"] = (expected_rating - labels).square().mean().sqrt()
    return {name: float(score) for name, score in scores.items()}


def compute_baseline_scores(
    objective: Objective, predictions: Tensor, labels: Tensor, is_rating: bool
) -> dict[str, float]:
    """Score the constant that fits `labels` best, as `baseline`, `baseline_auc` and so on."""
    constant = (
        metrics.expand_labels(predictions, labels).nanmean(0).nan_to_num().expand_as(predictions)
    )
    is_multilabel = objective == "multilabel"
    threshold = float(metrics.find_best_threshold(constant, labels)[0]) if is_multilabel else 0.5
    scores = compute_test_scores(objective, constant, labels, threshold, is_rating)
    names = [name for name in ("test", "test_auc", "test_like", "test_rmse") if name in scores]
    return {name.replace("test", "baseline"): scores[name] for name in names}


def describe_weakness(
    objective: Objective, predictions: Tensor, labels: Tensor, scores: dict[str, float]
) -> str:
    """Return a warning if the model with these `scores` is no better than a constant, or ""."""
    suffix = "_rmse" if objective == "regression" else "_auc" if "test_auc" in scores else ""
    test, baseline = (scores[f"{name}{suffix}"] for name in ("test", "baseline"))
    if (suffix or test > baseline) and is_above_baseline(objective, predictions, labels):
        return ""
    return (
        f"test{suffix} is {test:.3g} and baseline{suffix} is {baseline:.3g}: the model is no "
        f"better than a constant prediction, or {len(labels):,} examples are too few to tell"
    )


def is_above_baseline(objective: Objective, predictions: Tensor, labels: Tensor) -> bool:
    """Whether `predictions` beat a constant by more than chance explains.

    Classes are judged by their AUC, because a useful model of a rare class can have the majority
    class's accuracy. A regression is judged by its squared errors.
    """
    if objective == "regression":
        constant = metrics.compute_squared_errors(labels.nanmean(0).nan_to_num(), labels)
        gains = constant - metrics.compute_squared_errors(predictions, labels)
        gains = (gains / constant.sum(0).clamp(min=1e-30)).sum(1)  # targets count equally
        return bool(gains.mean() > MIN_Z_SCORE * gains.std(correction=0) / len(gains) ** 0.5)
    areas, variances = compute_aucs(predictions, labels)
    if labels.dim() == 1 and (~areas.isnan()).sum() == 2:  # the second AUC repeats the first
        variances = 2 * variances
    return bool(
        ((areas - 0.5) / variances).nansum() > MIN_Z_SCORE * (1 / variances).nansum().sqrt()
    )


def compute_aucs(probabilities: Tensor, labels: Tensor) -> Tensor:
    """[2, num_classes]: each one-vs-rest ROC AUC, from 0 to 1, and its variance under chance.

    Ties count half. A class with no positive or no negative example has NaN for both.
    """
    results = probabilities.new_full((2, probabilities.shape[1]), torch.nan, dtype=torch.float64)
    for index, targets in enumerate(metrics.expand_labels(probabilities, labels).T):
        scores = probabilities[:, index]
        positives, negatives = scores[targets == 1], scores[targets == 0].sort().values
        if num_pairs := len(positives) * len(negatives):
            ranks = [torch.searchsorted(negatives, positives, right=r) for r in (False, True)]
            results[0, index] = (ranks[0] + ranks[1]).sum().double() / (2 * num_pairs)
            results[1, index] = (len(positives) + len(negatives) + 1) / (12 * num_pairs)
    return results
