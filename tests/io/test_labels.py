import networkx as nx
import pandas as pd
import pytest
import torch

from gcnpt_lib.io import read_edge_list, read_labels


def create_graph(ids):
    return read_edge_list(nx.empty_graph(ids))


NAMES = create_graph(["ann", "bo", "cy", "di"])
NUMBERS = create_graph(range(1, 7))
SIDES = {1: "left", 2: "left", 5: "right", 6: "right"}
TEAMS = {"ann": "red", "di": "blue"}


@pytest.fixture
def read_text(write_file):
    def read_text(text, graph=NAMES, **options):
        known, new_ids = read_labels(write_file(text), graph, **options)
        return known.to_dict(), list(new_ids)

    return read_text


@pytest.mark.parametrize(
    "text",
    [
        "ann,red\ndi,blue\n",
        "ann red\ndi blue\nann red\n",
        "bo,\nann,red\ndi,blue\n",
        "person,team\nann,red\ndi,blue\n",
        ",0\nann,red\ndi,blue\n",
        "Teams, 2020\n\nNODE;Label\r\nann; red \r\nbo;\r\n;\r\ndi;blue\r\n",
        "class\tname\nred\tann\nblue\tdi\n",
        "age,label,id\n31,red,ann\n45,blue,di\n",
        ",person,team\n0,ann,red\n1,di,blue\n",
        "0,1\nann,red\ndi,blue\n",
    ],
)
def test_read_labels_any_table_layout_gives_same_labels(read_text, text):
    assert read_text(text) == (TEAMS, [])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("node,label\nann,\n", "no node has a label"),
        ("ann,red\ndi,red\n", "a single class, 'red'"),
        ("ann,red\ndi,blue\n\nann,blue\n", "'ann' has conflicting .*line 1 and 'blue' on line 4"),
        ("ann,red\nbo\ndi,blue\n", "line 2: expected 2 cells"),
        ("ann,red\n,blue\n", "line 2: the node is missing"),
        ("node,label\n1,red\n2,blue\n", "labels have '1', '2' and the graph has 'ann', 'bo'"),
        ("name,age,team\nann,31,red\ndi,45,blue\n", "choose with `label="),
        ("Id,Label,Class\nann,Ann,red\ndi,Di,blue\n", "choose with `label="),
        ("node,label\nann,0.12\nbo,0.5\ndi,0.97\n", "not classes; .*label=.*regression=True"),
        ("ann\tAnn Lee\tred\nbo\tBo Li\tred\ndi\tDi Ruiz\tblue\n", "not classes; .*label="),
        ("node,label\nann,1\nbo,1.0\ncy,2\ndi,2\n", "both '1' and '1.0'"),
    ],
)
def test_read_labels_invalid_table_raises_with_cause(read_text, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_text(text)


def test_read_labels_named_columns_are_used(read_text):
    text = "name,age,team\nann,31,red\ndi,45,blue\n"
    assert read_text(text, node="name", label="team") == (TEAMS, [])


def test_read_labels_class_named_like_header_is_kept(read_text):
    assert read_text("node,class\nann,class\ndi,method\n") == ({"ann": "class", "di": "method"}, [])


@pytest.mark.parametrize(
    ("marker", "missing"),
    [("NA", "NA"), ("?", ["x", "?"]), ("-1", -1), ("-1.0", "-1"), ("-999", -999.0)],
)
def test_read_labels_missing_marker_needs_option(read_text, marker, missing):
    text = f"node,label\nann,red\nbo,{marker}\ncy,{marker}\ndi,blue\n"
    with pytest.raises(ValueError, match="could be a class or mean unknown; give `missing="):
        read_text(text)
    assert read_text(text, missing=missing) == (TEAMS, [])
    assert read_text(text, missing="")[0]["bo"] == marker


@pytest.mark.parametrize(
    "classes", [["-1", "1"], ["+", "-"], ["-2", "-1", "0"], ["0.5", "1.5"], [*"abc"]]
)
def test_read_labels_ordinary_classes_need_no_option(read_text, classes):
    expected = {node: classes[node % len(classes)] for node in range(1, 7)}
    text = "".join(f"\n{node},{label}" for node, label in expected.items())
    assert read_text("node,label" + text, NUMBERS) == (expected, [])


def test_read_labels_one_label_for_each_class_is_accepted(read_text):
    assert read_text("node,label\n1,a\n3,b\n6,c\n", NUMBERS)[0] == {1: "a", 3: "b", 6: "c"}


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"label": SIDES, "grade": dict(zip(SIDES, [6, 5, 2, 1], strict=True))}),
        pd.DataFrame({"label": SIDES, "pets": dict(zip(SIDES, [6, 5, 5, 30], strict=True))}),
        pd.DataFrame({"user": [*SIDES], "side": [*SIDES.values()]}, index=[6, 5, 2, 1]),
        pd.DataFrame({"member": [*SIDES], "label": [*SIDES.values()]}),
        pd.DataFrame({"member": [*SIDES], "rating": [*SIDES.values()]}),
    ],
)
def test_read_labels_frame_or_its_csv_finds_ids_in_index_or_column(read_text, frame):
    assert read_labels(frame, NUMBERS)[0].to_dict() == SIDES
    assert read_text(frame.to_csv(), NUMBERS) == (SIDES, [])


