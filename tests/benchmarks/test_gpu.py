"""What `make gpu` records, with stubs for the commands that need a GPU."""

import subprocess
import sys

import pytest
import torch

from benchmarks import gpu
from gcnpt_lib.experiment.commands import PipelineError
from gcnpt_lib.experiment.records import read_table

WRITE_COMMIT = "import os, sys; open(sys.argv[1], 'w').write(os.environ['GCNPT_COMMIT'])"
ABSENT_ON_GPU_MACHINE = "papermill nbformat nbclient bs4 igraph pooch platformdirs playwright"


@pytest.fixture
def stub_parts(monkeypatch):
    """Each part writes a file of its own name, except "runs", which fails."""

    def create_arguments(part, output):
        return ["-c", "raise SystemExit(3)" if part == "runs" else WRITE_COMMIT, output / part]

    monkeypatch.setattr(gpu, "create_arguments", create_arguments)
    monkeypatch.setattr(gpu, "resolve_device", lambda _: torch.device("cpu"))
    monkeypatch.setattr(gpu, "describe_hardware", lambda _: "a card")
    monkeypatch.setattr(gpu, "get_commit", lambda: "1234567")


def test_main_failed_or_unavailable_part_stops_no_other(stub_parts, tmp_path, monkeypatch):
    monkeypatch.setitem(gpu.REQUIRED_MODULES, "table", ("sys", "absent_package"))
    with pytest.raises(PipelineError, match=r"runs .*code 3.*table .*needs absent_package\)$"):
        gpu.main(["runs", "table", "scale"], tmp_path)
    gpu.main(["encoder"], tmp_path)
    parts = read_table(tmp_path / "parts.csv")
    assert parts["part"].tolist() == ["runs", "table", "scale", "encoder"]
    assert parts["status"].eq("passed").tolist() == [False, False, True, True]
    assert set(parts["commit"] + " on " + parts["hardware"]) == {"1234567 on a card"}
    assert (tmp_path / "scale").read_text() == "1234567"
    assert not (tmp_path / "table").exists()


def test_main_unknown_part_raises_before_any_work(stub_parts, tmp_path):
    with pytest.raises(ValueError, match="the parts are tests, "):
        gpu.main(["scale", "tabel"], tmp_path)
    assert not list(tmp_path.iterdir())


def test_parts_import_and_collect_without_notebook_packages(tmp_path):
    _, _, *arguments = gpu.create_arguments("tests", tmp_path)
    script = f"""
import os, sys
os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
sys.modules.update(dict.fromkeys({ABSENT_ON_GPU_MACHINE.split()}))
import benchmarks.__main__, pytest
from benchmarks import encoder, gpu, pretraining, runs, scale, table
sys.exit(pytest.main({[*arguments, "--collect-only", "-q"]}))
"""
    command = [sys.executable, "-c", script]
    process = subprocess.run(command, cwd=gpu.ROOT, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr
    assert "test_runs_on_cuda_give_same_rows" in process.stdout
