"""The chapters are the experiment: `python -m gcnpt_lib.experiment.pipeline demo` (or `paper`).

The library records each job as it finishes, so a run resumes by executing the chapters again.
"""

import os
import shutil
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Annotated
from unittest.mock import patch

import joblib
import torch
from typer import Argument, Option

from gcnpt_lib.experiment import book, notebooks, publish, tables, timing
from gcnpt_lib.experiment.commands import run_command
from gcnpt_lib.experiment.experiment import get_build_directory
from gcnpt_lib.experiment.profiles import ROOT
from gcnpt_lib.experiment.records import append_row, get_commit, read_table
from gcnpt_lib.utils.runtime import resolve_device

# The demo's time is mostly single-threaded, so the chapters of a stage run concurrently, longest
# first. A stage needs the earlier ones: the corpus (7), the encoders (8), the runs (12 to 14).
DEMO_STAGES = ((7, 4), (8,), (14, 13, 12, 24, 11, 10, 9, 6), (15,))


def run_demo(device: torch.device, last: int | None) -> None:
    """Run `DEMO_STAGES` from nothing, then build their book unless `last` ends the run early."""
    numbers = _select_chapters(tuple(sorted(chain(*DEMO_STAGES))), None, last)
    directory = get_build_directory("demo")
    parameters = {"profile": "demo", "device": str(device)}
    selection = ([n for n in stage if n in numbers] for stage in DEMO_STAGES)
    stages = [_find_checked_chapters(stage, parameters) for stage in selection if stage]
    if directory.exists():
        shutil.rmtree(directory)
    conditions = _describe_conditions(directory, device)
    for chapters in stages:
        _run_stage(chapters, directory, parameters, conditions)
    if last:
        print(f"Stopped after chapter {last}. The work is in {directory}")
        return
    page = book.build_demo(ROOT, list(directory.glob("notebooks/*.ipynb")), directory)
    _print_table("The demo's table, on built-in graphs", directory)
    print(f"Open {page.as_uri()}")


def run_paper(
    run: publish.PaperRun, device: torch.device, fresh: bool, first: int | None, last: int | None
) -> None:
    """Execute the chapters of `run` from `first` to `last`, and publish unless `last` is given.

    Raises:
        ValueError: If `first` or `last` is not a chapter of `run`, or `first` is after `last`.
        PipelineError: If a chapter fails, or one before `first` is unfinished or stale.
    """
    numbers, directory = _select_chapters(run.chapters, first, last), run.directory
    parameters = {"profile": "paper", "device": str(device)}
    chapters = _find_checked_chapters(numbers, parameters)
    if skipped := [n for n in run.chapters if n < numbers[0]]:
        run.check_chapters(notebooks.find_chapters(skipped, ROOT), device.type)
    if fresh and directory.exists():
        shutil.rmtree(directory)

    conditions = _describe_conditions(directory, device)
    for chapter in chapters:
        input_hashes = run.hash_inputs(chapter)
        run.mark_started(chapter)
        _run_stage([chapter], directory, parameters, conditions)
        run.mark_finished(chapter, input_hashes, device.type)
    if last:
        print(f"Stopped after chapter {last}, with nothing published. The work is in {directory}")
        return
    page = publish.publish_run(run, ROOT)
    if run.is_main:
        _print_table("The published table", directory)
    print(f"Open {page.as_uri()}")


def _select_chapters(numbers: tuple[int, ...], first: int | None, last: int | None) -> list[int]:
    selection = [n for n in numbers if (first or n) <= n <= (last or n)]
    if not selection or not {first, last} <= {None, *numbers}:
        raise ValueError(f"--from and --until take, in order, two of the chapters {numbers}")
    return selection


def _find_checked_chapters(numbers: list[int], parameters: dict[str, str]) -> list[Path]:
    """Find the chapters, and fail before anything is deleted if one cannot take `parameters`."""
    chapters = notebooks.find_chapters(numbers, ROOT)
    for chapter in chapters:
        notebooks.check_parameters(chapter, parameters)
    return chapters


def _describe_conditions(directory: Path, device: torch.device) -> dict[str, object]:
    return {
        "started": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}",  # identifies the command
        "fresh": not directory.exists(),  # otherwise the chapters may reuse records
        "device": device.type,
        "hardware": timing.describe_hardware(device),
        "commit": get_commit(),
    }


def _run_stage(
    chapters: list[Path], directory: Path, parameters: dict[str, str], conditions: dict[str, object]
) -> None:
    """Execute `chapters` concurrently, and append their cost to the timing table."""

    def execute(chapter: Path) -> None:
        print(f"Running {chapter.stem}", flush=True)
        notebooks.execute_chapter(chapter, directory / "notebooks" / chapter.name, parameters)

    variables = {"GCNPT_BUILD": str(directory.parent)}  # papermill has no parameter for these
    on_cpu = conditions["device"] == "cpu"  # on a GPU, host memory limits the processes
    num_kernels = min(len(chapters), notebooks.NUM_KERNELS) if on_cpu else 1
    if num_kernels > 1:
        cores = str(joblib.cpu_count() // num_kernels)
        variables |= {"OMP_NUM_THREADS": cores, "LOKY_MAX_CPU_COUNT": cores}
    with patch.dict(os.environ, variables), timing.measure_cost() as cost:
        notebooks.map_chapters(execute, chapters, num_kernels)
    print(f"    {cost['seconds']:.0f} s, {cost['peak_memory_mb']:.0f} MB", flush=True)
    names = " ".join(chapter.stem for chapter in chapters)
    append_row({"chapter": names} | cost | conditions, directory / publish.TIMING_FILE)


def _print_table(title: str, directory: Path) -> None:
    table = tables.format_score_table(read_table(directory / "results" / "runs.csv"))
    print(f"\n{title} (test micro-F1, %)\n\n{table.to_string()}\n")


def main(
    profile: Annotated[str, Argument(help="demo: minutes, offline. paper: real data, published.")],
    experiment: publish.ExperimentName = publish.MAIN,
    device: Annotated[str, Option(help="auto (the GPU if there is one), cpu or cuda.")] = "auto",
    fresh: Annotated[bool, Option("--fresh", help="Delete the unpublished work first.")] = False,
    first: Annotated[int | None, Option("--from", help="Skip the chapters before this.")] = None,
    last: Annotated[int | None, Option("--until", help="Stop after it; publish nothing.")] = None,
) -> None:
    """Run the course's experiment. An interrupted paper run resumes from its finished jobs."""
    run, resolved_device = publish.PaperRun(experiment), resolve_device(device)
    if resolved_device.type not in {"cpu", "cuda"}:
        raise ValueError(f"--device must be auto, cpu or cuda, got {device!r}")
    if first is not None and (fresh or profile == "demo"):
        raise ValueError("--from continues a paper run, so it goes with neither --fresh nor demo")
    if profile == "paper":
        run_paper(run, resolved_device, fresh, first, last)
    elif profile != "demo":
        raise ValueError(f"the profile must be demo or paper, got {profile!r}")
    elif experiment != publish.MAIN:
        raise ValueError("--experiment goes with paper: demo runs its chapters together")
    else:
        run_demo(resolved_device, last)


if __name__ == "__main__":
    run_command(main)
