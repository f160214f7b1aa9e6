"""The user's node features, with their rows matched to the nodes by id."""

import logging
from collections import defaultdict
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import scipy  # loads its submodules on first use

from gcnpt_lib.io import columns
from gcnpt_lib.io.columns import Table
from gcnpt_lib.io.feature_columns import (
    Categories,
    count_features,
    find_categories,
    find_exclusion,
    parse_column,
)
from gcnpt_lib.io.files import check_limit, get_extension
from gcnpt_lib.io.graphs import EdgeList
from gcnpt_lib.io.labels import list_values
from gcnpt_lib.io.tables import read_table
from gcnpt_lib.io.values import (
    create_index,
    find_confusable_values,
    format_sample_values,
    match_ids,
)

log = logging.getLogger(__name__)

MAX_COMPONENTS = 256  # the width to which label completion reduces the features


@dataclass(frozen=True)
class TableOptions:
    """How to read a feature table. `classify` describes the fields."""

    feature_id: str | None = None
    drop: Any = None
    keep: Any = None
    categorical: Any = None
    decimal: str | None = None
    features_header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8"


def read_features(
    data: Any,
    edges: EdgeList,
    ids: pd.Index,
    known: pd.Series | None = None,
    *,
    categories: Categories | None = None,
    row_ids: pd.Index | None = None,
    **options: Any,
) -> Any:
    """Read the features of the nodes `ids`. `classify` describes `data` and the errors.

    A column that reveals the `known` labels is excluded. With `categories`, exactly those columns
    are read, as those types. `row_ids` names a matrix's rows, and `options` are `TableOptions`.

    Returns:
        A row for each id, with NaN for missing values. A matrix gives a float array or CSR matrix,
        and a table a DataFrame of float64 and categorical columns.
    """
    settings, is_file = TableOptions(**options), isinstance(data, str | PathLike)
    origin = str(data) if is_file else "features"
    if settings.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', got {settings.decimal!r}")
    if is_file and get_extension(Path(data)) in (".npz", ".npy"):
        data, row_ids = _read_arrays(Path(data))
    elif is_file or isinstance(data, pd.DataFrame | pd.Series):
        table, used, rows = _read_table(data, edges, ids, settings)
        known = pd.Series(dtype=object) if known is None else known
        labels = known.set_axis(ids.get_indexer(known.index)).drop(-1, errors="ignore")
        return _parse_table(table, used, rows, labels, categories, settings).set_axis(ids)
    matrix = _convert_matrix(data, origin)
    row_ids = edges.get_row_ids(matrix.shape[0], origin) if row_ids is None else row_ids
    rows = _match_rows(edges, ids, row_ids, "", origin)
    log.info(f"{origin}: {matrix.shape[1]:,} features for {(rows >= 0).sum():,} nodes")
    if hasattr(matrix, "tocsr"):  # a sparse matrix has no room for NaN rows, so they are zero
        return matrix[rows].multiply((rows >= 0)[:, None]).tocsr()
    return pd.api.extensions.take(np.asarray(matrix), rows, allow_fill=True)


def _read_arrays(path: Path) -> tuple[Any, pd.Index | None]:
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path, mmap_mode="r"), None
        with np.load(path) as arrays:
            if "format" in arrays:
                return scipy.sparse.load_npz(path), None
            vectors, row_ids = arrays["vectors"], create_index(arrays["node"].tolist())
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise ValueError(f"cannot read the arrays node and vectors from {path}: {error}") from None
    if vectors.shape[:1] != row_ids.shape:
        raise ValueError(f"{path} has {len(row_ids):,} ids for vectors of shape {vectors.shape}")
    return vectors, row_ids


def _convert_matrix(data: Any, origin: str) -> Any:
    """Convert a tensor, array or sparse matrix to a float array or CSR matrix."""
    if hasattr(data, "detach"):
        data = data.detach().cpu().float()
        if str(data.layout) != "torch.strided":
            entries = data.to_sparse_coo().coalesce()
            data = scipy.sparse.coo_array((entries.values(), entries.indices().numpy()), data.shape)
    if not hasattr(data, "shape"):
        raise TypeError(f"features must be a path, DataFrame, array or tensor, got {type(data)}")
    is_sparse = scipy.sparse.issparse(data)
    data = data if is_sparse else np.asarray(data)
    if data.ndim != 2 or data.shape[1] == 0 or data.dtype.kind not in "biuf":
        actual = f"{data.dtype} of shape {data.shape}"
        raise ValueError(f"{origin} must be numbers of shape [nodes, features], got {actual}")
    # Even sparse features are reduced to dense components, with a dense basis.
    dense_size = max(data.shape) * min(data.shape[1], MAX_COMPONENTS)
    check_limit("feature values", max(data.size, dense_size), origin)
    data = scipy.sparse.csr_array(data) if is_sparse else data
    return data.astype(np.result_type(data.dtype, np.float32), copy=False)


