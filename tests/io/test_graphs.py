"""Edge tables as people save them, and graphs from other libraries."""

import csv
import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from gcnpt_lib import Graph
from gcnpt_lib.io import LIMITS, read_edge_list

KITE = [("10", "2"), ("2", "30"), ("30", "10"), ("30", "4")]


def get_edge_set(graph):
    return {frozenset((graph.ids[u], graph.ids[v])) for u, v in graph.edges.T.tolist()}


def has_edges(graph, edges):
    return get_edge_set(graph) == set(map(frozenset, edges))


def format_kite(row="{},{}\n", above="", below=""):
    return above + "".join(row.format(*edge) for edge in KITE) + below


@pytest.fixture
def read_text(write_file):
    return lambda content, name="edges.csv", **options: Graph.read(
        write_file(content, name), **options
    )


@pytest.mark.parametrize(
    "text",
    [
        format_kite(),
        format_kite(above="source,target\n").rstrip(),
        format_kite("{}\t{}\r\n", "SOURCE \tTarget\r\n"),
        format_kite("{}|{}\r"),
        format_kite("  {}   {} \n"),
        format_kite("{} {} {{}}\n") + "2 10 {'weight': 2, 'colour': 'red'}\n",
        format_kite('"{}", "{}"\n', '"from", "to"\n'),
        format_kite("{}, {}\n", "My edges\nsource, target\n"),
        format_kite("{};{};0,5\n"),
        format_kite("{};{};0,5\n", "\ufeffFrom;To;Weight\n", ";;\n;;\n"),
        format_kite("{},{},\n", "source,target,\n"),
        format_kite("{},{}\n\n  \n,\n", "\n"),
        format_kite("{}\t{}\n# a remark, with a comma\n", "% made by hand\n#today\n"),
        format_kite("{} {}\n", "#source target\n"),
        format_kite("{};{}\n", "sep=;\nTrade, 2020\nExported;Monday\n\nsrc;dst\n"),
        format_kite(above="```csv\nsource,target\n", below="```\n"),
        format_kite(above="Flights,\nairport,other airport\n"),
        format_kite("0.5,{1},x,{0}\n", "weight,Target ID,kind,source_id\n"),
        format_kite("{},{},0.9\n", "protein1,protein2,combined_score\n"),
        format_kite("9,{},{}\n", ",a,b\n"),
        format_kite(above="source,target\n") * 2,
        format_kite(above="source,target\n", below="# 10,4\n"),
        format_kite(above="follower_id,followee_id\n"),
        format_kite(above="userA,userB\n"),
        format_kite("{},{},road,red\n", "start,end,type,colour\n"),
        format_kite("{},{},1\n", "source,target,weight\n", "10,4,0\n2,4,0.0\n"),
        format_kite("{};{};0,5\n", "from;to;Weight\n", "10;4;0,0\n"),
        format_kite("{},{},0\n", "source,target,time\n"),
        format_kite(above="src,dst\n---,---\n", below="\n(4 rows affected)\n"),
        format_kite(" {} | {}\n", " src | dst\n-----+-----\n", "(4 rows)\n"),
        format_kite("| {} | {} |\n", "| from | to |\n|:--|--:|\n"),
        format_kite(",{},{}\n"),
        format_kite("0,7,{},{}\n", ",Unnamed: 0,a,b\n"),
    ],
)
def test_read_graph_any_table_layout_gives_same_graph(read_text, text):
    graph = read_text(text)
    assert graph.ids == ["2", "4", "10", "30"]
    assert has_edges(graph, KITE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (" \n,,\n# nothing\n", "is empty"),
        ("source,target\n", "a header and no rows"),
        ("1\n2\n3\n", "needs two columns"),
        (format_kite(above="source,target\n\n", below="8\n"), "line 7: expected 2 cells"),
        (format_kite(below="8,9,7\n"), "line 5: expected 2 cells"),
        (format_kite("{},{},1\n", below="8,0.5\n"), "line 5: expected 3 cells"),
        (format_kite(above="8\n"), "line 1: '8' is not a full row"),
        (format_kite(above="8,\n"), "line 1: '8,' is not a full row"),
        (format_kite(below="8,\n"), "line 5: the target is missing"),
        (format_kite("{},{},1\n", "source,target\n"), "line 2: expected 2 cells"),
        ('1,2,a\n2,3,"b\n3,4,c"\n4,1,d\n', "line 2: a quote is not closed"),
        ("Ann Lee Bo\nBo Cy\nCy Di\nDi Bo\n", "line 1"),
        ("ann,bo\ncy,dora\ndora,eve\n", "header=True.* or .*header=False"),
        (format_kite("7,{},{}\n", "row,a,b\n"), "choose with --source and --target"),
        (format_kite("{0},{0},{1}\n", "from,source,to\n"), "choose with --source"),
        ("target,weight\n1,0.5\n2,0.5\n", "choose with"),
        ("0,1,0,0,1\n1,0,1,0,0\n", "choose with"),
        ("from,to\nZoë,Bo\n".encode("cp1252"), r"Graph.read\(encoding="),
        (format_kite(above="4,4\n"), "counts of nodes and edges"),
        (format_kite("{} {} 1\n", "30 30 4\n"), "counts of nodes and edges"),
        ("start,finish line\nann,bo\nbo,cyrus\ncyrus,ann\n", "header=True.* or .*header=False"),
        ("source,target\nriver,source\nriver,sea\n", "header=True.* or .*header=False"),
        (format_kite("{} {} 0,5\n"), "hold a separator"),
        ("ann bo 0,5\nbo cy 0,25\nann cy 1,5\n", "separator=|header=False"),
        (format_kite("{}\t{};\n"), "hold a separator"),
        (format_kite("({}, {})\n"), "hold a separator"),
        ("(0, 0) (0, 1)\n(0, 1) (1, 1)\n(1, 1) (0, 0)\n", "hold a separator"),
        ("2\t10 30\n10\t2 30\n30\t2 4 10\n4\t30\n", ".adjlist"),
        ("ann\tbo cy\nbo\tann\ncy\tann di\ndi\tcy\n", ".adjlist"),
        (format_kite("{},{}.0\n", "source,target\n"), "both '2' and '2.0'"),
        (format_kite("{},{}E+00\n", "source,target\n"), r"both '2' and '2E\+00'"),
        ("0,10,2\n1,2,30\n2,30,10\n3,30,4\n", "could be a row number: choose"),
        ("1,ann,bo\n2,bo,cy\n3,cy,ann\n", "could be a row number: choose"),
        ("ann likes bo\nbo knows cy\nann likes cy\n", "'1' and '3' share more ids.*: choose"),
        (format_kite("{},{},09:00,09:30\n", "a,b,from,to\n"), "'from' holds times: choose"),
        (format_kite("{},{},100,200\n", "a,b,start,end\n"), "'a' and 'b' share more ids"),
        ("from\tto\n#a\t#b\n% fat\t#a\n", "'% fat' could be a comment or a row"),
        ("_id,_start,_end\n1,,\n2,,\n,1,2\n", "line 2: the source is missing; .* delete"),
        ("1 2 1\n1 3 0\n1 4 0\n2 3 1\n2 4 0\n3 4 1\n", "weight='3'"),
    ],
)
def test_read_graph_malformed_or_ambiguous_table_raises_with_cause(read_text, text, cause):
    with pytest.raises(ValueError, match=cause):
        read_text(text)


