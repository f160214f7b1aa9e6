"""Run the benchmarks part by part. Each finished part replaces its own rows of the record."""

import time
import traceback
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
from typer import Option

from benchmarks.measure import Benchmark, Row, measure_part, run_in_new_process
from gcnpt_lib.experiment.commands import run_command
from gcnpt_lib.experiment.profiles import PUBLISHED, ROOT
from gcnpt_lib.experiment.records import get_commit, read_table
from gcnpt_lib.experiment.timing import describe_hardware
from gcnpt_lib.utils import atomic_write, resolve_device

# Each part is a module of this package. Most have a generator `measure(benchmark)`.
CPU_PARTS = ("corpus", "walks", "completion", "files")
PARTS = ("runs", "encoder", "pretraining", "scale", "training", *CPU_PARTS)
SELF_TIMED = {"completion": "measure_completion", "files": "measure_commands"}
COLUMNS = [
    *("part", "work", "input", "peer_name"),
    *("ours", "peer", "ratio"),  # seconds, seconds, and peer / ours
    *("memory", "peer_memory"),  # MB
    *("score", "peer_score", "repeats", "peer_repeats", "peer_warm_up"),
    *("threads", "quick", "hardware", "note", "commit"),
]


def collect_rows(part: str, benchmark: Benchmark) -> list[Row]:
    if part in CPU_PARTS:
        benchmark = Benchmark(torch.device("cpu"), benchmark.quick)
    conditions = {
        "threads": torch.get_num_threads(),
        "quick": benchmark.quick,
        "hardware": describe_hardware(benchmark.device),
        "commit": get_commit(),
    }
    module, rows = f"benchmarks.{part}", []
    if part in SELF_TIMED:
        results = run_in_new_process(measure_part, module, SELF_TIMED[part], benchmark.quick)
    else:
        results = import_module(module).measure(benchmark)
    for row in results:
        peer = f", {row['peer_name']} {row['peer']:.3g} s" if "peer" in row else ""
        print(f"  {row['work']}, {row['input']}: ours {row['ours']:.3g} s{peer}", flush=True)
        rows.append(conditions | row)
    return rows


def record_part(path: Path, part: str, rows: Iterable[Row]) -> None:
    new = pd.DataFrame(rows).reindex(columns=COLUMNS).assign(part=part)
    new["ratio"] = new["peer"] / new["ours"]
    old = [read_table(path).query("part != @part")] if path.exists() else []
    table = pd.concat([*old, new]).sort_values(
        "part", key=lambda parts: parts.map(PARTS.index), kind="stable"
    )
    with atomic_write(path) as temporary_path:
        table.to_csv(temporary_path, index=False, float_format="%.5g", lineterminator="\n")


def run_parts(parts: list[str], benchmark: Benchmark, output: Path) -> None:
    """A part that fails loses only its own rows. The error says how to finish the job."""
    remaining = [*parts]
    try:
        for part in parts:
            print(part, flush=True)
            start = time.perf_counter()
            try:
                record_part(output, part, collect_rows(part, benchmark))
            except Exception:
                traceback.print_exc()
                continue
            remaining.remove(part)
            print(f"  recorded in {output} after {time.perf_counter() - start:.0f} s", flush=True)
    except KeyboardInterrupt:
        pass
    if remaining:
        options = " ".join(f"--only {part}" for part in remaining)
        raise ValueError(f"some parts are not recorded. To resume, add: {options}")


def main(
    parts: Annotated[
        list[str] | None, Option("--only", help=f"Repeatable: {', '.join(PARTS)}.")
    ] = None,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    output: Annotated[Path | None, Option(help="Default: book/results/speed.csv.")] = None,
    quick: Annotated[bool, Option(help="A short trial, saved in _build/speed.csv.")] = False,
) -> None:
    """Time the library beside its peers."""
    output = output or (ROOT / "_build" if quick else PUBLISHED) / "speed.csv"
    if unknown := {*(parts or ())} - {*PARTS}:
        raise ValueError(f"the parts are {', '.join(PARTS)}; got {', '.join(sorted(unknown))}")
    if output.exists() and [*read_table(output)] not in (COLUMNS, COLUMNS[:-1]):  # older: no commit
        raise ValueError(f"{output} is not a record of these benchmarks: name another file")
    run_parts([*dict.fromkeys(parts or PARTS)], Benchmark(resolve_device(device), quick), output)


if __name__ == "__main__":
    run_command(main)
