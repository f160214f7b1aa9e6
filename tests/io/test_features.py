import json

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


def read_column(write_file, cells, **options):
    """Read `cells` as the column "c" of a file, without labels."""
    path = write_file(pd.DataFrame({"c": cells}).rename_axis("node").to_csv())
    edges = read_edge_list(nx.path_graph(len(cells)))
    return read_features(path, edges, edges.ids, **options)["c"].tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["48.0%", "5%", "", "-0.5%"], [48, 5, nan, -0.5]),
        (["−12.0", "3", "NA"], [-12, 3, nan]),
        (["1.25", "5,975.25", "1,000,000"], [1.25, 5975.25, 1e6]),
        (["1,25", "5.975,25", "1\xa0000"], [1.25, 5975.25, 1000]),
        (["$5.50", "-$1,200.00", "$7"], [5.5, -1200, 7]),
        (["0.125", "4.367", "937"], [0.125, 4.367, 937]),
        (["4.367", "12.000"], [4.367, 12]),
        (["TRUE", "false", "True"], [1, 0, 1]),
        (["1970-01-02", "1970-01-01 00:01", ""], [86400, 60, nan]),
        (["1/2/1970", "1/13/1970"], [86400, 12 * 86400]),
        (["02.01.1970", "13.01.1970"], [86400, 12 * 86400]),
        (["x", "", "x", ""], ["x", "", "x", ""]),
        (["1", "", "1", ""], ["1", "", "1", ""]),
        (["a\xa0b", "a b", "c1", "c1"], ["a b", "a b", "c1", "c1"]),
    ],
)
def test_read_features_column_with_one_reading_gets_it(write_file, cells, expected):
    np.testing.assert_equal(read_column(write_file, cells), expected)


@pytest.mark.parametrize(
    ("cells", "cause", "options", "expected"),
    [
        (["937", "4.367"], "line 3: .* two readings", {"decimal": ","}, [937, 4367]),
        (["937", "4.367"], "decimal='.'", {"decimal": "."}, [937, 4.367]),
        (["7", "4.367", "2.000"], "two readings", {"decimal": ","}, [7, 4367, 2000]),
        (["n.d."] * 3 + ["0.5", "1.7"], "numbers and 'n.d.'", {"categorical": "c"}, None),
        (["937", "4,367"], "two readings", {"decimal": "."}, [937, 4367]),
        (["1", "2", "3+", "1"], "line 4: .*categorical='c'", {"categorical": "c"}, None),
        (["18-24", "25-34"] * 2, "categorical='c'", {"categorical": ["c"]}, None),
        (["1/2/2024", "3/4/2024"], "not supported", {"categorical": "c"}, None),
    ],
)
def test_read_features_column_of_digits_needs_option(write_file, cells, cause, options, expected):
    with pytest.raises(ValueError, match=cause):
        read_column(write_file, cells)
    assert read_column(write_file, cells, **options) == (expected or cells)


@pytest.mark.parametrize(
    "text",
    [
        "node,Index,v\nd,4,1.5\nb,0,2\na,1,0.5\nc,3,0\n",
        "node,u,v\nd,4,1.5\nb,0,2\na,1,0.5\nc,3,0\nd,4,1.5\n",
        'node,u,note,v\nd,4,"call\nagain",1.5\nb,0,"a\n""b""",2\na,1,c,0.5\nc,3,d,0\n',
        "4 2\nd 4 1.5 \nb 0 2 \na 1 0.5 \nc 3 0 \n",
        "id,u,v,new_id\n90,4,1.5,d\n17,0,2,b\n35,1,0.5,a\n64,3,0,c\n",
        ",Unnamed: 0,node,u,v\n0,5,d,4,1.5\n1,7,b,0,2\n2,8,a,1,0.5\n3,9,c,3,0\n",
        "...1,node,u,v\n1,d,4,1.5\n2,b,0,2\n3,a,1,0.5\n4,c,3,0\n",
        "4,1.5,d\n0,2,b\n1,0.5,a\n3,0,c\n",
    ],
)
def test_read_features_unusual_table_gives_same_matrix(write_file, text):
    np.testing.assert_array_equal(read_matrix(write_file(text)), X)


