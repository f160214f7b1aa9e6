"""Testing and timing a CUDA device: `python -m benchmarks.gpu [PART ...]`.

A part needs no network or notebook package, and is recorded in book/results/gpu/ as it ends.
"""

import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import torch
from typer import Argument, Option

from gcnpt_lib.experiment.commands import PipelineError, run_command
from gcnpt_lib.experiment.profiles import PUBLISHED, ROOT
from gcnpt_lib.experiment.records import append_row, get_commit
from gcnpt_lib.experiment.timing import describe_hardware
from gcnpt_lib.utils.runtime import resolve_device

REQUIRED_MODULES = {  # of each part
    "tests": ("pytest", "hypothesis", "torch_geometric"),
    "table": ("igraph",),
    "runs": ("torch_geometric",),
    "encoder": ("torch_geometric",),
    "pretraining": ("torch_geometric", "igraph"),
    "scale": (),
}


def create_arguments(part: str, output: Path) -> list[str]:
    """Return the arguments with which Python runs `part` and writes its record in `output`."""
    if part == "tests":  # collecting the other files would import the notebook packages
        files = [str(p) for p in ROOT.glob("tests/**/test_*.py") if b"mark.cuda" in p.read_bytes()]
        options = ["-o", "addopts=--import-mode=importlib -ra"]  # the default needs pytest-xdist
        report = f"--junitxml={output / 'tests.xml'}"
        return ["-m", "pytest", "-m", "cuda", *options, report, *sorted(files)]
    if part == "table":
        return ["-m", "benchmarks.table", str(output / "runs.csv")]
    return ["-m", "benchmarks", "--device=cuda", f"--only={part}", f"--output={output}/speed.csv"]


def run_part(part: str, output: Path, commit: str) -> str:
    """Run `part` from nothing in a new process, and return "passed" or the reason why not."""
    if missing := [name for name in REQUIRED_MODULES[part] if not find_spec(name)]:
        return f"not run: needs {', '.join(missing)}"
    with TemporaryDirectory() as work_directory:
        environment = os.environ | {"GCNPT_BUILD": work_directory, "GCNPT_COMMIT": commit}
        command = [sys.executable, *create_arguments(part, output)]
        exit_code = subprocess.call(command, cwd=ROOT, env=environment)
    return f"failed with exit code {exit_code}" if exit_code else "passed"


def main(
    parts: Annotated[list[str] | None, Argument(help=", ".join(REQUIRED_MODULES))] = None,
    output: Annotated[Path, Option(help="The directory of the records.")] = PUBLISHED / "gpu",
) -> None:
    """Test and time the CUDA device, by default with all parts. A failure stops no other part."""
    if unknown := {*(parts or ())} - {*REQUIRED_MODULES}:
        raise ValueError(f"the parts are {', '.join(REQUIRED_MODULES)}; got {sorted(unknown)}")
    commit, hardware, failures = get_commit(), describe_hardware(resolve_device("cuda")), []
    for part in parts or REQUIRED_MODULES:
        start = time.perf_counter()
        status = run_part(part, output.absolute(), commit)
        row = {"part": part, "status": status, "seconds": round(time.perf_counter() - start)}
        conditions = {"commit": commit, "hardware": hardware, "torch": torch.__version__}
        append_row(row | conditions, output / "parts.csv")
        print(f"{part}: {status}. Recorded in {output}", flush=True)
        if status != "passed":
            failures.append(f"{part} ({status})")
    if failures:
        raise PipelineError(f"some parts did not pass: {'; '.join(failures)}")


if __name__ == "__main__":
    run_command(main)
