"""The user's node features, as a float matrix whose rows are matched to the nodes by id."""

import logging
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import scipy  # loads its submodules on first use

from gcnpt_lib.io import columns
from gcnpt_lib.io.columns import Table
from gcnpt_lib.io.graphs import EdgeList
from gcnpt_lib.io.ids import (
    MISSING_PATTERN,
    convert_to_text,
    create_index,
    format_sample_values,
    match_ids,
)
from gcnpt_lib.io.limits import check_limit
from gcnpt_lib.io.tables import get_extension, read_table

log = logging.getLogger(__name__)

MAX_CATEGORIES = 100  # indicator columns for one categorical column
MAX_COMPONENTS = 256  # the width to which label completion reduces the features


def read_features(
    data: Any,
    graph: EdgeList,
    ids: pd.Index,
    known: pd.Series | None = None,
    *,
    categories: dict[str, list[str] | None] | None = None,
    **layout: Any,
) -> Any:
    """Read node features, and one-hot encode the categorical ones.

    Args:
        data: A DataFrame or the path of a table, keyed by node id; the path of an `.npz` with the
            arrays `node` and `vectors`; or an array, sparse matrix or tensor in `graph`'s order.
        graph: The graph as it was read.
        ids: The nodes for which to return rows: those of `graph`, and any others that have labels.
        known: The known labels by node id. A column that repeats them is excluded.
        **layout: `separator` and `encoding` of a text file.

    Returns:
        A float [len(ids), features] array with NaN for missing values, or a sparse matrix if
        `data` is sparse.

    Raises:
        TypeError: `data` has an unsupported type.
        ValueError: The rows cannot be matched to nodes, or the values are invalid or past a limit.
    """
    known = pd.Series([], ids[:0], object) if known is None else known
    is_file, row_ids, id_name = isinstance(data, str | PathLike), None, ""
    origin = str(data) if is_file else "features"
    if is_file and get_extension(Path(data)) in (".npz", ".npy"):
        data, row_ids = _read_arrays(Path(data))
    elif is_file or isinstance(data, pd.DataFrame | pd.Series):
        source = data.to_frame() if isinstance(data, pd.Series) else data
        data = read_table(source, origin, {"node": None}, ids, **layout)
        key = _find_key_column(data, ids, not is_file and isinstance(source.index, pd.RangeIndex))
        if key is not None:
            row_ids, id_name = create_index(data.get_column(key, "node").tolist()), data.names[key]
    if not isinstance(data, Table):
        data = _convert_matrix(data, origin)

    row_count = (data.frame if isinstance(data, Table) else data).shape[0]
    if row_ids is None:
        row_ids = get_row_ids(graph, row_count, origin)
    else:
        graph.find_nodes(row_ids, id_name, origin)  # refuses ids that belong to an attribute
    rows = _match_rows(row_ids, ids, id_name, origin)  # [nodes]: -1 where a node has no row
    if isinstance(data, Table):
        known = known.set_axis(ids.get_indexer(known.index))
        matrix = _parse_table(data, key or 0, rows, known, categories).set_axis(ids)
    elif hasattr(data, "tocsr"):  # a sparse matrix has no room for NaN rows, so they are zero
        matrix = data[rows].multiply((rows >= 0)[:, None]).tocsr()
    else:
        matrix = data[rows]
        matrix[rows < 0] = np.nan
    log.info(f"{origin}: {matrix.shape[1]:,} features for {(rows >= 0).sum():,} nodes")
    return matrix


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


def _find_key_column(table: Table, ids: pd.Index, has_range_index: bool) -> int | None:
    """Find the column of node ids, or None if the table only numbers its rows."""
    names, first = table.names, table.frame.iloc[:, 0]
    keys = columns.find_columns(names, "node", None)
    if not keys and table.has_header:
        keys = columns.find_key_columns(table, list(range(len(names))), ids)
    if len(keys) > 1:
        raise table.create_selection_error({"node": None})
    is_counter = columns.is_named(names[0], columns.INDEX_PATTERN) and columns.is_row_counter(first)
    if any(keys) or not is_counter:
        return [*keys, 0][0]
    if not keys and any(columns.has_word(name, "id") for name in names):
        raise table.create_selection_error({"node": None}, ", and none holds the graph's ids")
    is_default = has_range_index and first.iloc[0] == 0
    return None if is_default or match_ids(create_index(first.tolist()), ids).min() < 0 else 0


