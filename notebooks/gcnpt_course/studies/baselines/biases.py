"""Rating prediction from a bias for each user and each item, with no interaction term."""

from collections.abc import Iterator

import scipy.sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import OneHotEncoder

from gcnpt_course.studies.baselines.selection import (
    Predictions,
    fit_logistic_regressions,
    get_training_index,
    get_training_labels,
)
from gcnpt_lib.data.dataset import Dataset

RIDGE_PENALTIES = (1.0, 3.0, 10.0)
INVERSE_PENALTIES = (0.1, 0.3, 1.0)


def predict_additive_biases(dataset: Dataset, seed: int) -> Iterator[Predictions]:
    """Fit rating = mean + user bias + item bias, and map it to class probabilities."""
    splits = _encode_user_item_pairs(dataset)
    for penalty in RIDGE_PENALTIES:
        model = Ridge(penalty).fit(splits[0], get_training_labels(dataset).numpy())
        ratings = [model.predict(pairs)[:, None] for pairs in splits]
        yield from fit_logistic_regressions(dataset, ratings, grid=[1.0])


def predict_per_rating_biases(dataset: Dataset, seed: int) -> Iterator[Predictions]:
    """Fit a bias for each rating, which can model a user who gives only extreme ones."""
    return fit_logistic_regressions(
        dataset, _encode_user_item_pairs(dataset), grid=INVERSE_PENALTIES
    )


def _encode_user_item_pairs(dataset: Dataset) -> list[scipy.sparse.csr_matrix]:
    """One-hot encode each split's users and items. Those absent from training give zeros."""
    train = get_training_index(dataset)
    one_hot = OneHotEncoder(handle_unknown="ignore").fit(train.T.numpy())
    return [one_hot.transform(i.T.numpy()) for i in (train, dataset.val.index, dataset.test.index)]
