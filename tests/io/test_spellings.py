"""Known tables, written in many spellings: each is read as the known one or refused."""

import csv
import random
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from gcnpt_lib.io import encode_table, find_categories, read_edge_list, read_features, read_labels

NODE_COUNT = 60
WORDS = "account amount code count country date discount group index item level paper rating score"
WORDS += " sector size status student time update user value weight year zone"
ENDPOINT_NAMES = ["source target", "From To", "from_{0} to_{0}", "{0}1 {0}2", "src_id dst_id"]


def create_ids(rng):
    template = rng.choice(["{}", "n{}", "{:04}", "Zoë {}", "9007199254740{:03}"])
    return [template.format(i) for i in range(NODE_COUNT)]


def create_names(rng, count):
    spell = rng.choice([str.lower, str.upper, str.title, "{}_x".format])
    return [spell(word) for word in rng.sample(WORDS.split(), count)]


def create_extra_columns(rng, row_count):
    columns = [
        [round(rng.uniform(1, 900), 2) for _ in range(row_count)],
        [rng.randint(1, 5) for _ in range(row_count)],
        [rng.choice(["EUR", "USD", "yen, old"]) for _ in range(row_count)],
        [f"2024-01-{rng.randint(1, 28):02}" for _ in range(row_count)],
        [rng.randint(1_600_000_000, 1_700_000_000) for _ in range(row_count)],
        list(range(row_count)),
    ]
    return rng.sample(columns, rng.randint(0, 3))


@pytest.fixture
def write_table(tmp_path, write_workbook):
    """A function that writes named columns in a random order, format and layout."""

    def write(rng, names, columns, is_header_optional=True):
        order = rng.sample(range(len(names)), len(names))
        order = rng.choice([order, sorted(order)])
        names, columns = [names[i] for i in order], [columns[i] for i in order]
        rows = [list(row) for row in zip(*columns, strict=True)]
        path = tmp_path / f"table.{rng.choice(['csv'] * 5 + ['parquet', 'jsonl', 'xlsx'])}"
        if path.suffix == ".parquet":
            pd.DataFrame(rows, columns=names).to_parquet(path)
        elif path.suffix == ".jsonl":
            pd.DataFrame(rows, columns=names).to_json(path, orient="records", lines=True)
        elif path.suffix == ".xlsx":
            write_workbook(path, [*rng.choice([[], [["Export"], []]]), names, *rows])
        else:
            if is_header_optional and rng.random() < 0.2:
                lines = rows
            elif rng.random() < 0.2:  # pandas' index
                lines = [["", *names], *([i, *row] for i, row in enumerate(rows))]
            else:
                lines = [*rng.choice([[], [], [["Export"], []]]), names, *rows]
            with path.open("w", encoding=rng.choice(["utf-8", "utf-8-sig"]), newline="") as file:
                csv.writer(
                    file,
                    delimiter=rng.choice(",;\t|"),
                    quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
                    lineterminator=rng.choice(["\n", "\r\n"]),
                ).writerows(lines)
        return path

    return write


def check_edges(rng, write_table):
    ids = create_ids(rng)
    edges = [rng.sample([ids[u], ids[v]], 2) for u, v in nx.gnm_random_graph(60, 150, rng).edges]
    extras = create_extra_columns(rng, len(edges))
    names = create_names(rng, len(extras) + 2)
    names[:2] = rng.choice([names[:2], rng.choice(ENDPOINT_NAMES).format(names[0]).split()])
    result = read_edge_list(write_table(rng, names, [*zip(*edges, strict=True), *extras]))
    actual = {frozenset(result.ids[pair]) for pair in result.edge_index.T}
    has_zero_weight = 0 in [column[0] for column in extras] and len(actual) == len(edges) - 1
    assert actual == {*map(frozenset, edges[has_zero_weight:])}


def check_labels(rng, write_table):
    ids, classes = create_ids(rng), rng.choice([["red", "blue"], ["0", "1", "2"], ["A b", "c, d"]])
    expected = {node: rng.choice(classes) for node in rng.sample(ids, rng.choice([30, 60]))}
    extras = create_extra_columns(rng, len(expected))
    names = create_names(rng, len(extras) + 2)
    names = [name + "s" if name.lower() == "group" else name for name in names]
    names[:2] = rng.choice([names[:2], ["node", "label"], ["ID", "Class"], [names[0], "label"]])
    # With no header and more columns, nothing in a file tells which one holds the labels.
    path = write_table(rng, names, [expected, expected.values(), *extras], not extras)
    known, new_ids = read_labels(path, read_edge_list(nx.path_graph(ids)))
    assert (known.to_dict(), list(new_ids)) == (expected, [])


def check_features(rng, write_table):
    ids = create_ids(rng)
    expected = {node: round(rng.uniform(-3000, 3000), 2) for node in rng.sample(ids, len(ids))}
    template = rng.choice(["{}", "{:,.2f}", "{:.2f}%", "€{:.2f}", "{:.2f} kg", "{:.6e}"])
    marks = rng.choice([{}, {".": ",", ",": "."}, {",": " ", "-": "−"}])
    cells = [template.format(x).translate(str.maketrans(marks)) for x in expected.values()]
    extras = create_extra_columns(rng, len(ids))
    names = create_names(rng, len(extras) + 2)
    names[0] = rng.choice([names[0], "node", "id"])
    graph = read_edge_list(nx.path_graph(ids))
    frame = read_features(write_table(rng, names, [expected, cells, *extras]), graph, graph.ids)
    matrix = encode_table(frame, find_categories(frame))
    assert np.isclose(matrix.T, [expected[node] for node in ids]).all(axis=1).any()


@pytest.mark.parametrize("check", [check_edges, check_labels, check_features])
def test_read_any_spelling_gives_known_table_or_refusal(write_table, check):
    outcomes = Counter()
    for seed in range(250):
        try:
            check(random.Random(seed), write_table)
            outcomes["read"] += 1
        except ValueError as error:
            assert "`" in str(error), f"seed {seed}: the refusal names no option: {error}"
            outcomes["refused"] += 1
        except AssertionError:
            outcomes[f"misread with seed {seed}"] += 1
    assert outcomes.keys() <= {"read", "refused"}
    assert outcomes["read"] > outcomes["refused"]