def get_row_ids(graph: EdgeList, row_count: int, origin: str) -> pd.Index:
    """Get the id of each row of a matrix that has none, if only one order is plausible."""
    numbers = pd.to_numeric(convert_to_text(graph.ids), errors="coerce")
    is_integer, size = numbers.dtype.kind == "i", len(numbers)
    if is_integer and not graph.has_node_order and 0 == numbers.min() <= numbers.max() < row_count:
        return pd.RangeIndex(row_count)  # an edge list omits the isolated nodes
    is_range = is_integer and numbers.min() in (0, 1) and numbers.max() - numbers.min() == size - 1
    # Row i could be the node with id i or the graph's i-th node: if both exist, they must agree.
    if row_count == size and (
        numbers.is_monotonic_increasing if is_range else graph.has_node_order
    ):
        return graph.ids
    cause = f"{row_count:,} rows for {size:,} nodes"
    cause = "the order of its rows is ambiguous" if row_count == size else cause
    raise ValueError(f"{origin} has no node ids, and {cause}; give a table with a column 'node'")


def _match_rows(row_ids: pd.Index, ids: pd.Index, id_name: str, origin: str) -> np.ndarray:
    indices = match_ids(row_ids, ids, id_name)
    is_matched = indices >= 0
    if not is_matched.any():
        raise ValueError(
            f"{origin}: no id is in the graph; the features have {format_sample_values(row_ids)} "
            f"and the graph has {format_sample_values(ids)} (name the column of ids 'node')"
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
    table: Table, key: int, rows: np.ndarray, known: pd.Series, categories: dict | None
) -> pd.DataFrame:
    """Encode the `rows` of every column but `key`. `known` is indexed by node index."""
    blocks, excluded = {}, []
    for name, kept in (categories or {}).items():
        if name not in table.names:
            raise ValueError(f"{table.origin} has no column {name!r}, which the model needs")
        i = table.names.index(name)
        values = _parse_column(table, i) if kept is None else table.get_column(i).to_numpy(object)
        values = pd.api.extensions.take(values, rows, allow_fill=True)
        blocks[name] = values.astype(float) if kept is None else pd.Categorical(values)
    if categories is not None:
        return pd.DataFrame(blocks)
    labels = np.array([*map(str, known)], object)
    label_numbers = _parse_numbers(pd.Series(labels, dtype=object)).to_numpy(float)
    for i, name in enumerate(table.names):
        if i == key or (table.has_header and columns.is_named(name, columns.INDEX_PATTERN)):
            continue
        values = pd.api.extensions.take(_parse_column(table, i), rows, allow_fill=True)
        is_numeric, known_count = values.dtype.kind == "f", pd.notna(values[known.index]).sum()
        # The label as a feature would inflate the accuracy estimate, and predict nothing.
        equal_count = (values[known.index] == (label_numbers if is_numeric else labels)).sum()
        could_be_chance = is_numeric and name != known.name and equal_count < 20
        if 0 < equal_count == known_count and not could_be_chance:
            excluded.append(f"{name!r} (the labels)")
        elif _is_placeholder(np.delete(values, known.index), values[known.index]):
            excluded.append(f"{name!r} (empty for every unlabelled node)")
        elif _is_identifier(name, values):
            excluded.append(f"{name!r} (identifiers or free text)")
        else:
            blocks[name] = values if is_numeric else pd.Categorical(values)
    summary = f"excluded columns ({len(excluded):,}): {', '.join(excluded[:10])}"
    if not blocks:
        raise ValueError(f"{table.origin} has no usable feature column; {summary}")
    if excluded:
        log.warning(f"{table.origin}: {summary}")
    return pd.DataFrame(blocks)


def _is_placeholder(unlabelled: np.ndarray, labelled: np.ndarray) -> bool:
    """Whether the unlabelled nodes have no value, or all have one that no labelled node has."""
    distinct = pd.unique(unlabelled)
    is_reserved = len(distinct) == 1 and len(unlabelled) >= 10 and distinct[0] not in labelled
    return is_reserved or bool(pd.isna(distinct if len(distinct) else labelled).all())


