"""How each column of a feature table is read, which are excluded, and their one-hot encoding."""

import re
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pandas as pd
import scipy  # loads its submodules on first use

from gcnpt_lib.io.columns import Table, has_word
from gcnpt_lib.io.files import check_limit
from gcnpt_lib.io.values import MISSING_PATTERN, parse_dates, parse_numbers

MAX_CATEGORIES = 100  # indicator columns for one categorical column

Categories = dict[str, list[str] | None]  # column -> its one-hot categories, or None for numbers


def parse_column(
    table: Table, index: int, decimal: str | None, kind: str = ""
) -> tuple[np.ndarray, str]:
    """Convert a column to floats or text, with NaN for missing values, and name what it holds.

    `kind` forces "categories" or "numbers", which include dates. Otherwise the values decide.
    """
    column, name = table.frame.iloc[:, index], table.names[index]
    if kind == "categories" or (not kind and column.dtype == "category"):
        return _parse_categories(column), "categories"
    if (numbers := _cast_numbers(column, decimal)) is not None:
        return numbers, "numbers"
    codes, distinct = column.astype(object).map(str, "ignore").factorize()
    cells = pd.Series(distinct, dtype=object)
    if (cells := cells[~cells.str.fullmatch(f"|{MISSING_PATTERN}").astype(bool)]).empty:
        return np.full(len(codes), np.nan), "numbers"

    is_fixed_point = cells.str.fullmatch(r"[^.,]*\.\d{3}[^.,]*").all()  # as "%.3f" writes
    marks = decimal or ("." if is_fixed_point else ".,")
    found, readings = "numbers", [parse_numbers(cells, mark) for mark in marks]
    if not any(reading.count() for reading in readings):
        found, readings = "dates", [parse_dates(cells, True), parse_dates(cells, False)]
    best, other = max(readings, key=pd.Series.count), min(readings[::-1], key=pd.Series.count)
    invalid = cells[best != other if other.notna().all() else best.isna()]
    if invalid.empty:
        return best.reindex(codes).to_numpy(float), found

    row, cell = column.index[np.isin(codes, invalid.index).argmax()], f"{invalid.iloc[0]!r:.60}"
    cause = f"{table.origin}, {table.unit} {row}: column {name!r} holds"
    if best.notna().all():
        remedy = "give `decimal='.'` or `decimal=','`"
        if found == "dates":
            remedy = f"such dates are not supported, so write 2024-01-31, or give `drop={name!r}`"
        raise ValueError(f"{cause} {cell}, which has two readings; {remedy}")
    text = _parse_categories(column)
    has_digits = cells.str.fullmatch(r"\W*\d[\d\W]*\D{0,8}") | best.notna()
    # The share of distinct values counts too: one marker such as "n.d." can fill most rows.
    is_mostly_digits = max(has_digits.mean(), has_digits.reindex(codes).dropna().mean()) > 0.5
    if kind or (is_mostly_digits and (best.count() or not _is_identifier(text))):
        remedy = "" if kind else f", or give `categorical={name!r}` or `drop={name!r}`"
        found = found if best.count() else "numbers"
        raise ValueError(f"{cause} {found} and {cell}; correct that cell{remedy}")
    return text, "categories"


def _parse_categories(column: pd.Series) -> np.ndarray:
    """Convert a column to normalized text, in which 2.0 is "2" and an empty cell is NaN."""
    codes, distinct = column.astype(object).map(str, "ignore").factorize()
    names = [re.sub(r"^(-?\d+)\.0$", r"\1", normalize("NFKC", v)) or np.nan for v in distinct]
    return np.array([*names, np.nan], object)[codes]  # code -1 selects the last


