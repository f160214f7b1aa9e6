"""Running jobs in parallel, with one JSON record per job so that a run can resume.

A record is named after the job's fingerprint, a hash of its function and arguments. It is reused
only by the code, device type and versions of Python and PyTorch that wrote it.
"""

import json
import os
import shutil
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
import torch
from tqdm import tqdm

from gcnpt_lib.experiment.fingerprints import (
    ArgumentHasher,
    compute_source_hashes,
    list_changed_keys,
)
from gcnpt_lib.experiment.profiles import ROOT
from gcnpt_lib.utils.files import atomic_write

MAX_WORKERS = 16  # each uses about 1 GB of memory
MAX_CUDA_WORKERS = 3  # a CUDA context adds gigabytes of host memory to each

# joblib replaces a worker whose memory has grown, as it does on a large data set. No job is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")

Row = dict[str, Any]
Record = dict[str, Any]  # "label", "inputs" and "rows"


@dataclass(frozen=True)
class Job:
    """One call of `function(**arguments, device=...)`, which returns a row or a list of rows.

    Attributes:
        function: A function, lambda or partial, from a module or a notebook cell.
        arguments: Keyword arguments, hashed by content. An object with a `get_cache_key()` method
            is hashed by its result, and a `Path` by its location and, if a file, content.
        columns: Labels for the rows. They are not hashed, so that studies share equal runs.
    """

    function: Callable[..., Row | list[Row]]
    arguments: dict[str, Any]
    columns: Row = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of `function` and `arguments`, as 16 hexadecimal digits."""
        return joblib.hash(self._inputs[0])[:16]

    @cached_property
    def _inputs(self) -> tuple[dict[str, str], frozenset[str]]:
        """The hash of the function and of each argument, and the modules that define them."""
        modules: set[str] = set()
        values = {f"the argument {name!r}": value for name, value in self.arguments.items()}
        values["the function"] = self.function
        hashes = {key: ArgumentHasher(modules).hash(value) for key, value in values.items()}
        return hashes, frozenset(modules)


def run_jobs(
    jobs: Iterable[Job], directory: Path, device: torch.device, title: str
) -> pd.DataFrame:
    """Run the jobs that have no valid record, and return the rows of all jobs, in order.

    If an earlier record cannot be reused, one line on stderr gives the reason.

    Args:
        jobs: The jobs. Those with equal fingerprints run once.
        directory: The directory of the records.
        device: Passed to each job's function.
        title: The label of the progress bar.

    Returns:
        Each row with its job's `columns`, `fingerprint`, the `device` and `commit` that computed
        it, and the job's duration as `seconds` unless the row has its own.
    """
    jobs = list(jobs)
    environment = {
        "the device type": device.type,
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",
        "PyTorch": str(torch.__version__),
    }
    hash_sources = cache(compute_source_hashes)
    paths = {job.fingerprint: directory / f"{job.fingerprint}.json" for job in jobs}
    pending: dict[Path, tuple[Job, Record]] = {}
    for job in jobs:
        hashes, modules = job._inputs
        sources = hash_sources(getattr(job.function, "__module__", ""), modules)
        header = {"label": f"{title} {job.columns}", "inputs": environment | hashes | sources}
        path = paths[job.fingerprint]
        if _read_record(path).get("inputs") != header["inputs"]:
            pending[path] = job, header
    if pending:
        _report_outdated_records(pending, set(directory.glob("*.json")) - {*paths.values()}, title)
        _run_in_parallel(pending, device, title)
    return pd.DataFrame(
        job.columns | row | {"fingerprint": job.fingerprint}
        for job in jobs
        for row in _read_record(paths[job.fingerprint])["rows"]
    )


def write_table(table: pd.DataFrame, path: Path) -> None:
    """Write `table` to the CSV file `path` atomically, rounded to four decimals."""
    with atomic_write(path) as temporary_path:
        table.round(4).to_csv(temporary_path, index=False, lineterminator="\n")


def append_row(row: Row, path: Path) -> None:
    """Append `row` to the CSV file `path`, which may not exist yet."""
    earlier_rows = [read_table(path)] if path.exists() else []
    write_table(pd.concat([*earlier_rows, pd.DataFrame([row])]), path)


def read_table(path: Path) -> pd.DataFrame:
    """Read the CSV file `path`. Hashes stay strings: pandas would parse 123e4567 as a number."""
    return pd.read_csv(path, dtype={"fingerprint": str, "weights": str, "commit": str})


def get_commit() -> str:
    """Return `GCNPT_COMMIT` if it is set, or else the clone's commit, with "-dirty" if edited."""
    if commit := os.environ.get("GCNPT_COMMIT"):
        return commit
    if not (ROOT / ".git").exists() or not shutil.which("git"):
        return "unknown"
    command = ["git", "describe", "--always", "--dirty", "--exclude=*"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    return process.stdout.strip() or "unknown"


def _read_record(path: Path) -> Record:
    """Return the record, or an empty one if the file is absent, truncated or in another format."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return {}
    return record if isinstance(record, dict) and "rows" in record else {}


def _report_outdated_records(
    pending: dict[Path, tuple[Job, Record]], others: set[Path], title: str
) -> None:
    """Print why jobs that ran before run again. `others` are the records of no current job."""
    # New arguments give a new file name, so the earlier record is found by its label.
    by_label = {record.get("label"): record for record in map(_read_record, sorted(others))}
    job_count, names = 0, []
    for path, (_, header) in pending.items():
        if record := _read_record(path) or by_label.get(header["label"]):
            job_count += 1
            names += list_changed_keys(record["inputs"], header["inputs"])
    if names := list(dict.fromkeys(names)):
        summary = ", ".join(names[:4]) + (f" and {len(names) - 4} more" if names[4:] else "")
        print(f"{title}: starting {job_count} job(s) over: {summary} changed", file=sys.stderr)
    elif None in by_label or any(path.exists() for path in pending):
        print(f"{title}: ignoring records that are corrupt or in an older format", file=sys.stderr)


def _run_in_parallel(
    pending: dict[Path, tuple[Job, Record]], device: torch.device, title: str
) -> None:
    limit = min(MAX_WORKERS, MAX_CUDA_WORKERS) if device.type == "cuda" else MAX_WORKERS
    # A single job runs in this process, which saves a worker's imports.
    num_workers = min(joblib.cpu_count(), limit) if len(pending) > 1 else 1
    parallel = joblib.Parallel(num_workers, return_as="generator_unordered", batch_size=1)
    commit = get_commit()
    results = parallel(
        joblib.delayed(_run_job)(job, header, path, device, commit)
        for path, (job, header) in pending.items()
    )
    # A log or a notebook keeps every update, so they get fewer than a terminal does.
    interval = 0.1 if sys.stderr.isatty() else 20
    list(tqdm(results, title, len(pending), unit="run", mininterval=interval, smoothing=0))


def _run_job(job: Job, header: Record, path: Path, device: torch.device, commit: str) -> None:
    # One thread per job is faster than sharing, and makes rounding independent of the core count.
    num_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        start = time.perf_counter()
        result = job.function(**job.arguments, device=device)
        seconds = time.perf_counter() - start
    finally:
        torch.set_num_threads(num_threads)
    rows = [
        row | {"seconds": row.get("seconds", seconds), "device": device.type, "commit": commit}
        for row in (result if isinstance(result, list) else [result])
    ]
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(header | {"rows": rows}))
