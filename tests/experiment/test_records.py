"""Fingerprints of jobs, and when a record is reused."""

import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import joblib
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gcnpt_lib.experiment import fingerprints, jobs, records
from gcnpt_lib.experiment.records import Job, read_table, run_jobs, write_table

CPU = torch.device("cpu")
CALLS = []

JOB_SOURCE = """
from gcnpt_lib.maths import scale

def compute(x, device):
    result = scale(x)
    return {"y": result}
"""
LIBRARY = {
    "__init__.py": "",
    "job.py": JOB_SOURCE,
    "maths/__init__.py": "from gcnpt_lib.maths.scaling import scale\nimport gcnpt_lib.unrelated\n",
    "maths/scaling.py": "def scale(x):\n    from gcnpt_lib import constants\n    return 2 * x\n",
    "constants.py": "FACTOR = 2\n",
    "unrelated.py": "LIMIT = 1\n",
}
CELL = """
from dataclasses import dataclass
import torch
from gcnpt_lib import Graph

@dataclass(frozen=True)
class Offset:
    value: int = 1

    def apply(self, x):
        return x + self.value

weights = torch.tensor([2.0])

def power(x, n):
    return 1 if n == 0 else x * power(x, n - 1)

def compute(x, device):
    return {"y": Offset().apply(power(x, 2)) * weights.item(), "name": Graph.__name__}
"""


@pytest.fixture(autouse=True)
def run_in_process(monkeypatch):
    monkeypatch.setattr(records, "MAX_WORKERS", 1)
    CALLS.clear()


@pytest.fixture
def edit_library(tmp_path, monkeypatch):
    """Replace the library's sources by LIBRARY. Returns a function that edits one file."""
    directory = tmp_path / "library"
    for name, source in LIBRARY.items():
        (directory / name).parent.mkdir(exist_ok=True)
        (directory / name).write_text(source)
    monkeypatch.setattr(fingerprints, "PACKAGE_DIRECTORY", directory)
    monkeypatch.setattr(fingerprints, "_source_versions", defaultdict(set))

    def edit(name, old, new):
        source = (directory / name).read_text()
        assert old in source
        (directory / name).write_text(source.replace(old, new))

    return edit


@dataclass(frozen=True)
class Rate:
    value: float


@dataclass(frozen=True)
class WorkDirectory:
    path: Path

    def get_cache_key(self):
        return None


def log_call(device, **arguments):
    CALLS.append(arguments)
    return {"score": 1.0}


def count_to(n, device):
    CALLS.append(n)
    return [{"i": i} for i in range(n)]


def get_fingerprint(function=log_call, **arguments):
    return Job(function, arguments).fingerprint


def create_library_job():
    """A job whose function appears to come from the `job` module of LIBRARY."""

    def compute(device):
        return log_call(device)

    compute.__module__ = "gcnpt_lib.job"
    return Job(compute, {})


