"""Running jobs in parallel, with one JSON record per job so that a run can resume.

A record is named after the job's fingerprint, a hash of its function and arguments. It is reused
only by the code, device type and versions of Python and PyTorch that wrote it.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import pandas as pd
import torch
from tqdm import tqdm

from gcnpt_lib.experiment.fingerprints import ValueHasher, compute_source_hashes
from gcnpt_lib.utils.files import atomic_write

MAX_WORKERS = 16  # each uses about 1 GB of memory
MAX_CUDA_WORKERS = 3  # a CUDA context adds gigabytes of host memory to each

# joblib replaces a worker whose memory has grown, as it does on a large data set. No job is lost.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")

Row = dict[str, Any]
Record = dict[str, Any]  # "label", "inputs", "environment", "code" and "rows"


class _Inputs(NamedTuple):
    hashes: dict[str, str]  # of the function and of each argument
    modules: frozenset[str]  # that define the function and the arguments' types


@dataclass(frozen=True)
class Job:
    """One call of `function(**arguments, device=...)`, which returns a row or a list of rows.

    Attributes:
        function: A function, lambda or partial, from a module or a notebook cell.
        arguments: Keyword arguments, hashed by content. An object with an `get_cache_key()` method is
            hashed by that method's result, and a `Path` by its location and, if a file, content.
        columns: Labels for the rows. They are not hashed, so that studies share equal runs.
    """

    function: Callable[..., Row | list[Row]]
    arguments: dict[str, Any]
    columns: Row = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of `function` and `arguments`, as 16 hexadecimal digits."""
        return ValueHasher().compute_hash(self._inputs.hashes)

    @cached_property
    def _inputs(self) -> _Inputs:
        hasher = ValueHasher()
        hashes = {"the function": hasher.compute_hash(self.function)}
        for name in sorted(self.arguments):
            hashes[f"the argument {name!r}"] = hasher.compute_hash(self.arguments[name])
        return _Inputs(hashes, frozenset(hasher.modules))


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
        Each row with its job's `columns`, `device` and `fingerprint`, and with the job's duration
        as `seconds` unless the row has its own.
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
        header = {
            "label": f"{title} {job.columns}",
            "inputs": job._inputs.hashes,
            "environment": environment,
            "code": hash_sources(job._inputs.modules),
        }
        path = paths[job.fingerprint]
        if not path.exists() or _list_changes(_read_record(path), header):
            pending[path] = job, header
    if pending:
        headers = {path: header for path, (_, header) in pending.items()}
        _report_outdated_records(headers, set(directory.glob("*.json")) - {*paths.values()}, title)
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


def read_table(path: Path) -> pd.DataFrame:
    """Read the CSV file `path`. Hashes stay strings: pandas would parse 123e4567 as a number."""
    return pd.read_csv(path, dtype={"fingerprint": str, "weights": str})


def _read_record(path: Path) -> Record:
    """Return the record, or an empty one if the file is truncated or in another format."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        return {}
    return record if isinstance(record, dict) and "rows" in record else {}


def _list_changes(record: Record, header: Record) -> list[str]:
    """Name what differs between a stored `record` and the `header` of the job to run."""
    if not record:
        return ["the record is corrupt or in an older format"]

    def list_changed_keys(part: str) -> list[str]:
        return [
            k for k in record[part] | header[part] if record[part].get(k) != header[part].get(k)
        ]

    if names := list_changed_keys("environment"):  # first, as a new Python changes all bytecode
        old, new = record["environment"], header["environment"]
        return [f"{name} changed from {old.get(name)} to {new.get(name)}" for name in names]
    return [f"{name} changed" for name in list_changed_keys("inputs") + list_changed_keys("code")]


def _report_outdated_records(headers: dict[Path, Record], others: set[Path], title: str) -> None:
    """Print why jobs that ran before run again. `others` are the records of no current job."""
    # New inputs give a new file name, so the earlier record is found by its label.
    by_label = {record.get("label"): record for record in map(_read_record, sorted(others))}
    changes = []
    for path, header in headers.items():
        record = _read_record(path) if path.exists() else by_label.get(header["label"])
        if record is not None:
            changes.append(_list_changes(record, header))
    if changes:
        reasons = list(dict.fromkeys(reason for change in changes for reason in change))
        summary = "; ".join(reasons[:4]) + (f"; {len(reasons) - 4} more" if reasons[4:] else "")
        print(f"{title}: starting {len(changes)} job(s) over: {summary}", file=sys.stderr)
    elif None in by_label and len(by_label) == 1:
        print(f"{title}: starting over: the records are in an older format", file=sys.stderr)


def _run_in_parallel(
    pending: dict[Path, tuple[Job, Record]], device: torch.device, title: str
) -> None:
    limit = min(MAX_WORKERS, MAX_CUDA_WORKERS) if device.type == "cuda" else MAX_WORKERS
    # A single job runs in this process, which saves a worker's imports.
    num_workers = min(joblib.cpu_count(), limit) if len(pending) > 1 else 1
    parallel = joblib.Parallel(num_workers, return_as="generator_unordered", batch_size=1)
    results = parallel(
        joblib.delayed(_run_job)(job, header, path, device)
        for path, (job, header) in pending.items()
    )
    # A log or a notebook keeps every update, so they get fewer than a terminal does.
    interval = 0.1 if sys.stderr.isatty() else 20
    list(tqdm(results, title, len(pending), unit="run", mininterval=interval, smoothing=0))


def _run_job(job: Job, header: Record, path: Path, device: torch.device) -> None:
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
        row | {"seconds": row.get("seconds", seconds), "device": device.type}
        for row in (result if isinstance(result, list) else [result])
    ]
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(json.dumps(header | {"rows": rows}))
