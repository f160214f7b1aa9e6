"""The commands, and the files that they write (gcnpt_lib/io/files.py)."""

import csv
import logging
import shlex
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from gcnpt_lib import cli, embed
from gcnpt_lib.io import files

EDGES = "from,to\n0042,42\n42,NA\nNA,-3\n-3,=A1\n=A1,Zoë\n"
IDS = ["-3", "0042", "42", "=A1", "NA", "Zoë"]


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """A function that runs a command line beside two input files, and returns its exit code."""
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text(EDGES, encoding="utf-8")
    Path("labels.csv").write_text("node,label\n0042,@home\nZoë,away\n", encoding="utf-8")

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["gcnpt", *shlex.split(line)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code

    yield run_command
    logging.getLogger("gcnpt_lib").setLevel(logging.NOTSET)


def test_embed_every_output_format_holds_same_vectors(run_command, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_ROWS", 4)
    monkeypatch.setattr(files, "CHUNK_CHARACTERS", 12)
    expected = embed("edges.csv")
    for name in "out.csv", "out.NPZ", "new/out.parquet":
        assert run_command(f"embed edges.csv -o {name}") == 0
    with np.load("out.NPZ") as arrays:
        assert arrays["node"].tolist() == IDS
        np.testing.assert_array_equal(arrays["vectors"], expected)
    pd.testing.assert_frame_equal(pd.read_parquet("new/out.parquet"), expected)
    np.testing.assert_array_equal(pd.read_csv("out.csv").iloc[:, 1:].astype("float32"), expected)


def test_classify_formulas_are_escaped_only_in_csv(run_command, caplog):
    assert run_command("classify edges.csv labels.csv -o out.npz") == 0
    with np.load("out.npz") as arrays:
        assert (arrays["node"].tolist(), arrays["label"][1]) == (IDS, "@home")
    assert "escaped" not in caplog.text
    assert run_command("classify edges.csv labels.csv -o out.csv") == 0
    header, *rows = csv.reader(Path("out.csv").read_text("utf-8").splitlines())
    assert header[:3] == ["node", "label", "confidence"]
    assert [row[0] for row in rows] == ["-3", "0042", "42", "'=A1", "NA", "Zoë"]
    assert rows[1][1] == "'@home"
    assert "escaped node cells" in caplog.text


def test_classify_table_options_reach_readers(run_command):
    Path("e.txt").write_text("a\tb\tc\nx\té\tj\nx\tj\tk\n", encoding="cp1252")
    Path("l.txt").write_text("1\té\tp\n1\tk\tq\n1\tj\t?\n", encoding="cp1252")
    options = "--source b --target c --node 2 --label 3 --missing ? --no-labels-header"
    assert (
        run_command(f"classify e.txt l.txt -o o.csv {options} --separator tab --encoding cp1252")
        == 0
    )
    assert pd.read_csv("o.csv").query("known")["node"].tolist() == ["k", "é"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("embed empty.csv -o out.csv", "empty.csv is empty"),
        ("embed absent.csv -o out.csv", "absent.csv"),
        ("embed edges.csv -o out.csv --encoder labels.csv", "damaged"),
        ("embed edges.csv -o out.csv --device abacus", "unknown device"),
        ("embed edges.csv -o out.csv --encoding runes", "unknown encoding"),
        ("embed edges.csv -o out.xlsx", "must end in one of"),
        ("embed edges.csv -o labels.csv/out.csv", "is not a writable directory"),
        ("embed edges.csv -o new/../edges.csv", "is also an input"),
        ("classify edges.csv labels.csv -o ./labels.csv", "is also an input"),
        ("classify edges.csv empty.csv -o out.csv", "empty.csv is empty"),
        ("classify edges.csv labels.csv --features out.csv -o out.csv", "is also an input"),
        ("classify edges.csv labels.csv --features labels.csv -o out.csv", "no usable feature"),
        ("embed edges.csv --id-attribute name -o out.csv", "no node attribute 'name'"),
    ],
)
def test_main_invalid_input_prints_one_line_and_changes_no_file(run_command, line, cause):
    Path("empty.csv").touch()
    Path("out.csv").write_text("earlier results")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    [message] = run_command(line).splitlines()  # exiting with text prints it and gives status 1
    assert cause in message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_main_write_failure_keeps_previous_output(run_command, monkeypatch):
    def fail_after_partial_write(table, path):
        path.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setitem(files.WRITERS, ".csv", fail_after_partial_write)
    Path("out.csv").write_text("earlier results")
    assert run_command("embed edges.csv -o out.csv") == "error: No space left on device"
    assert Path("out.csv").read_text() == "earlier results"


def test_main_help_lists_options(run_command, capsys):
    assert run_command("classify --help") == 0
    assert "--missing" in capsys.readouterr().out


def test_main_subprocess_prints_summary(run_command):
    line = "-m gcnpt_lib.cli classify edges.csv labels.csv -o out.parquet"
    process = subprocess.run([sys.executable, *line.split()], capture_output=True, check=True)
    for part in (
        b"6 nodes, 5 edges",
        b"2 nodes in 2 classes",
        b"accuracy is unavailable",
        b"wrote 6 rows",
    ):
        assert part in process.stdout
    assert process.stderr == b""


def test_main_refused_input_does_not_import_torch(run_command):
    """Importing torch takes seconds, which a refusal should not wait for."""
    program = (
        "import atexit, sys; from gcnpt_lib import cli, io; io.LIMITS['nodes times classes'] = 3; "
        "atexit.register(lambda: print('torch' in sys.modules)); cli.main()"
    )
    line = [sys.executable, "-c", program, "classify", "edges.csv", "labels.csv", "-o", "out.csv"]
    process = subprocess.run(line, capture_output=True, text=True, check=False)
    assert (process.returncode, process.stdout.split()[-1]) == (1, "False")
    assert "past the limit of 3 nodes times classes" in process.stderr


def test_classify_without_labels_is_usage_error(run_command):
    assert run_command("classify edges.csv -o out.csv") == 2


def test_classify_csv_output_read_as_labels_has_same_ids_and_classes(run_command):
    Path("edges.csv").write_text("source,target\n@a,@b\n@b,'=c\n'=c,x\n")
    Path("labels.csv").write_text("node,label\n@a,+\nx,-\n")
    assert run_command("classify edges.csv labels.csv -o first.parquet") == 0
    assert run_command("classify edges.csv labels.csv -o first.csv") == 0
    assert run_command("classify edges.csv first.csv -o second.parquet") == 0
    first, second = pd.read_parquet("first.parquet"), pd.read_parquet("second.parquet")
    pd.testing.assert_series_equal(second["label"], first["label"])
    assert second["known"].all()


def test_classify_accepts_embed_output_as_features(run_command, caplog):
    for name in "x.npz", "x.csv", "x.parquet":
        assert run_command(f"embed edges.csv -o {name}") == 0
        line = f"classify edges.csv labels.csv --features {name} --probabilities -o out.npz"
        assert run_command(line) == 0
        assert f"{name}: {embed('edges.csv').shape[1]} features for 6 nodes" in caplog.text
    with np.load("out.npz") as arrays:
        assert arrays["probability_@home"][IDS.index("0042")] == 1


def test_classify_attribute_options_select_ids_and_labels(run_command):
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, dict(enumerate("dcba")), "name")
    nx.set_node_attributes(graph, {0: 7, 1: -1, 3: 9}, "team")
    nx.write_graphml(graph, "g.graphml")
    line = "classify g.graphml --id-attribute name --label-attribute team -o out.parquet"
    assert run_command(f"{line} --missing -1") == 0
    assert pd.read_parquet("out.parquet").query("known")["label"].to_dict() == {"a": 9, "d": 7}


def test_embed_bipartite_option_separates_columns(run_command):
    Path("ratings.csv").write_text("user,item\n1,1\n2,1\n")
    assert "--bipartite" in run_command("embed ratings.csv -o out.parquet")
    assert run_command("embed ratings.csv --bipartite -o out.parquet") == 0
    assert pd.read_parquet("out.parquet").index.tolist() == ["item:1", "user:1", "user:2"]


def test_write_output_one_long_id_does_not_inflate_npz(tmp_path):
    ids = ["x" * 2000, *map(str, range(1999))]  # 16 MB when padded
    files.write_output(pd.DataFrame(np.ones((2000, 4), np.float32), ids), tmp_path / "out.npz")
    assert (tmp_path / "out.npz").stat().st_size < 200_000
    with np.load(tmp_path / "out.npz") as arrays:
        assert arrays["node"].tolist() == ids