def run_cell(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return Job(namespace["compute"], {"x": 3})


def test_fingerprint_columns_and_argument_order_ignored():
    job = Job(log_call, {"rate": Rate(0.1), "seed": 0})
    assert job.fingerprint == Job(log_call, {"seed": 0, "rate": Rate(0.1)}, {"a": 1}).fingerprint
    others = [
        replace(job, function=count_to),
        replace(job, arguments=job.arguments | {"seed": 1}),
        replace(job, arguments=job.arguments | {"rate": Rate(0.1 + 1e-12)}),
    ]
    assert len({other.fingerprint for other in [job, *others]}) == 4


def test_fingerprint_path_location_or_content_differs(tmp_path):
    assert get_fingerprint(path=Path("a")) != get_fingerprint(path=Path("b"))
    path = tmp_path / "edges.csv"
    path.write_text("0,1")
    before = get_fingerprint(path=path)
    path.write_text("0,2")
    assert get_fingerprint(path=path) != before


def test_fingerprint_identity_method_replaces_fields():
    first, second = (get_fingerprint(work=WorkDirectory(Path(name))) for name in "ab")
    assert first == second


@pytest.mark.parametrize(
    "create",
    [
        lambda n: [lambda device: {"y": 1}, lambda device: {"y": 2}][n],
        lambda n: [lambda device: min(1, 2), lambda device: max(1, 2)][n],
        lambda n: lambda device: {"y": n},
        lambda n: lambda device, y=n: {"y": y},
        lambda n: lambda device, *, y=n: {"y": y},
        lambda n: partial(count_to, n),
        lambda n: partial(count_to, n=n),
        lambda n: partial(log_call, weights=torch.full((2,), n)),
        lambda n: Rate(n).__eq__,
    ],
    ids=[
        "constant",
        "name",
        "closure",
        "default",
        "keyword-default",
        "partial",
        "keyword",
        "tensor",
        "method",
    ],
)
def test_fingerprint_callables_differ_as_function_and_as_argument(create):
    assert get_fingerprint(create(0)) == get_fingerprint(create(0)) != get_fingerprint(create(1))
    assert get_fingerprint(f=create(0)) != get_fingerprint(f=create(1))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from(["", "1", "path", 1.0]),
    lambda children: (
        st.lists(children, max_size=2) | st.tuples(children) | st.builds(Rate, children)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None)
@given(VALUES, VALUES)
def test_fingerprint_equal_iff_values_are_equal(first, second):
    assert (get_fingerprint(x=first) == get_fingerprint(x=second)) == (repr(first) == repr(second))


@pytest.mark.parametrize(
    ("old", "new"),
    [("[2.0]", "[3.0]"), ("x * power", "x + power"), ("int = 1", "int = 2"), ("x + s", "x - s")],
    ids=["global", "helper", "field-default", "method"],
)
def test_run_jobs_notebook_cell_edited_starts_over(tmp_path, capsys, old, new):
    assert run_jobs([run_cell(CELL)], tmp_path, CPU, "cell")["y"].item() == 20
    assert run_jobs([run_cell(CELL.replace(old, new))], tmp_path, CPU, "cell")["y"].item() != 20
    assert "cell: starting 1 job(s) over: the function changed\n" in capsys.readouterr().err


def test_fingerprint_notebook_cell_documented_unchanged():
    documented = CELL.replace("device):\n", 'device):\n    """Text."""\n    # Comment.\n')
    assert run_cell(documented).fingerprint == run_cell(CELL).fingerprint


def test_run_jobs_main_module_in_workers_resumes_in_new_process(tmp_path):
    script = f"""{CELL}
import pathlib
from gcnpt_lib.experiment.records import Job, run_jobs
work = [Job(compute, dict(x=x)) for x in (1, 2)]
print(run_jobs(work, pathlib.Path(), torch.device("cpu"), "cell").to_csv())
"""
    fresh, resumed = (
        subprocess.run(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env=os.environ | {"PYTHONHASHSEED": seed},
            capture_output=True,
            text=True,
            check=True,
        )
        for seed in "12"
    )
    assert "1,10.0,Graph" in fresh.stdout
    assert resumed.stdout == fresh.stdout, resumed.stderr  # including the measured seconds


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("job.py", "device):\n", 'device):\n    """Text."""\n    # Comment.\n'),
        ("job.py", "\nfrom", '"""Text."""\nfrom'),
        ("job.py", "result", "scaled_value"),
        ("job.py", "scale(x)", "scale(\n        x,\n    )"),
        ("unrelated.py", "1", "2"),
    ],
    ids=["docstring", "module-docstring", "local-name", "layout", "unreachable-module"],
)
def test_run_jobs_harmless_edit_reuses_record(tmp_path, edit_library, capsys, name, old, new):
    fresh = run_jobs([create_library_job()], tmp_path, CPU, "")
    edit_library(name, old, new)
    capsys.readouterr()
    pd.testing.assert_frame_equal(run_jobs([create_library_job()], tmp_path, CPU, ""), fresh)
    assert (len(CALLS), capsys.readouterr().err) == (1, "")


@pytest.mark.parametrize(
    ("module", "old", "new"),
    [("job", '"y"', '"z"'), ("maths.scaling", "2 * x", "x * x"), ("constants", "2", "2.0")],
)
def test_run_jobs_reachable_code_edited_names_module(
    tmp_path, edit_library, capsys, module, old, new
):
    run_jobs([create_library_job()], tmp_path, CPU, "study")
    edit_library(f"{module.replace('.', '/')}.py", old, new)
    run_jobs([create_library_job()], tmp_path, CPU, "study")
    assert len(CALLS) == 2
    assert f"study: starting 1 job(s) over: gcnpt_lib.{module} changed\n" in capsys.readouterr().err