def _cast_numbers(column: pd.Series, decimal: str | None) -> np.ndarray | None:
    """The fast path: cast a numeric column, or a file's plain numbers. None for any other."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(float, na_value=np.nan)
    if isinstance(column.dtype, pd.ArrowDtype) and decimal != ",":
        with suppress(ValueError, NotImplementedError):
            numbers = column.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
            points = column[column.str.contains(".", regex=False)].head(100)
            if points.empty or not points.str.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}").all():  # 4.367
                return numbers
    return None


def find_exclusion(name: str, values: np.ndarray, labels: pd.Series) -> str:
    """Say why a column cannot be a feature, or return "". `labels` is indexed by row."""
    is_numeric = values.dtype.kind == "f"
    if pd.isna(values).all():
        return "empty"
    # The label as a feature would inflate the accuracy estimate, and predict nothing.
    labelled, unlabelled = values[labels.index], pd.unique(np.delete(values, labels.index))
    expected = pd.to_numeric(labels, errors="coerce") if is_numeric else labels.map(str)
    equal_count = (labelled == expected.to_numpy()).sum()
    could_be_chance = is_numeric and name != labels.name and equal_count < 20
    if 0 < equal_count == pd.notna(labelled).sum() and not could_be_chance:
        return "the labels"
    has_sample = len(labels) > 0 and len(values) - len(labels) >= 10
    is_constant = has_sample and len(unlabelled) == 1
    if (len(unlabelled) and pd.isna(unlabelled).all()) or (
        is_constant and unlabelled[0] not in labelled
    ):
        return "empty for every unlabelled node"
    if has_sample and _predicts_labels(pd.factorize(labelled, sort=True)[0], labels):
        ranks = pd.factorize(values, sort=True)[0]
        samples = ranks[labels.index], np.delete(ranks, labels.index)
        if is_constant or scipy.stats.ks_2samp(*samples, method="asymp").pvalue < 1e-3:
            return "predicts the labels, and differs among the unlabelled nodes"
    is_name = not is_numeric or (has_word(name, "id") and not np.nansum(values % 1))
    return "identifiers or free text" if is_name and _is_identifier(values) else ""


def _is_identifier(values: np.ndarray) -> bool:
    return bool(pd.Series(values).dropna().duplicated(keep=False).mean() < 0.25)


def _predicts_labels(ranks: np.ndarray, labels: pd.Series) -> bool:
    """Whether sorting by `ranks` nearly separates one class from the rest, or sorts numbers."""
    shuffled = np.random.default_rng(0).permutation(len(ranks))  # so that ties are in no order
    codes = labels.factorize(sort=labels.dtype.kind in "if")[0]
    codes = codes[shuffled[ranks[shuffled].argsort(kind="stable")]]
    # Von Neumann's test: successive values differ much less than they would by chance.
    counts, is_change = np.bincount(codes), codes[1:] != codes[:-1]
    changes = np.bincount(np.r_[codes[1:][is_change], codes[:-1][is_change]], minlength=len(counts))
    is_separated = changes < 0.15 * 2 * counts * (1 - counts / len(codes))
    is_sorted = (np.diff(codes) ** 2).sum() < 0.15 * 2 * len(codes) * codes.var()
    return bool(is_separated.any() or is_sorted)


def find_categories(frame: pd.DataFrame) -> Categories:
    """Map each column to its most frequent repeated categories, or to None if it is numeric."""
    categories: Categories = dict.fromkeys(frame)
    for name, column in frame.select_dtypes(exclude="number").items():
        counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
        categories[name] = counts.index[counts > 1][:MAX_CATEGORIES].tolist()
    return categories


def encode_table(frame: pd.DataFrame, categories: Categories) -> np.ndarray:
    """One-hot encode `frame` as float64. A missing value is NaN, and an unseen category zeros."""
    check_limit("feature values", len(frame) * count_features(categories), "the feature table")
    blocks = []
    for name, kept in categories.items():
        if kept is None:
            blocks.append(frame[name].to_numpy(float)[:, None])
        else:
            is_category = pd.Index(kept).get_indexer(frame[name])[:, None] == np.arange(len(kept))
            blocks.append(np.where(frame[name].isna().to_numpy()[:, None], np.nan, is_category))
    return np.hstack(blocks)


def count_features(categories: Categories) -> int:
    """Count the columns that `encode_table` returns."""
    return sum(1 if kept is None else len(kept) for kept in categories.values())