def test_read_labels_index_and_column_both_like_ids_raises():
    frame = pd.DataFrame({"label": [*SIDES.values()], "partner": [6, 5, 2, 1]}, index=[*SIDES])
    with pytest.raises(ValueError, match="choose with `node="):
        read_labels(frame, NUMBERS)


def test_read_labels_pandas_default_header_is_no_row(read_text):
    assert read_text(pd.DataFrame(SIDES.items()).to_csv(index=False), NUMBERS) == (SIDES, [])
    with pytest.raises(ValueError, match="`header=True` or `header=False`"):
        read_text("0,1\n1,0\n6,1\n", NUMBERS)


def test_read_labels_tensor_scalars_are_integers():
    labels = dict(zip(torch.tensor([1, 2, 6]), torch.tensor([0, 0, 1]), strict=True))
    assert read_labels(labels, NUMBERS)[0].to_dict() == {1: 0, 2: 0, 6: 1}


def test_read_labels_column_name_selects_side_of_bipartite_graph(read_text):
    graph = read_edge_list(pd.DataFrame({"user": [1, 2], "item": [2, 1]}), bipartite=True)
    assert read_text("item,label\n1,a\n2,b\n", graph) == ({"item:1": "a", "item:2": "b"}, [])
    with pytest.raises(ValueError, match="the graph has 'item:1'"):
        read_text("node,label\n1,a\n2,b\n", graph)


def test_read_labels_confusable_classes_stay_distinct_with_warning(read_text, caplog):
    assert read_text("ann,AA\nbo,Aa\n")[0] == {"ann": "AA", "bo": "Aa"}
    assert "'AA' and 'Aa' look alike" in caplog.text


def test_read_labels_ids_outside_graph_are_returned_with_warning(read_text, caplog):
    known, new_ids = read_text("node,label\nann,red\nDi,blue\neve,\n")
    assert (known, new_ids) == ({"ann": "red", "Di": "blue"}, ["Di", "eve"])
    assert "'di' and 'Di' look alike" in caplog.text


@pytest.mark.parametrize(
    "labels",
    [
        TEAMS | {"bo": None},
        pd.Series(TEAMS | {"bo": float("nan")}),
        pd.Series(TEAMS, dtype="category"),
        pd.DataFrame({"team": TEAMS}),
        pd.DataFrame({"label": ["red", None, "blue"], "node": ["ann", "bo", "di"]}),
        pd.DataFrame({"label": TEAMS, "confidence": 1.0}).rename_axis("node"),
    ],
)
def test_read_labels_python_objects_give_same_labels(labels):
    assert read_labels(labels, NAMES)[0].to_dict() == TEAMS


def test_read_labels_integer_and_its_text_match_same_node(read_text):
    assert read_text("1,a\n2,b\n", create_graph([1, 2, 3])) == ({1: "a", 2: "b"}, [])
    known, _ = read_labels({1: 0, 2: 1, 3: None}, create_graph(["1", "2", "3"]))
    assert known.to_dict() == {"1": 0, "2": 1}
    assert known.dtype.kind == "i"
    known, _ = read_labels({1: "number", "1": "text"}, create_graph(["1", 1]))
    assert known.to_dict() == {1: "number", "1": "text"}
    with pytest.raises(ValueError, match="conflicting"):
        read_labels({1: "a", "1": "b"}, create_graph([1, 2]))