def test_compute_source_hashes_experiment_jobs_exclude_file_readers():
    modules = fingerprints.compute_source_hashes([jobs.__name__])
    assert {"gcnpt_lib.encoder", "gcnpt_lib.graph", "gcnpt_lib.utils.sparse"} <= modules.keys()
    assert not [name for name in modules if name.startswith(("gcnpt_lib.io", "gcnpt_lib.cli"))]


def test_run_jobs_device_type_changed_starts_over(tmp_path, capsys):
    work = [Job(log_call, {})]
    run_jobs(work, tmp_path, CPU, "")
    assert run_jobs(work, tmp_path, torch.device("meta"), "")["device"].item() == "meta"
    assert "the device type changed from cpu to meta" in capsys.readouterr().err


def test_run_jobs_argument_changed_names_it_once(tmp_path, capsys):
    for rate in (0.1, 0.2):
        work = [Job(log_call, {"rate": Rate(rate), "seed": s}, {"seed": s}) for s in range(3)]
        run_jobs(work, tmp_path, CPU, "study")
    reports = [line for line in capsys.readouterr().err.splitlines() if "over" in line]
    assert reports == ["study: starting 3 job(s) over: the argument 'rate' changed"]


@pytest.mark.parametrize("content", ["", '[{"score": 0.0, "seconds": 1.5, "device": "cpu"}]'])
@pytest.mark.parametrize("same_name", [True, False])
def test_run_jobs_corrupt_or_older_record_starts_over(tmp_path, capsys, content, same_name):
    job = Job(log_call, {})
    (tmp_path / f"{job.fingerprint if same_name else '74d24a931e433c13'}.json").write_text(content)
    assert run_jobs([job], tmp_path, CPU, "")["score"].item() == 1
    assert "older format" in capsys.readouterr().err


def test_run_jobs_equal_jobs_run_once_in_order(tmp_path):
    work = [Job(count_to, {"n": n}, {"name": name}) for name, n in [("a", 2), ("b", 1), ("c", 2)]]
    rows = run_jobs(iter(work), tmp_path, CPU, "")
    assert (rows["name"] + rows["i"].astype(str)).tolist() == ["a0", "a1", "b0", "c0", "c1"]
    pd.testing.assert_frame_equal(run_jobs(work, tmp_path, CPU, ""), rows)
    assert CALLS == [2, 1]


def test_run_jobs_row_with_seconds_keeps_them(tmp_path):
    rows = run_jobs([Job(lambda device: [{"seconds": -1.0}, {}], {})], tmp_path, CPU, "")
    assert rows["seconds"][0] == -1 < 0 <= rows["seconds"][1]


def test_run_jobs_failure_keeps_finished_records_only(tmp_path):
    work = [Job(lambda n, device: {"inverse": 1 / n}, {"n": n}) for n in (2, 0)]
    with pytest.raises(ZeroDivisionError):
        run_jobs(work, tmp_path, CPU, "")
    assert [path.stem for path in tmp_path.iterdir()] == [work[0].fingerprint]


@pytest.mark.parametrize(
    ("device", "num_cores", "expected"), [("cpu", 2, 2), ("cpu", 64, 16), ("cuda", 64, 3)]
)
def test_run_jobs_worker_count_follows_device(tmp_path, monkeypatch, device, num_cores, expected):
    monkeypatch.undo()
    worker_counts, parallel = [], joblib.Parallel

    def create_pool(num_workers, **options):
        worker_counts.append(num_workers)
        return parallel(1, **options)

    monkeypatch.setattr(joblib, "cpu_count", lambda: num_cores)
    monkeypatch.setattr(joblib, "Parallel", create_pool)
    run_jobs([Job(count_to, {"n": n}) for n in (1, 2)], tmp_path, torch.device(device), "")
    assert worker_counts == [expected]


def test_read_table_numeric_hashes_stay_text(tmp_path):
    text = "pretrain,weights,test,fingerprint\nnone,0012345678901234,70.1235,1234567890123e45\n"
    (tmp_path / "old.csv").write_text(text)
    table = read_table(tmp_path / "old.csv")
    assert table.values.tolist() == [["none", "0012345678901234", 70.1235, "1234567890123e45"]]
    write_table(table.assign(test=70.123456), tmp_path / "new.csv")
    assert (tmp_path / "new.csv").read_bytes() == text.encode()