def test_read_graph_with_options_resolves_ambiguity(read_text):
    text = "ann,bo\ncy,dora\ndora,eve\n"
    assert read_text(text, header=False).num_edges == 3
    assert read_text(text, header=True).ids == ["cy", "dora", "eve"]
    assert read_text(text, source="ann", target="bo").ids == ["cy", "dora", "eve"]
    assert has_edges(read_text(format_kite("7,{},{}\n", "row,a,b\n"), source="A", target="b"), KITE)
    assert has_edges(read_text(format_kite("x,{},{}\n"), source="2", target="3"), KITE)
    assert has_edges(read_text(format_kite("{}:{}\n"), separator=":"), KITE)
    assert read_text("from,to\nZoë,Bo\n".encode("utf-16"), encoding="utf-16").ids == ["Bo", "Zoë"]
    with pytest.raises(ValueError, match="no column 'c', only 'a', 'b'"):
        read_text(format_kite(above="a,b\n"), source="c")


@pytest.mark.parametrize(
    "edges",
    [
        [("José Ruiz", "Ana Lima"), ("Ana Lima", "O'Neil"), ("O'Neil", "d'Arc")],
        [("#rust", "#go"), ("#go", "F#"), ("%d", "F#")],
        [("node1", "node2"), ("node2", "node3")],
        [("user1", "user2"), ("user3", "user4")],
        [("020 7946", "020 1234"), ("020 1234", "0161 555")],
        [("0", "1"), ("1", "2"), ("2", "3")],
        [("back", "to"), ("from", "to"), ("to", "school")],
        [("0042", "42"), ("42", "NA"), ("null", "1.0"), ("1", "null")],
    ],
)
def test_read_graph_unusual_ids_are_preserved(read_text, edges):
    assert has_edges(read_text("".join(f"{u},{v}\n" for u, v in edges)), edges)


