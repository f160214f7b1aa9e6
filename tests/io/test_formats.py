"""Graph formats that are recognized by their extension."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from gcnpt_lib import Graph
from gcnpt_lib.io import read_edge_list, read_labels

WRITERS = {
    "graphml": nx.write_graphml,
    "gml": nx.write_gml,
    "gexf": nx.write_gexf,
    "net": nx.write_pajek,
    "adjlist": nx.write_adjlist,
}
IDS = ["007", "7", "NA", "C#", "Zoë", "isolated"]


def get_edge_set(graph):
    return {frozenset(edge) for edge in graph.edges}


@pytest.mark.parametrize("extension", WRITERS)
@given(st.lists(st.permutations(IDS[:-1]).map(lambda ids: ids[:2]), max_size=8))
def test_read_graph_networkx_output_round_trips(tmp_path_factory, extension, edges):
    expected = nx.empty_graph(IDS)
    expected.add_edges_from(edges)
    path = tmp_path_factory.getbasetemp() / f"graph.{extension}"
    WRITERS[extension](expected, path)
    actual = Graph.read(path).to_networkx()
    assert (set(actual), get_edge_set(actual)) == (set(IDS), get_edge_set(expected))


@pytest.mark.parametrize("extension", ["graphml", "gml", "gexf"])
def test_read_graph_markup_drops_direction_and_zero_weights(tmp_path, caplog, extension):
    graph = nx.DiGraph([("a", "b", {"weight": 2.0}), ("b", "c", {"weight": 0.0})])
    WRITERS[extension](graph, path := tmp_path / f"graph.{extension.upper()}")
    assert get_edge_set(Graph.read(path).to_networkx()) == {frozenset("ab")}
    assert "direction, edge weights and attributes, edges of weight zero (1)" in caplog.text
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="is not valid"):
        Graph.read(path)


def format_graphml(body):
    namespace = "http://graphml.graphdrawing.org/xmlns"
    return f'<graphml xmlns="{namespace}"><graph edgedefault="undirected">{body}</graph></graphml>'


PATH_EDGES = '<edge source="1" target="2"/><edge source="2" target="3"/>'
PATH_FILES = {
    "undeclared-key.graphml": format_graphml(
        f'<node id="1"><data key="kind">a</data></node><node id="2"/><node id="3"/>{PATH_EDGES}'
    ),
    "nested.graphml": format_graphml(
        f'<node id="1"><graph><node id="2"/><node id="3"/>{PATH_EDGES}</graph></node>'
    ),
    "repeated-edge.gml": "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] "
    + "edge [ source 1 target 2 ] edge [ source 2 target 3 ] " * 2
    + "]",
    "unnamed.net": "% a comment\n*Vertices 3\n*Arcs\n1 2\n*Edges\n2 3\n",
    "pattern.mtx": "%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n",
    "dense.mtx": "%%MatrixMarket matrix array real symmetric\n3 3\n0\n1\n0\n0\n1\n0\n",
    "spaces.sif": "2 binds 1 3\n\n3\n",
    "tabs.sif": "1\tbinds to\t2\n2\tbinds to\t3\n",
    "tabs.adjlist": "# a comment\n2\t1 3 # another\n\n",
    "objects.jsonl": '{"to": 2, "from": 1}\n\n{"from": "2", "to": 3}\n',
    "header.jsonl": '["source", "target"]\n[1, 2]\n\n[2, 3]',
    "gephi.gexf": '<gexf xmlns="http://www.gexf.net/1.3" version="1.3"><graph><nodes>'
    f'<node id="1"/><node id="2"/><node id="3"/></nodes><edges>{PATH_EDGES}</edges></graph></gexf>',
    "capital-weight.gml": "graph [ node [ id 1 ] node [ id 2 ] node [ id 3 ] "
    "edge [ source 1 target 2 ] edge [ source 2 target 3 ] edge [ source 1 target 3 Weight 0 ] ]",
    "arrays.ndjson": "[1, 2]\n[2, 3]",
}


@pytest.mark.parametrize("name", PATH_FILES)
def test_read_graph_other_programs_output_gives_expected_graph(write_file, name):
    compressed = gzip.compress(PATH_FILES[name].encode())
    for path in write_file(PATH_FILES[name], name), write_file(compressed, f"{name}.gz"):
        graph = Graph.read(path)
        assert (graph.ids, graph.edges.T.tolist()) == (["1", "2", "3"], [[0, 1], [1, 2]])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("g.net", "*Vertices 3\n*Edgeslist\n1 2 3\n", r"\*Edges, \*Arcs or \*Matrix"),
        ("g.net", "*Vertices 2\n1 a\n2 a\n*Edges\n1 2\n", "distinct names"),
        ("g.net", "*Vertices 900000000\n*Edges\n1 2\n", "past the limit"),
        ("g.sif", "a binds b\nb c\n", "line 2"),
        ("g.adjlist", "1: 2 3\n", "separated by spaces"),
        ("g.adjlist", "", "holds no nodes"),
        ("g.graphml", "<graphml><graph/><graph/></graphml>", "several graphs"),
        ("g.mtx", "1 2\n", "as Matrix Market"),
        (
            "g.mtx",
            "%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n",
            "bipartite=True",
        ),
        ("g.mtx", "%%MatrixMarket matrix array real general\n9000000 9000000\n", "past the limit"),
        ("g.jsonl", '{"from": 1, "to": 2}\n{"from": 1\n', "line 2 is not valid JSON"),
        ("g.jsonl", '{"from": 1, "to": 2}\n{"from": 1}\n', "the target is missing"),
        ("g.jsonl", '{"from": 1, "to": [2, 3]}\n', "nested values"),
        ("g.net", "*Vertices 4 2\n*Matrix\n1 1\n0 1\n", "two-mode .Matrix is not supported"),
        ("g.json", '{"nodes": [], "links": []}', "the format JSON is not supported"),
        ("g.feather", b"ARROW1\xff", "the format FEATHER is not supported"),
        ("g.csv", '[{"from": 1, "to": 2}]', "is JSON or XML, which is not supported"),
        ("g.xlsx", "1,2\n", "not a valid workbook"),
        ("g.parquet", "1,2\n", "not valid Parquet"),
    ],
)
def test_read_graph_malformed_format_raises_with_cause(write_file, name, text, cause):
    with pytest.raises(ValueError, match=cause):
        Graph.read(write_file(text, name))


def test_read_graph_matrix_market_keeps_isolated_nodes_and_both_sides(tmp_path):
    scipy.io.mmwrite(path := tmp_path / "g.mtx", scipy.sparse.coo_array(np.diag([1.5, 0, 0], k=1)))
    assert (Graph.read(path).num_nodes, Graph.read(path).num_edges) == (4, 1)
    graph = Graph.read(path, bipartite=True).to_networkx()
    assert (len(graph), get_edge_set(graph)) == (8, {frozenset(["row:1", "column:2"])})
    with pytest.raises(ValueError, match="id_attribute='index'"):
        read_labels({0: "a", 3: "b"}, read_edge_list(path))
    assert Graph.read(path, id_attribute="index").ids == ["0", "1", "2", "3"]


def test_read_graph_parquet_and_json_lines_keep_large_integers(tmp_path):
    frame = pd.DataFrame({"source": [2**60 + 1, 2**60 + 2], "target": [2**60 + 2, 2**63 + 1]})
    frame.to_parquet(tmp_path / "g.parquet")
    frame.to_json(tmp_path / "g.jsonl", orient="records", lines=True)
    for name in "g.parquet", "g.jsonl":
        assert Graph.read(tmp_path / name).ids == [*map(str, [2**60 + 1, 2**60 + 2, 2**63 + 1])]


@pytest.mark.parametrize("extension", ["graphml", "gml", "gexf"])
@pytest.mark.parametrize("names", ["abcd", "1234"])
def test_read_labels_ids_matching_name_attribute_need_option(tmp_path, extension, names):
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, dict(enumerate(names)), "name")
    nx.set_node_attributes(graph, "x", "constant")
    WRITERS[extension](graph, path := tmp_path / f"graph.{extension}")
    labels = {names[0]: "x", names[2]: "y"}
    with pytest.raises(ValueError, match="id_attribute='name'"):
        read_labels(labels, read_edge_list(path))
    edges = read_edge_list(path, id_attribute="name")
    assert (edges.ids.tolist(), edges.edge_index.tolist()) == ([*names], [[0, 1, 2], [1, 2, 3]])
    assert read_labels(labels, edges)[0].to_dict() == labels
    assert read_labels({0: "x", 3: "y"}, read_edge_list(path))[0].index.tolist() == ["0", "3"]
    assert len(read_labels({1: "x", 3: "y"}, read_edge_list(path, id_attribute=""))[0]) == 2
    with pytest.raises(ValueError, match="missing or repeated"):
        read_edge_list(path, id_attribute="constant")


def test_read_graph_workbook_reads_first_sheet(tmp_path, write_workbook, caplog):
    rows = [["Calls"], [], ["", "from", "to"], ["", 1, "007"], ["", "007", 123456789012345]]
    path = write_workbook(tmp_path / "g.xlsx", rows, [["from", "to"], [8, 9]])
    graph = Graph.read(path).to_networkx()
    assert get_edge_set(graph) == {frozenset(["1", "007"]), frozenset(["007", "123456789012345"])}
    assert "read the sheet 's0', and not s1" in caplog.text
    with pytest.raises(ValueError, match="line 6: the target is missing"):
        Graph.read(write_workbook(path, [*rows, ["", 5, ""]]))
    with pytest.raises(ValueError, match="were rounded"):
        Graph.read(write_workbook(path, [*rows, ["", 1, 1234567890123456789]]))


@pytest.mark.parametrize("name", ["edges", "edges.parquet"])
def test_read_graph_directory_of_parquet_parts_is_one_table(tmp_path, name):
    frame = pd.DataFrame({"day": [1, 1, 2], "source": [1, 2, 3], "target": [2, 3, 4]})
    frame.to_parquet(tmp_path / name, partition_cols=["day"])
    (tmp_path / name / "_SUCCESS").touch()
    graph = Graph.read(tmp_path / name)
    assert (graph.ids, graph.edges.T.tolist()) == ([*"1234"], [[0, 1], [1, 2], [2, 3]])