def _is_identifier(name: str, values: np.ndarray) -> bool:
    """Whether a column of text, or one that is named as an id, rarely repeats a value."""
    if values.dtype.kind == "f" and not columns.has_word(name, "id"):
        return False
    return bool(pd.Series(values).dropna().duplicated(keep=False).mean() < 0.25)


def _parse_column(table: Table, index: int) -> np.ndarray:
    """Convert a column to floats, or if it is categorical to text, with NaN for missing values."""
    column = table.frame.iloc[:, index]
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if column.dtype.kind in "biuf" and not is_categorical:
        return column.to_numpy(float, na_value=np.nan)
    if isinstance(column.dtype, pd.ArrowDtype):  # the fast path for a file's plain numbers
        with suppress(ValueError, NotImplementedError):
            return column.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    codes, distinct = table.get_column(index).factorize()
    text = pd.Series([*map(str, distinct), ""], dtype=object)  # code -1 selects the last
    if not is_categorical:
        numbers = _parse_numbers(text)
        is_text = (numbers.isna() & ~text.str.fullmatch(f"|{MISSING_PATTERN}")).to_numpy()
        if not is_text.any():
            return numbers.to_numpy(float)[codes]
        is_grouped = text[is_text].str.fullmatch(r"-?\d{1,3}([,.\s]\d{3})+([.,]\d+)?").all()
        if is_grouped or numbers.count() > max(min(10, len(column) / 2), 3 * is_text.sum()):
            raise ValueError(
                f"{table.origin}, {table.unit} {column.index[is_text[codes].argmax()]}: column "
                f"{table.names[index]!r} holds numbers and {text[is_text].iloc[0]!r:.60}; write a "
                "plain number, or leave the cell empty"
            )
    return text.mask(text == "").to_numpy(object)[codes]


def _parse_numbers(text: pd.Series) -> pd.Series:
    """Parse numbers, or ISO dates as seconds from 1970. Other text becomes NaN."""
    if text.str.match(r"\d{4}-\d\d-\d\d").any():
        dates = pd.to_datetime(text, format="ISO8601", utc=True, errors="coerce")
        return (dates - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    # "1,5" has a decimal comma. "1,500" may have a thousands separator, so alone it proves nothing.
    if text.str.fullmatch(r"-?(0,\d+|\d+,(\d\d?|\d{4,}))").any():
        text = text.str.replace(",", ".")
    return pd.to_numeric(text.replace({"False": "0", "True": "1"}), errors="coerce")


def find_categories(frame: pd.DataFrame) -> dict[str, list[str] | None]:
    """Map each column to its most frequent repeated categories, or to None if it is numeric."""
    categories: dict[str, list[str] | None] = dict.fromkeys(frame)
    for name, column in frame.select_dtypes("category").items():
        counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
        categories[name] = counts.index[counts > 1][:MAX_CATEGORIES].tolist()
    return categories


def encode_table(frame: pd.DataFrame, categories: dict[str, list[str] | None]) -> np.ndarray:
    """One-hot encode `frame` as float64. A missing value is NaN, and an unseen category zeros."""
    width = sum(1 if kept is None else len(kept) for kept in categories.values())
    check_limit("feature values", len(frame) * width, "the feature table")
    blocks = []
    for name, kept in categories.items():
        column = frame[name]
        if kept is None:
            blocks.append(column.to_numpy(float)[:, None])
        else:
            is_category = pd.Index(kept).get_indexer(column)[:, None] == np.arange(len(kept))
            blocks.append(np.where(column.isna().to_numpy()[:, None], np.nan, is_category))
    return np.hstack(blocks)


def resolve_features(features: Any, data: Any) -> Any:
    """Replace "x" with the `x` of `data`, a PyG `Data` or `Graph`, and warn if it goes unused."""
    x = getattr(data, "x", None) if hasattr(data, "num_nodes") else None
    if isinstance(features, str) and features == "x":
        if x is None:
            raise ValueError("features='x' needs a PyG Data or a Graph that has node features x")
        return x
    if features is None and x is not None:
        log.warning("graph: its node features are not used; to use them, pass features='x'")
    return features
