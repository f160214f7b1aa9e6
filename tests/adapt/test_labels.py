"""The targets of a task, from every kind of container."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy import nan

from gcnpt_lib.adapt.labels import find_indices, read_targets
from gcnpt_lib.io import read_edge_list

NAMES = read_edge_list(nx.path_graph("dcba"))
NUMBERS = read_edge_list(nx.path_graph(40))


def read_lists(*arguments, **options):
    index, values, names = read_targets(*arguments, **options)
    assert index.dtype == np.int64 and values.dtype == (np.int64 if values.ndim == 1 else float)
    return index.tolist(), values.tolist(), names


@pytest.mark.parametrize(
    "labels",
    [
        {"d": "y", "c": "", "b": "x", "a": "y"},
        pd.Series(["y", nan, "x", "y"], [*"dcba"], "category"),
        pd.DataFrame({"team": ["y", "x", "y", "y"], "node": [*"dbad"]}),
        ["y", None, "x", "y"],
        np.array(["y", " ", "x", "y"]),
    ],
)
def test_read_targets_any_container_gives_same_classes(labels):
    assert read_lists(labels, "node", NAMES) == ([0, 2, 3], [1, 0, 1], ("x", "y"))


def test_read_targets_file_matches_text_to_integer_ids(tmp_path):
    (path := tmp_path / "labels.csv").write_text("team;age;person\nb;31;7\n?;5;8\na;40;3\n")
    options = {"node": "person", "label": "team", "missing": "?"}
    assert read_lists(path, "node", NUMBERS, **options) == ([7, 3], [1, 0], ("a", "b"))
    with pytest.raises(TypeError, match="mising"):
        read_targets(path, "node", NUMBERS, mising="?")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (torch.tensor([10, 2, 10, 2]), (2, 10)),
        (torch.tensor([[10], [2], [10], [2]]), (2, 10)),
        (np.array([True, False, True, False]), (False, True)),
        ([(1, "b"), (1, "a"), (1, "b"), (1, "a")], ((1, "a"), (1, "b"))),
    ],
)
def test_read_targets_class_names_are_sorted_python_values(labels, expected):
    _, values, names = read_lists(labels, "node", NAMES)
    assert (values, repr(names)) == ([1, 0, 1, 0], repr(expected))


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ([0, 1, -1, 1] * 10, "missing='-1'"),
        (np.linspace(0, 1, 40), "regression=True"),
        (np.arange(40) * 3 + 50, "regression=True"),
        (np.arange(80).reshape(40, 2), "must be 0 or 1.*regression=True"),
        ([[0, 1], [-1, 0]] * 20, "must be 0 or 1.*missing="),
        ({0: "a", 1: "b", 40: "a"}, "40 is not in the graph"),
        ({0: "a", "0": "b"}, "conflicting labels"),
        ({"p": [0, 1] * 20, "q": [1, 0] * 20}, "'p', ... is not in the graph"),
        (["a", "b"], "expected 40 labels, got 2"),
        ([None] * 40, "no example has a label"),
    ],
)
def test_read_targets_invalid_labels_raise(labels, cause):
    with pytest.raises(ValueError, match=cause):
        read_targets(labels, "node", NUMBERS)


@pytest.mark.parametrize("graph", [nx.path_graph([2, 0, 1, 3]), [("d", "c"), ("a", "b")]])
def test_read_targets_list_with_ambiguous_node_order_raises(graph):
    with pytest.raises(ValueError, match="order of its rows is ambiguous"):
        read_targets([0, 0, 1, 1], "node", read_edge_list(graph))


ROWS = [[1, 0], [nan, nan], [nan, 1], [0, 0]]


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (torch.tensor(ROWS), ("0", "1")),
        (dict(zip("dcba", ROWS, strict=True)), ("0", "1")),
        ([[1, 0], None, [None, 1], [0, 0]], ("0", "1")),
        (pd.DataFrame(ROWS, [*"dcba"], ["p", "q"]), ("p", "q")),
    ],
)
def test_read_targets_several_columns_keep_gaps(labels, names, regression):
    expected = [0, 2, 3], [[1, 0], [nan, 1], [0, 0]], names
    np.testing.assert_equal(read_lists(labels, "node", NAMES, regression), expected)


@pytest.mark.parametrize(
    "cells", [[["art"], ["food", "art"], {"food"}], ["art", "food|art", "food"]]
)
def test_read_targets_lists_in_cells_are_several_labels(cells):
    expected = [0, 1, 2], [[1, 0], [1, 1], [0, 1]], ("art", "food")
    assert read_lists(dict(zip("dcb", cells, strict=True)), "node", NAMES) == expected


def test_read_targets_regression_parses_numbers_or_names_line(tmp_path):
    (path := tmp_path / "y.csv").write_text("node;price\n3;1,5\n4;NA\n5;-1\n")
    assert read_lists(path, "node", NUMBERS, True) == ([3, 5], [[1.5], [-1]], ("price",))
    path.write_text("node,price\n3,1.5\n4,high\n")
    with pytest.raises(ValueError, match="line 3: column 'price' holds numbers and 'high'"):
        read_targets(path, "node", NUMBERS, True)


def test_read_targets_links_from_any_container(tmp_path):
    labels = {("a", "b"): "foe", ("d", "b"): "ally"}
    frame = pd.Series(labels, name="sign").rename_axis(["from", "to"]).reset_index()
    frame.to_csv(tmp_path / "links.csv")
    unnamed = pd.Series(labels).to_frame("sign")
    for data in labels, pd.Series(labels), frame, unnamed, tmp_path / "links.csv":
        assert read_lists(data, "link", NAMES) == ([[3, 0], [2, 2]], [1, 0], ("ally", "foe"))
    with pytest.raises(ValueError, match="same link"):
        read_targets(labels | {("b", "a"): "ally"}, "link", NAMES)
    with pytest.raises(TypeError, match="dict, Series"):
        read_targets(["foe", "ally"], "link", NAMES)


def test_read_targets_graphs_follow_position(tmp_path):
    series = pd.Series(["b", None, "a"], [9, 8, 7], name="label")
    series.to_frame().assign(smiles=["C", "CC", "CO"]).to_csv(tmp_path / "y.csv")
    for data in series, series.to_frame(), series.tolist(), {0: "b", 2: "a"}, tmp_path / "y.csv":
        assert read_lists(data, "graph", 3) == ([0, 2], [1, 0], ("a", "b"))
    with pytest.raises(ValueError, match="expected 4 labels, got 3"):
        read_targets(series.to_frame(), "graph", 4)


def test_find_indices_matches_ids_pairs_and_positions():
    assert find_indices(["7", torch.tensor(3)], "node", NUMBERS).tolist() == [7, 3]
    assert find_indices([("a", "d"), ("b", "c")], "link", NAMES).tolist() == [[3, 2], [0, 1]]
    assert find_indices(np.array([2, 0]), "graph", 3).tolist() == [2, 0]
    with pytest.raises(ValueError, match="3 is not in the graph"):
        find_indices([3], "graph", 3)
    with pytest.raises(ValueError, match="pairs of two"):
        find_indices(["ab"], "link", NAMES)