HUNDRED = create_graph(range(100))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([11 + i * 7 % 30 for i in range(90)], "30 values .* not classes; .*regression=True"),
        ([i % 30 / 4 for i in range(90)], "30 values .* not classes; .*regression=True"),
        ([i**2 % 97 for i in range(30)], "not classes; .*regression=True"),
        (["art", "food", "art|food"] * 9, "not classes but lists; .*create_node_task"),
        (["['a', 'b']", "['c']", "['d']"] * 9, "not classes but lists"),
    ],
)
def test_read_labels_measurements_or_lists_need_option(read_text, values, cause):
    text = pd.Series(values, name="label").rename_axis("node").to_csv()
    with pytest.raises(ValueError, match=cause):
        read_text(text, HUNDRED)
    assert read_text(text, HUNDRED, categorical="label")[0] == dict(enumerate(map(str, values)))


@pytest.mark.parametrize(
    "classes", [range(40), range(2001, 2013), ["Lee, Al", "Roy, Bo", "Lee, Cy"]]
)
def test_read_labels_class_codes_and_names_with_commas_are_classes(classes):
    expected = {i: classes[i % len(classes)] for i in range(80)}
    assert read_labels(expected, HUNDRED)[0].to_dict() == expected


def test_read_labels_python_lists_raise_naming_task_builder():
    with pytest.raises(ValueError, match=r"lists; .*create_node_task"):
        read_labels({1: ["a"], 2: ["a", "b"]}, NUMBERS)


@pytest.mark.parametrize(
    ("graph_id", "label_id", "cause"),
    [
        ("100000", "1e+05", "has both"),
        ("1e+05", "100000", "has both"),
        ("123456789012345678", "1.23457E+17", "were rounded"),
        ("123456789012345678", "123456789012345000", "were rounded"),
    ],
)
def test_read_labels_id_spelled_unlike_graph_raises(read_text, graph_id, label_id, cause):
    with pytest.raises(ValueError, match=cause):
        read_text(f"node,label\n1,a\n{label_id},b\n", create_graph(["1", "2", graph_id]))


def test_read_labels_row_number_named_id_beside_node_ids_needs_option(read_text):
    text = "id,student,label\n1,6,a\n2,4,a\n3,5,b\n"
    with pytest.raises(ValueError, match="each of 'id', 'student' could hold the node ids"):
        read_text(text, NUMBERS)
    assert read_text(text, NUMBERS, node="student")[0] == {6: "a", 4: "a", 5: "b"}


def test_read_labels_column_of_decimals_is_not_label(read_text):
    assert read_text("node,p,team\nann,0.5,red\ndi,0.25,blue\n") == (TEAMS, [])


@pytest.mark.parametrize(
    ("text", "node"),
    [
        ("id,user_id,label\n1,6,a\n3,4,a\n4,5,b\n", "user_id"),
        ("id,partner_id,label\n6,1,a\n4,2,a\n5,3,b\n", "id"),
    ],
)
def test_read_labels_id_beside_other_id_column_needs_option(read_text, text, node):
    with pytest.raises(ValueError, match="could hold the node ids"):
        read_text(text, NUMBERS)
    assert read_text(text, NUMBERS, node=node)[0] == {6: "a", 4: "a", 5: "b"}


def test_read_labels_sorted_ids_are_not_replaced_by_other_id_column(read_text):
    rows = ",partner_id,label\n1,3,a\n2,1,a\n3,2,b\n"
    assert read_text("node_id" + rows, NUMBERS)[0] == {1: "a", 2: "a", 3: "b"}
    with pytest.raises(ValueError, match="could hold the node ids"):
        read_text("id" + rows, NUMBERS)


def test_read_labels_target_beside_group_asks_for_label():
    graph = read_edge_list([("a", "b"), ("b", "c")])
    table = pd.DataFrame({"id": [*"abc"], "group": [*"xxy"], "target": [*"pqp"]})
    with pytest.raises(ValueError, match="label="):
        read_labels(table, graph)
    assert read_labels(table, graph, label="target")[0].tolist() == [*"pqp"]
