"""Fingerprints of jobs, and when a record is reused."""

import os
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path

import joblib
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gcnpt_lib.experiment import fingerprints, jobs, pretraining, records
from gcnpt_lib.experiment.records import Job, read_table, run_jobs, write_table

CPU = torch.device("cpu")
CALLS = []

JOB_SOURCE = """
def compute(x, device):
    return {"y": 2 * x}
"""
LIBRARY_FILES = ["adapt/train.py", "pretext/train.py", "graph.py", "io/labels.py", "new_module.py"]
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
    """Replace the library's sources by `LIBRARY_FILES`. Returns a function that edits one."""
    directory = tmp_path / "gcnpt_lib"
    for name in LIBRARY_FILES:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(JOB_SOURCE)
    monkeypatch.setattr(fingerprints, "LIBRARY", directory)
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


def create_stage_job(module):
    """A job whose function appears to come from `module`."""

    def compute(device):
        CALLS.append(module)
        return {"score": 1.0}

    compute.__module__ = module.__name__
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


def test_fingerprint_cache_key_method_replaces_fields():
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


def test_fingerprint_notebook_cell_commented_unchanged():
    commented = CELL.replace("device):\n", "device):\n    # Comment.\n")
    assert run_cell(commented).fingerprint == run_cell(CELL).fingerprint


@pytest.mark.parametrize(
    "source",
    [
        "compute = lambda x, device: [*map(lambda v: v * factor, [x])]\nfactor = 1",
        "import functools\n@functools.cache\ndef f(): return 1\ncompute = lambda: f()",
        "class A:\n    @property\n    def p(self): return 1\ncompute = A().__repr__",
        "class A:\n    @staticmethod\n    def f(): return 1\nclass compute(A): pass",
        "class A:\n    def __call__(self): return 1\ncompute = A()",
        "class A:\n    def f(self): return self.g()\na = A()\na.g = lambda: 1\ncompute = a.f",
        "import torch\ncompute = torch.nn.Dropout(0.1)",
        "import torch\nclass A(torch.nn.Module):\n    def forward(self): return 1\ncompute = A()",
    ],
    ids=["nested", "cached", "property", "base", "callable", "attribute", "module", "own-module"],
)
def test_fingerprint_notebook_definition_edited_differs(source):
    first, repeated, edited = (run_cell(s) for s in (source, source, source.replace("1", "2")))
    assert first.fingerprint == repeated.fingerprint != edited.fingerprint


def test_fingerprint_dictionary_order_counts_and_object_sharing_does_not():
    assert get_fingerprint(tasks={"a": 1, "b": 2}) != get_fingerprint(tasks={"b": 2, "a": 1})
    assert get_fingerprint(grid=[Rate(1)] * 2) == get_fingerprint(grid=[Rate(1), Rate(1)])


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
    ("old", "new"),
    [
        ("device):\n", 'device):\n    """Text."""\n    # Comment.\n'),
        ("\ndef", '"""Text."""\ndef'),
        ("2 * x", "(\n        2 * x\n    )"),
    ],
    ids=["docstring", "module-docstring", "layout"],
)
def test_run_jobs_harmless_edit_reuses_record(tmp_path, edit_library, capsys, old, new):
    fresh = run_jobs([create_stage_job(jobs)], tmp_path, CPU, "")
    edit_library("graph.py", old, new)
    capsys.readouterr()
    pd.testing.assert_frame_equal(run_jobs([create_stage_job(jobs)], tmp_path, CPU, ""), fresh)
    assert (len(CALLS), capsys.readouterr().err) == (1, "")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("io/labels.py", []),
        ("adapt/train.py", [jobs]),
        ("pretext/train.py", [pretraining, jobs]),
        ("graph.py", [pretraining, jobs]),
        ("new_module.py", [pretraining, jobs]),
    ],
)
def test_run_jobs_edit_reruns_only_dependent_stages(tmp_path, edit_library, capsys, name, expected):
    work = [create_stage_job(pretraining), create_stage_job(jobs)]
    run_jobs(work, tmp_path, CPU, "study")
    edit_library(name, "2 * x", "x * x")
    run_jobs(work, tmp_path, CPU, "study")
    assert CALLS[2:] == expected
    message = f"study: starting {len(expected)} job(s) over: gcnpt_lib/{name} changed\n"
    assert (message in capsys.readouterr().err) == bool(expected)


def test_run_jobs_own_package_edited_starts_over(tmp_path, monkeypatch, capsys):
    (tmp_path / "own_study").mkdir()
    for name in ("__init__", "job", "model"):
        (tmp_path / "own_study" / f"{name}.py").write_text(JOB_SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    work = [Job(import_module("own_study.job").compute, {"x": 1})]
    run_jobs(work, tmp_path, CPU, "")
    (tmp_path / "own_study" / "model.py").write_text("WIDTH = 2")
    run_jobs(work, tmp_path, CPU, "")
    assert "over: own_study/model.py changed" in capsys.readouterr().err


def test_run_jobs_resumed_row_keeps_commit_that_computed_it(tmp_path, monkeypatch):
    work = [Job(count_to, {"n": n}) for n in (1, 2)]
    for commit, count in [("first", 1), ("second", 2)]:
        monkeypatch.setenv("GCNPT_COMMIT", commit)
        rows = run_jobs(work[:count], tmp_path, CPU, "")
    assert rows["commit"].tolist() == ["first", "second", "second"]


def test_get_commit_names_head_and_marks_edits(tmp_path, monkeypatch):
    def run_git(*arguments):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip()

    monkeypatch.delenv("GCNPT_COMMIT", raising=False)
    monkeypatch.setattr(records, "ROOT", tmp_path)
    assert records.get_commit() == "unknown"
    (tmp_path / "file").write_text("old")
    for arguments in [
        ["init"],
        ["add", "file"],
        ["commit", "-m", "Add"],
        ["tag", "-am", "1", "v1"],
    ]:
        run_git(*arguments)
    assert records.get_commit() == run_git("rev-parse", "--short", "HEAD")
    (tmp_path / "file").write_text("edited")
    assert records.get_commit() == run_git("rev-parse", "--short", "HEAD") + "-dirty"


def test_run_jobs_device_type_changed_starts_over(tmp_path, capsys):
    work = [Job(log_call, {})]
    run_jobs(work, tmp_path, CPU, "")
    assert run_jobs(work, tmp_path, torch.device("meta"), "")["device"].item() == "meta"
    assert "over: the device type changed" in capsys.readouterr().err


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
