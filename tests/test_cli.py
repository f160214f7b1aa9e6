"""The commands, and the files that they write (gcnpt_lib/io/files.py)."""

import csv
import logging
import os
import re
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


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_write_output_overwrite_keeps_permissions(tmp_path, monkeypatch, mode):
    def write_privately(table, path):
        assert path.stat().st_mode & 0o077 == 0
        table.to_csv(path)

    monkeypatch.setitem(files.WRITERS, ".csv", write_privately)
    (path := tmp_path / "out.csv").touch()
    path.chmod(mode)
    files.write_output(pd.DataFrame({"label": ["a"]}), path)
    assert (path.stat().st_mode & 0o777, path.read_text()) == (mode, ",label\n0,a\n")


RING = [(i, (i + 1) % 6) for i in range(6)]
CLEAN_FILES = {
    "e.csv": "source,target\n" + "".join(f"{u},{v}\n" for u, v in RING),
    "l.csv": "node,label\n1,a\n2,a\n4,b\n5,b\n",
    "f.csv": "node,x\n0,937\n1,4367\n2,5120\n3,12\n4,1001\n5,7\n",
}
ALL_PAIRS = "".join(f"{u},{v},{int(v - u in (1, 5))}\n" for u in range(6) for v in range(u + 1, 6))


# Each file is a respelling of its clean version, given the advice at the end of its row.
@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("e.csv", "6,6\n" + CLEAN_FILES["e.csv"][14:], "--header"),
        ("e.csv", "".join(f"0.5,{u},{v}\n" for u, v in RING), "--source 2 --target 3"),
        ("e.csv", "".join(f"{u} {v} 0,5\n" for u, v in RING), "--separator ' '"),
        ("e.csv", "user,item\n0,0\n" + CLEAN_FILES["e.csv"][14:], "--no-bipartite"),
        ("e.csv", ALL_PAIRS, "--weight '3'"),
        ("e.csv", "# é\n" + CLEAN_FILES["e.csv"], "--encoding cp1252"),
        ("l.csv", CLEAN_FILES["l.csv"] + "3,NA\n", "--missing 'NA'"),
        ("l.csv", "node,x,y\n1,p,a\n2,q,a\n4,p,b\n5,q,b\n", "--label y"),
        ("l.csv", "p,q,label\n0,1,a\n5,2,a\n3,4,b\n1,5,b\n", "--node q"),
        ("f.csv", "node;x\n0;937\n1;4.367\n2;5.120\n3;12\n4;1.001\n5;7\n", "--decimal ','"),
        ("f.csv", "0,1\n" + CLEAN_FILES["f.csv"][7:], "--features-header"),
        ("f.csv", ",x,p\n0,7,5\n1,937,0\n2,4367,1\n3,5120,2\n4,12,3\n5,1001,4\n", "--feature-id p"),
        (
            "f.csv",
            "node,x,y\n0,937,1\n1,4367,1\n2,5120,3+\n3,12,1\n4,1001,2\n5,7,2\n",
            "--drop 'y'",
        ),
    ],
)
def test_classify_advice_of_refusal_gives_clean_result(run_command, caplog, name, text, advice):
    line = "classify e.csv l.csv --features f.csv --probabilities -o"
    for clean_name, clean_text in CLEAN_FILES.items():
        Path(clean_name).write_text(clean_text)
    assert run_command(f"{line} expected.csv") == 0
    Path(name).write_text(text, encoding="cp1252")
    message = run_command(f"{line} actual.csv")
    assert set(re.findall(r"--[\w-]+", advice)) <= set(re.findall(r"--[\w-]+", message))
    assert "`" not in message and "Python" not in message
    assert run_command(f"{line} actual.csv {advice}") == 0
    assert Path("actual.csv").read_text() == Path("expected.csv").read_text()


def test_classify_label_and_feature_flags_reach_readers(run_command, caplog):
    Path("e.csv").write_text(CLEAN_FILES["e.csv"].replace("0", "6"))
    Path("l.csv").write_text("0,1\n1,0.5\n2,1.5\n4,2.5\n")
    Path("f.csv").write_text("node,zone,name\n1,10,p\n2,20,q\n3,10,r\n4,20,s\n")
    line = "classify e.csv l.csv --features f.csv -o out.csv"
    assert "--labels-header or --no-labels-header" in run_command(line)
    assert "--categorical '1'" in run_command(f"{line} --labels-header")
    assert (
        run_command(f"{line} --labels-header --categorical 1 --categorical zone --keep name") == 0
    )
    assert "categories (2): 'zone', 'name'" in caplog.text


def test_flag_formatter_spells_warning_options_as_flags():
    record = logging.makeLogRecord({"msg": "give `Graph.read(header=False)` or `drop='a (b)'`"})
    assert cli.FlagFormatter().format(record) == "give --no-header or --drop 'a (b)'"