def _read_table(
    data: Any, edges: EdgeList, ids: pd.Index, options: TableOptions
) -> tuple[Table, list[int], np.ndarray]:
    """Return a table without repeated rows, its feature columns, and the row of each of `ids`."""
    data, name = data.to_frame() if isinstance(data, pd.Series) else data, options.feature_id
    layout = options.separator, options.features_header, options.encoding
    table = read_table(data, "features", {"node": name}, ids, *layout)
    dropped = [*map(table.find_column, list_values(options.drop))]
    key = columns.select_id_column(table, ids, name, "feature_id", dropped)
    used = [i for i in range(table.index_width, len(table.names)) if i not in (key, *dropped)]
    if not table.frame.iloc[:, key].astype(str).is_unique:
        is_repeat = table.frame.iloc[:, [key, *used]].astype(str).duplicated()
        table = replace(table, frame=table.frame[~is_repeat])
    row_ids = create_index(table.get_column(key, "node").tolist())
    if name is None and key < table.index_width and table.is_row_counter(key):
        are_ids = match_ids(row_ids, ids).min() >= 0
        if not are_ids and any(columns.has_word(table.names[i], "id") for i in used):
            raise table.create_error("and none holds the graph's ids", "`feature_id=...`")
        is_default = not table.is_file and isinstance(data.index, pd.RangeIndex) and row_ids[0] == 0
        if is_default or not are_ids:  # the rows have only numbers
            row_ids = edges.get_row_ids(len(row_ids), table.origin)
    return table, used, _match_rows(edges, ids, row_ids, table.names[key], table.origin)


def _match_rows(
    edges: EdgeList, ids: pd.Index, row_ids: pd.Index, id_name: str, origin: str
) -> np.ndarray:
    """Find the row of each of `ids`, or -1."""
    if row_ids is not edges.ids:
        edges.find_nodes(row_ids, id_name, origin)  # refuses ids that have another reading
    indices = match_ids(row_ids, ids, id_name)
    is_matched = indices >= 0
    if not is_matched.any():
        raise ValueError(
            f"{origin}: no id is in the graph; the features have {format_sample_values(row_ids)} "
            f"and the graph has {format_sample_values(ids)} (see `feature_id=...`)"
        )
    if (is_repeated := pd.Index(indices).duplicated() & is_matched).any():
        raise ValueError(
            f"{origin} has several rows for {format_sample_values(row_ids[is_repeated])}"
        )
    rows = np.full(len(ids), -1)
    rows[indices[is_matched]] = np.flatnonzero(is_matched)
    for description, values in (
        ("ignored rows whose ids are not in the graph", row_ids[~is_matched]),
        ("features are missing for nodes that have no row", ids[rows < 0]),
    ):
        if len(values):
            log.warning(
                f"{origin}: {description} ({len(values):,}): {format_sample_values(values)}"
            )
    return rows


def _parse_table(
    table: Table,
    used: list[int],
    rows: np.ndarray,
    labels: pd.Series,
    categories: Categories | None,
    options: TableOptions,
) -> pd.DataFrame:
    """Parse the `rows` of the `used` columns, or of those in `categories`, and log how."""
    declared = [table.find_column(n) for n in list_values(options.categorical) if n != labels.name]
    kept = {*declared, *map(table.find_column, list_values(options.keep))}
    names = {i: table.names[i] for i in used}
    kinds = dict.fromkeys(declared, "categories")
    if categories is not None:
        names = {table.find_column(name): name for name in categories}
        kinds = {i: "numbers" if categories[n] is None else "categories" for i, n in names.items()}
    parsed, groups, excluded = {}, defaultdict(list), []
    for i, name in names.items():
        name = f"{name} ({i + 1})" if name in parsed else name
        values, kind = parse_column(table, i, options.decimal, kinds.get(i, ""))
        has_blank = pd.isna(values).any() and len(pd.unique(values)) == 2
        if "" in (categories[name] or []) if categories else has_blank:  # a tick, or none
            values, kind = parse_column(table, i, None, "categories")
            values = np.where(pd.isna(values), "", values)
        values = pd.api.extensions.take(values, rows, allow_fill=True)
        if not categories and i not in kept and (reason := find_exclusion(name, values, labels)):
            excluded.append(f"{name!r} ({reason})")
        else:
            parsed[name] = pd.Categorical(values) if kind == "categories" else values
            groups[kind].append(name)
            if kind == "categories" and (pair := find_confusable_values(parsed[name].categories)):
                log.warning(f"{table.origin}: {pair} in {name!r} look alike, and are kept separate")
    exclusions = f"excluded columns ({len(excluded):,}): {', '.join(excluded[:10])}"
    if not parsed:
        raise ValueError(f"{table.origin} has no usable feature column; {exclusions}")
    if excluded:
        log.warning(f"{table.origin}: {exclusions}; `keep=...` overrides this")
    frame = pd.DataFrame(parsed)
    width = count_features(categories or find_categories(frame))
    log.info(f"{table.origin}: {width:,} features for {(rows >= 0).sum():,} nodes")
    for kind, group in groups.items():
        sample = format_sample_values(group, 10 if len(group) <= 10 else 3)
        log.info(f"{table.origin}: columns read as {kind} ({len(group):,}): {sample}")
    return frame