names = st.text("aé7 ,;|'\"#=", min_size=1, max_size=5).map(lambda name: f"x{name}y")


@example([('Lee, "Al"', "x  y")], ",")
@given(st.lists(st.tuples(names, names), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_read_graph_csv_module_output_round_trips(tmp_path_factory, edges, separator):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("source", "target"), *edges])
    graph = Graph.read(path)
    assert set(graph.ids) == {node for edge in edges for node in edge}
    assert has_edges(graph, [(u, v) for u, v in edges if u != v])


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (format_kite(below="2,10\n10,2\n5,5\n"), "duplicate or reversed edges (2), self-loops (1)"),
        (format_kite("{},{},3\n", "from,to,w\n"), "weights and other columns are not used: 'w'"),
        (format_kite(above="Survey\nfrom,to\n"), "skipped above the header: 'Survey'"),
        (format_kite(above="a,b\n"), "'a', 'b' is read as the header"),
        (format_kite(below="02,4\n"), "'2' and '02' look alike"),
        ("source,target\nann,bo\nbo,NA\n", "may mark a missing endpoint: 'NA'"),
        (format_kite(below="Total,4\n"), "integers, but not 'Total'"),
    ],
)
def test_read_graph_dropped_or_unusual_content_is_logged(read_text, caplog, text, note):
    read_text(format_kite(above="source,target\n"))
    assert not caplog.text
    read_text(text)
    assert note in caplog.text


def test_read_graph_gzip_is_read_unless_truncated(read_text):
    packed = gzip.compress(format_kite().encode())
    assert has_edges(read_text(packed, "edges.CSV.GZ"), KITE)
    with pytest.raises(ValueError, match="cannot read"):
        read_text(packed[:-9], "edges.csv.gz")


@pytest.mark.parametrize("limit", ["bytes", "lines", "nodes", "edges"])
def test_read_edge_list_past_limit_raises(write_file, monkeypatch, limit):
    monkeypatch.setitem(LIMITS, limit, 3)
    with pytest.raises(ValueError, match=f"past the limit of 3 {limit}"):
        read_edge_list(write_file(format_kite()))