def test_read_features_row_numbers_beside_id_column_need_option(write_file):
    frame = pd.DataFrame(X).assign(student=range(4)).iloc[[2, 0, 3, 1]].reset_index(drop=True)
    path = write_file(frame.to_csv())
    with pytest.raises(ValueError, match="feature_id="):
        read_matrix(path, nx.path_graph(4))
    np.testing.assert_array_equal(read_matrix(path, nx.path_graph(4), feature_id="student"), X)
    np.testing.assert_array_equal(
        read_matrix(path, nx.path_graph(4), feature_id="", drop="student"), X[[2, 0, 3, 1]]
    )


def test_read_features_row_numbers_without_header_need_option(write_file):
    path = write_file("0,3,0.5\n1,0,1.5\n2,1,2.5\n3,2,3.5\n")
    with pytest.raises(ValueError, match="each of '1', '2' could hold the node ids"):
        read_matrix(path, nx.path_graph(4))
    actual = read_matrix(path, nx.path_graph(4), feature_id="2", drop="1")
    assert actual[:, 0].tolist() == [1.5, 2.5, 3.5, 0.5]


def test_read_features_summary_names_how_columns_were_read(write_file, caplog):
    caplog.set_level("INFO", "gcnpt_lib")
    rows = "".join(f"{n},{i},2024-01-0{i + 1},{'xXxX'[i]}\n" for i, n in enumerate("abcd"))
    read_matrix(write_file("node,age,joined,city\n" + rows))
    for part in "numbers (1): 'age'", "dates (1): 'joined'", "categories (1): 'city'", "look alike":
        assert part in caplog.text


CLASSES = np.random.default_rng(0).integers(3, size=200)


def list_kept_columns(columns, labels=CLASSES, **options):
    """Read `columns` and one of noise, with the labels of the first 100 nodes."""
    edges = read_edge_list(nx.path_graph(200))
    frame = pd.DataFrame({"noise": np.sin(np.arange(200) ** 2), **columns})
    return list(read_features(frame, edges, edges.ids, pd.Series(labels[:100]), **options))


@pytest.mark.parametrize(
    "leak",
    [
        np.r_[CLASSES[:100] * 10 + 5, [5] * 100],
        np.r_[CLASSES[:100] == 1, [0] * 100],
        np.r_[CLASSES[:99] == 2, [1], np.arange(100) % 50 == 0],
        np.r_[CLASSES[:100], [1] * 100] + np.random.default_rng(1).normal(0, 0.05, 200),
        np.array(["low", "high", "mid"])[np.r_[CLASSES[:100], [0] * 100]],
    ],
)
def test_read_features_recoded_labels_are_excluded_unless_kept(caplog, leak):
    assert list_kept_columns({"c": leak}) == ["noise"]
    assert "'c' (predicts the labels" in caplog.text
    assert list_kept_columns({"c": leak}, keep="c") == ["noise", "c"]


def test_read_features_rescaled_regression_target_is_excluded():
    values = np.random.default_rng(0).normal(size=200)
    columns = {"leak": np.r_[np.exp(values[:100]), np.linspace(0, 0.1, 100)], "strong": 2 * values}
    assert list_kept_columns(columns, values) == ["noise", "strong"]


def test_read_features_strong_or_shifted_column_is_kept():
    columns = {"strong": CLASSES * 10 + 5, "shifted": np.arange(200) / 7}
    assert list_kept_columns(columns) == ["noise", *columns]


def test_read_features_with_categories_encodes_later_table_alike(write_file):
    edges = read_edge_list(nx.path_graph("abcd"))
    first = "node,zone,tick,size\na,10,x,1\nb,20,,2\nc,10,x,3\nd,20,,4\n"
    frame = read_features(write_file(first), edges, edges.ids, categorical="zone")
    categories = json.loads(json.dumps(find_categories(frame)))
    assert categories == {"zone": ["10", "20"], "tick": ["", "x"], "size": None}
    later = pd.DataFrame({"size": 7, "new": 1, "tick": None, "zone": [20, 30, nan, 10]}, [*"abcd"])
    frame = read_features(later, edges, edges.ids, categories=categories)
    expected = [[0, 1, 1, 0, 7], [0, 0, 1, 0, 7], [nan, nan, 1, 0, 7], [1, 0, 1, 0, 7]]
    np.testing.assert_array_equal(encode_table(frame, categories), expected)
    with pytest.raises(ValueError, match="no column 'zone'"):
        read_features(later.drop(columns="zone"), edges, edges.ids, categories=categories)
    with pytest.raises(ValueError, match="column 'size' holds numbers and 'big'"):
        read_features(later.assign(size="big"), edges, edges.ids, categories=categories)
