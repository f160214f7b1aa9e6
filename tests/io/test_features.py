import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan

from gcnpt_lib.io import (
    encode_table,
    feature_columns,
    find_categories,
    read_edge_list,
    read_features,
)

X = np.array([[1, 0.5], [0, 2], [3, 0], [4, 1.5]])


def read_matrix(data, graph=None, labels=("red", "blue"), **layout):
    """Read features for the path a-b-c-d, or for `graph`, whose first nodes have `labels`."""
    edges = read_edge_list(nx.path_graph("abcd") if graph is None else graph)
    known = pd.Series(labels, edges.ids[: len(labels)], name="team")
    matrix = read_features(data, edges, edges.ids, known, **layout)
    if isinstance(matrix, pd.DataFrame):
        return encode_table(matrix, find_categories(matrix))
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


@pytest.mark.parametrize(
    "text",
    [
        "node,u,v\nd,4,1.5\nb,0,2\na,1,0.5\nc,3,0\n",
        "d 4 1.5\nb 0 2\na 1 0.5\nc 3 0\n",
        ",0,1\nd,4,1.5\nb,0,2\na,1,0.5\nc,3,0\n",
        "paper,0,1\nd,4,1.5\nb,0,2\na,1,0.5\nc,3,0\n",
        ",u,person,v\n0,4,d,1.5\n1,0,b,2\n2,1,a,0.5\n3,3,c,0\n",
        "Survey\nID;u;v\nd;4;1,5\nb;0;2\na;1;0,5\nc;3;0\nz;9;9\n",
    ],
)
def test_read_features_any_table_layout_matches_rows_by_id(write_file, text):
    np.testing.assert_array_equal(read_matrix(write_file(text)), X)


@given(st.permutations(range(4)))
def test_read_features_any_row_order_and_format_gives_same_matrix(tmp_path_factory, order):
    directory = tmp_path_factory.getbasetemp()
    frame = pd.DataFrame(X, columns=["u", "v"]).iloc[order]
    frame.to_parquet(directory / "x.parquet")
    frame.reset_index(names="id").to_json(directory / "x.jsonl", orient="records", lines=True)
    np.savez(directory / "x.npz", node=np.array(order).astype(str), vectors=X[order])
    paths = [directory / f"x.{extension}" for extension in ("parquet", "jsonl", "npz")]
    for data in frame, frame.reset_index(names="user").set_axis(range(4)), *paths:
        np.testing.assert_array_equal(read_matrix(data, nx.path_graph(4)), X)


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        pd.DataFrame,
        scipy.sparse.csc_matrix,
        lambda x: torch.tensor(x, dtype=torch.bfloat16, requires_grad=True),
        lambda x: torch.tensor(x).to_sparse(),
    ],
)
def test_read_features_without_ids_follow_node_order(convert):
    np.testing.assert_array_equal(read_matrix(convert(X), nx.path_graph("dbca")), X)
    np.testing.assert_array_equal(read_matrix(convert(X), [(3, 2), (1, 0)]), X)


@pytest.mark.parametrize("graph", [[("d", "c"), ("a", "b")], nx.path_graph([2, 0, 1, 3])])
def test_read_features_without_ids_and_ambiguous_order_raises(graph):
    with pytest.raises(ValueError, match="order of its rows is ambiguous"):
        read_matrix(X, graph)


def test_read_features_row_numbers_are_ids_only_if_graph_has_them(write_file):
    shuffled_graph, text = nx.path_graph([2, 0, 1, 3]), pd.DataFrame(X).to_csv()
    for data in pd.DataFrame(X, np.arange(4)), write_file(text):
        np.testing.assert_array_equal(read_matrix(data, shuffled_graph), X[[2, 0, 1, 3]])
    np.testing.assert_array_equal(read_matrix(write_file(text), [(1, 2), (3, 4)]), X)
    np.testing.assert_array_equal(read_matrix(X, [(3, 0), (0, 1)]), X[[0, 1, 3]])  # 2 is isolated


def test_read_features_recoded_label_with_placeholder_is_excluded():
    frame = pd.DataFrame({"code": [5, 6] + [-1] * 10, "rare_word": [1] + [0] * 11})
    np.testing.assert_array_equal(read_matrix(frame, nx.path_graph(12)), frame[["rare_word"]])