def test_read_graph_gzip_past_limit_when_decompressed_raises(read_text, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", 1000)
    with pytest.raises(ValueError, match="past the limit of 1,000 bytes"):
        read_text(gzip.compress(format_kite().encode() * 1000), "edges.csv.gz")


@pytest.mark.parametrize("header", ["0,1", "follower,followee", "sender,reader", ",a,b"])
def test_read_graph_header_above_names_is_recognized(read_text, header):
    edges = [("ann", "bo"), ("bo", "cyrus")]
    prefix = "7," * header.startswith(",")
    assert has_edges(read_text(header + "".join(f"\n{prefix}{u},{v}" for u, v in edges)), edges)


def test_read_graph_size_line_is_edge_or_skipped_by_option(read_text):
    text = "4 3\n1 2\n2 3\n4 3\n"
    assert read_text(text, header=True).num_edges == 3  # the last row is no repeated header
    assert read_text("4 3\n1 2\n2 3\n1 4\n", header=False).num_edges == 4
    assert read_text("4 3\n1 2\n2 3\n").num_edges == 3  # the counts do not match


def test_read_graph_weighted_path_is_not_row_counter(read_text):
    assert read_text("1 2 0.5\n2 3 0.7\n3 4 2\n").ids == ["1", "2", "3", "4"]


def test_read_graph_zero_weight_keeps_node(read_text):
    graph = read_text(format_kite("{},{},2\n", "source,target,weight\n", "4,99,0\n"))
    assert (graph.num_nodes, graph.num_edges) == (5, 4)


RATINGS = [(1, 1), (1, 2), (2, 1), (2, 3)]
RATINGS_TEXT = "".join(f"{user},{item}\n" for user, item in RATINGS)


@pytest.mark.parametrize(
    ("header", "left", "right"),
    [
        ("userId,movieId\n", "userId", "movieId"),
        ("shop,brand\n", "shop", "brand"),
        ("", "source", "target"),
    ],
)
def test_read_graph_columns_numbering_different_things_need_option(read_text, header, left, right):
    with pytest.raises(ValueError, match=r"bipartite=True.*bipartite=False"):
        read_text(header + RATINGS_TEXT)
    expected = [(f"{left}:{user}", f"{right}:{item}") for user, item in RATINGS]
    assert has_edges(read_text(header + RATINGS_TEXT, bipartite=True), expected)
    assert read_text(header + RATINGS_TEXT, bipartite=False).ids == ["1", "2", "3"]


@pytest.mark.parametrize("is_directed", [False, True])
def test_read_graph_unfamiliar_header_is_judged_by_rows(is_directed):
    graph = nx.gnm_random_graph(60, 600, seed=0, directed=is_directed)
    frame = pd.DataFrame(list(graph.edges), columns=["lender", "borrower"])
    assert Graph.read(frame).num_nodes == 60
    independent = np.random.default_rng(0).integers([60, 40], size=(600, 2))
    with pytest.raises(ValueError, match="bipartite=True"):
        Graph.read(pd.DataFrame(independent, columns=frame.columns))


def test_read_graph_konect_declaration_is_bipartite(read_text):
    graph = read_text("% bip unweighted\n" + RATINGS_TEXT.replace(",", " "), "out.ratings")
    assert (graph.num_nodes, graph.num_edges) == (5, 4)


def test_read_graph_bipartite_with_disjoint_ids_keeps_ids(read_text):
    assert read_text("user,item\nann,1\nbo,1\n", bipartite=True).ids == ["1", "ann", "bo"]


@pytest.mark.parametrize("convert", [list, pd.DataFrame])
def test_read_graph_integers_beyond_int64_stay_distinct(convert):
    edges = [(2**60 + 1, 2**60 + 2), (2**60 + 2, 2**60 + 3), (2**60 + 3, 2**63 + 5)]
    assert has_edges(Graph.read(convert(edges)), edges)


def test_read_graph_tensor_scalars_are_integers():
    assert Graph.read([tuple(edge) for edge in torch.tensor([[5, 6], [6, 7]])]).ids == [5, 6, 7]


@pytest.mark.parametrize("data", [[(1, 2)], nx.path_graph(2), Graph.from_edge_index([[0], [1]], 2)])
def test_read_graph_unknown_keyword_raises(data):
    with pytest.raises(TypeError, match="seperator"):
        Graph.read(data, seperator=";")


def test_read_graph_list_of_graphs_raises():
    with pytest.raises(ValueError, match="one graph at a time"):
        Graph.read([nx.path_graph(2), nx.path_graph(2)])


def test_read_graph_python_objects_keep_id_types(caplog):
    edges = [((0, 1), 7), (7, "seven")]
    original = nx.Graph(edges)
    frames = nx.to_pandas_edgelist(original), nx.to_pandas_adjacency(original)
    for data in (edges, original, *frames):
        assert has_edges(Graph.read(data), edges)
    assert "dropped" not in caplog.text
    with pytest.raises(ValueError, match="row 1: the target is missing"):
        Graph.read(pd.DataFrame({"source": [1, 2], "target": [2, None]}))
    with pytest.raises(TypeError, match="from_edge_index"):
        Graph.read(np.eye(2))


def test_read_graph_weighted_directed_matrix_logs_what_is_dropped(caplog):
    Graph.read(scipy.sparse.csr_array([[0, 1], [1, 0]]))
    assert not caplog.text
    graph = Graph.read(scipy.sparse.csr_array([[1, 2, 0], [0, 0, 0], [0, 0, 0]]))
    assert (graph.num_nodes, get_edge_set(graph)) == (3, {frozenset((0, 1))})
    assert "edge direction, edge weights and attributes, self-loops (1)" in caplog.text


def test_read_graph_pyg_data_logs_duplicates(caplog):
    from torch_geometric.data import Data

    graph = Graph.read(Data(edge_index=torch.tensor([[0, 1, 1], [1, 0, 0]]), num_nodes=3))
    assert (graph.num_nodes, graph.num_edges) == (3, 1)
    assert "dropped duplicate or reversed edges (1)" in caplog.text


def test_read_graph_networkx_edge_list_zero_weight_is_no_edge(tmp_path):
    lines = ["a b {'weight': 0}", "b c {'weight': 0.5}", "c d {}", "d a {'x': 1, 'weight': 0.0}"]
    (tmp_path / "graph.edgelist").write_text("\n".join(lines))
    graph = Graph.read(tmp_path / "graph.edgelist").to_networkx()
    assert len(graph) == 4 and sorted(graph.edges) == [("b", "c"), ("c", "d")]


def create_payments():
    edges = np.array(nx.gnm_random_graph(40, 120, seed=0).edges)
    rng = np.random.default_rng(0)
    return pd.DataFrame(edges, columns=["u", "v"]).assign(
        amount=rng.uniform(1, 500, 120).round(2),
        kind=rng.choice(["card", "cash"], 120),
        row=range(120),
        year=rng.integers(2000, 2010, 120),
        other_year=rng.integers(2000, 2010, 120),
        month=rng.integers(1, 13, 120),
        time=rng.integers(1_600_000_000, 1_700_000_000, 120),
        user=[f"u{u}" for u in edges[:, 0]],
        item=[f"i{v}" for v in edges[:, 1]],
        user_name=[f"Dr {u}" for u in edges[:, 0]],
        friend=[f"u{v}" for v in edges[:, 1]],
        other_friend=[f"u{v}" for v in rng.permutation(edges[:, 1])],
        season=[f"s{i}" for i in rng.integers(12, size=120)],
        last_year=rng.integers(2010, 2020, 120),
        key=np.sort(rng.choice(130, 120, replace=False)),
    )


def format_payments(columns, header):
    return create_payments()[columns.split()].to_csv(index=False, header=header.split())


@pytest.mark.parametrize(
    ("columns", "header"),
    [
        ("u v amount kind", "from_account to_account amount currency"),
        ("row u v amount", "id from_account to_account amount"),
        ("u v amount kind", ":START_ID(Account) :END_ID(Account) amount:float :TYPE"),
        ("u v amount month", "account1 account2 amount month"),
        ("row u v month", "Id Source Target Weight"),
        ("row u v", "index a b"),
        ("row kind u v", "Id Type Source Target"),
        ("u v kind", "a b source"),
    ],
)
def test_read_graph_endpoints_are_standard_pair_or_first_two(read_text, columns, header):
    expected = create_payments()[["u", "v"]].astype(str).to_numpy()
    assert has_edges(read_text(format_payments(columns, header)), expected)


@pytest.mark.parametrize(
    ("columns", "header", "cause"),
    [
        ("amount u v", "c a b", "'c' holds decimals"),
        ("time user item", "t a b", "'t' holds measurements"),
        ("month user item", "rating a b", "'rating' holds measurements"),
        ("row user item", "n a b", "'n' could be a row number"),
        ("kind user item", "k a b", "'k' could be an edge type"),
        ("u kind v", "a k b", "'a' and 'b' share more ids"),
        ("user item year other_year", "a b valid_from valid_to", "the leading ones could be"),
        ("u v year other_year", "source target start end", "several could be the endpoints"),
    ],
)
def test_read_graph_implausible_default_endpoints_raise(read_text, columns, header, cause):
    with pytest.raises(ValueError, match=f"{cause}.*Graph.read.source="):
        read_text(format_payments(columns, header))


@pytest.mark.parametrize(
    ("columns", "header", "endpoints"),
    [
        ("item user kind", "drug,target,source", "drug target"),
        ("user user_name item", "actor,alias,film", "actor film"),
        ("season user item", "season,player,team", "player team"),
        ("user friend other_friend", "pupil,friend1,friend2", "pupil friend2"),
        ("user item year last_year", "person,company,start,end", "person company"),
        ("key u v", "id,user_id,friend_id", "user_id friend_id"),
    ],
)
def test_read_graph_property_or_key_as_endpoint_needs_option(read_text, columns, header, endpoints):
    text = format_payments(columns, header.replace(",", " "))
    with pytest.raises(ValueError, match="choose with --source"):
        read_text(text)
    frame = create_payments()[columns.split()].set_axis(header.split(","), axis=1)
    source, target = endpoints.split()
    expected = [(str(u), str(v)) for u, v in frame[[source, target]].to_numpy() if u != v]
    assert has_edges(read_text(text, source=source, target=target), expected)


def test_read_graph_unnamed_index_of_ids_needs_option(read_text):
    frame = create_payments().set_index("user").rename_axis(None)[["item", "kind"]]
    with pytest.raises(ValueError, match="holds text, not row numbers"):
        read_text(frame.to_csv())
    assert has_edges(read_text(frame.to_csv(), source="", target="item"), frame["item"].items())


def test_read_graph_two_kinds_of_node_beside_category_need_no_option(read_text):
    expected = create_payments()[["user", "item"]].to_numpy()
    assert has_edges(read_text(format_payments("user item kind", "user item genre")), expected)


def test_read_graph_adjacency_matrix_in_text_raises(read_text):
    matrix = np.random.default_rng(0).integers(2, 6, size=(8, 8))
    with pytest.raises(ValueError, match="adjacency matrix"):
        read_text(pd.DataFrame(matrix).to_csv(index=False, header=False))


def test_read_graph_named_index_counts_as_leading_columns(tmp_path):
    grouped = create_payments().groupby(["user", "item"])[["amount", "month"]].sum()
    grouped.to_parquet(tmp_path / "grouped.parquet")
    for data in grouped, tmp_path / "grouped.parquet":
        assert has_edges(Graph.read(data), grouped.index)


def test_read_graph_length_of_first_ids_is_no_evidence_of_header(read_text):
    text = "Heathrow,JFK\nAMS,CDG\nCDG,FRA\nFRA,OSL\n"
    with pytest.raises(ValueError, match="could be a header or a row"):
        read_text(text)
    assert read_text(text, header=False).num_edges == 4
    assert read_text(text.replace("Heathrow,JFK", "airport1,airport2")).num_edges == 3


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("100000,1\n2,1e+05\n", r"both '100000' and '1e\+05'"),
        ("100000,ann\n1e+05,bo\n", r"both '100000' and '1e\+05'"),
        ("1.23457E+17,4\n5,4\n", r"'1.23457E\+17' were rounded"),
        ("1234567890123450000,1234567890123456789\n2234567890123450000,7\n", "were rounded"),
    ],
)
def test_read_graph_respelled_or_rounded_ids_raise(read_text, rows, cause):
    with pytest.raises(ValueError, match=cause):
        read_text("source,target\n" + rows)


def test_read_graph_consistent_exponents_and_exact_long_ids_are_kept(read_text):
    edges = [("1e+05", "1234567890123450000"), ("2", "1234567890123450001")]
    assert has_edges(read_text("source,target\n" + "\n".join(map(",".join, edges))), edges)


def test_read_graph_line_break_in_cell_keeps_line_numbers(read_text):
    text = 'source,target,note\n1,2,"call\n\nagain"\n2,3,\n'
    assert has_edges(read_text(text), [("1", "2"), ("2", "3")])
    with pytest.raises(ValueError, match="line 6: the target is missing"):
        read_text(text + "3,,\n")


def test_read_graph_two_kinds_of_node_with_relation_words_need_option(read_text):
    with pytest.raises(ValueError, match="bipartite=True"):
        read_text(":START_ID(Person),:END_ID(Movie)\n" + RATINGS_TEXT)
