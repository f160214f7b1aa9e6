"""Measuring the time and memory of a stage of the experiment, and describing the hardware."""

import platform
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import joblib
import numpy as np
import psutil
import torch

SAMPLING_INTERVAL = 0.25  # seconds


def describe_hardware(device: torch.device) -> str:
    """Name the CPU, the number of usable cores and, if `device` is one, the GPU."""
    name = platform.processor() or platform.machine()
    with suppress(FileNotFoundError, IndexError):  # only on Linux, and not for every CPU
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    gpu_name = f", {torch.cuda.get_device_name(device)}" if device.type == "cuda" else ""
    return f"{name}, {joblib.cpu_count()} cores{gpu_name}"


@contextmanager
def measure_cost() -> Iterator[dict[str, float]]:
    """Sample this process and its descendants, and fill the yielded dictionary after the block.

    It gets their wall-clock `seconds`, `cpu_seconds` and summed `peak_memory_mb`, and the
    `other_cpu_seconds` of all other processes in the same interval.
    """
    cost: dict[str, float] = {}
    finished, memory_samples = Event(), []
    cpu_seconds_by_process: dict[psutil.Process, float] = {}  # kept after a process ends

    def take_sample() -> np.ndarray:
        """Return the wall clock, these processes' CPU time and all others' CPU time."""
        memory, current = 0, psutil.Process()
        for process in [current, *current.children(recursive=True)]:
            with suppress(psutil.Error):  # it ended since it was listed
                memory += process.memory_info().rss
                cpu_seconds_by_process[process] = sum(process.cpu_times()[:2])  # user and system
        memory_samples.append(memory)
        times, own_seconds = psutil.cpu_times(), sum(cpu_seconds_by_process.values())
        system_seconds = times.user + times.system + getattr(times, "nice", 0.0)
        return np.array([time.perf_counter(), own_seconds, system_seconds - own_seconds])

    def poll() -> None:
        while not finished.wait(SAMPLING_INTERVAL):
            take_sample()

    start, sampler = take_sample(), Thread(target=poll)
    sampler.start()
    try:
        yield cost
    finally:
        finished.set()
        sampler.join()
    durations = (take_sample() - start).clip(min=0).round(1)
    cost.update(zip(["seconds", "cpu_seconds", "other_cpu_seconds"], durations, strict=True))
    cost["peak_memory_mb"] = round(max(memory_samples) / 1e6, 1)