def test_read_features_mixed_columns_are_encoded(write_file, caplog):
    text = "node,age,city,member\na,30,Oslo,1\nb,NA,,0\nc,,Oslo,1\nd,5,Rome,0\ne,7,Rome,1\n"
    expected = [[30, 1, 0, 1], [nan, nan, nan, 0], [nan, 1, 0, 1], [5, 0, 1, 0], [7, 0, 1, 1]]
    actual = read_matrix(write_file(text), nx.path_graph("abcdef"))
    np.testing.assert_array_equal(actual, [*expected, [nan] * 4])
    assert "nodes that have no row (1): 'f'" in caplog.text


def test_read_features_pandas_dtypes_are_respected():
    columns = {
        "zone": pd.Categorical([10, 20, 10, 20]),
        "visits": pd.array([1, None, 3, 4], "Int64"),
        "active": [True, False, None, True],
        "joined": pd.to_datetime([0, 60, None, 120], unit="s"),
    }
    expected = [[1, 0, 1, 1, 0], [0, 1, nan, 0, 60], [1, 0, 3, nan, nan], [0, 1, 4, 1, 120]]
    np.testing.assert_array_equal(read_matrix(pd.DataFrame(columns, [*"abcd"])), expected)


def test_read_features_many_categories_keeps_most_frequent(monkeypatch):
    monkeypatch.setattr(feature_columns, "MAX_CATEGORIES", 2)
    matrix = read_matrix(pd.Series([*"xxyyyzzzzw"]), nx.path_graph(10))
    assert matrix.sum(axis=0).tolist() == [4, 3]


@pytest.mark.parametrize(
    ("name", "values", "labels", "reason"),
    [
        ("colour", ["red", "blue", "red", "red"], ("red", "blue"), "the labels"),
        ("team", [0, 1, -1, -1], ("0", "1"), "the labels"),
        ("team", [True, False, True, True], (True, False), "the labels"),
        ("team_code", [5, 6, None, None], ("red", "blue"), "empty for every unlabelled node"),
        ("email", [f"{name}@example.org" for name in "wxyz"], (0, 1), "identifiers or free text"),
        ("account_id", [907, 115, 368, 442], (0, 1), "identifiers or free text"),
    ],
)
def test_read_features_unusable_column_is_excluded(caplog, name, values, labels, reason):
    frame = pd.DataFrame(X, [*"abcd"], ["u", "v"]).assign(**{name: values})
    np.testing.assert_array_equal(read_matrix(frame, labels=labels), X)
    assert f"{name!r} ({reason})" in caplog.text


def test_read_features_column_equal_to_few_labels_by_chance_is_kept():
    assert read_matrix(pd.DataFrame(X, [*"abcd"], ["u", "v"]), labels=(1, 0)).shape == (4, 2)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (X[:3], "3 rows for 4 nodes"),
        (X[:, 0], r"shape \[nodes, features\]"),
        (scipy.sparse.csr_array((4, 2_000_000)), "past the limit"),
        (X.astype(str), "must be numbers"),
        (pd.DataFrame(X, [*"wxyz"]), "no id is in the graph"),
        (pd.DataFrame(X, [*"abca"]), "several rows for 'a'"),
        (pd.DataFrame({"user_id": [9, 8, 7, 6], "u": X[:, 0]}), "none holds the graph's ids"),
        (
            pd.DataFrame({"u": ["900", "1,200", "5", "7"]}, [*"abcd"]),
            "'1,200', which has two readings",
        ),
    ],
)
def test_read_features_invalid_input_raises_with_cause(data, cause):
    with pytest.raises(ValueError, match=cause):
        read_matrix(data)


def test_read_features_text_among_numbers_raises_with_line(write_file):
    rows = "".join(f"{i},{'12 kg' if i == 5 else 50 + i}\n" for i in range(20))
    with pytest.raises(ValueError, match="line 7: column 'mass' holds numbers and '12 kg'"):
        read_matrix(write_file("node,mass\n" + rows), nx.path_graph(20))


def test_read_features_array_files_are_read_or_refused(tmp_path):
    np.save(tmp_path / "dense.npy", X)
    scipy.sparse.save_npz(tmp_path / "sparse.npz", scipy.sparse.csr_array(X))
    for name in "dense.npy", "sparse.npz":
        np.testing.assert_array_equal(read_matrix(tmp_path / name), X)
    np.savez(tmp_path / "other.npz", x=X)
    with pytest.raises(ValueError, match="arrays node and vectors"):
        read_matrix(tmp_path / "other.npz")
